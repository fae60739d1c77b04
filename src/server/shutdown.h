/* Stopping the server, by SHUTDOWN or by a signal. */
#pragma once

#include "base/compiler.h"

/* Before any thread starts, so that all of them leave the signals to worker 0. */
void shutdown_block_signals(void);

/* On worker 0. */
void shutdown_init(void);
