/* The process as init systems see it: daemonize, pidfile and supervised. */
#pragma once

#include "base/compiler.h"

/* After the settings are read and before any thread starts. With `daemonize yes` it returns in a
 * background process, and the one in front exits with the outcome of the start. False, after
 * logging why, stops the start. */
bool process_detach(void);
