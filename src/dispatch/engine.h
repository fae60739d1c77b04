/* Starting the engine, for the server and for the tools that run it without sockets. */
#pragma once

#include "base/compiler.h"

/* Once the settings are final. Each worker then calls executor_start() on its own thread. */
void engine_init(size_t workers);
