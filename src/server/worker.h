/* The workers. Each owns an event loop and some connections, and runs their commands itself. */
#pragma once

#include "base/compiler.h"

/* Makes the calling thread worker 0, starts the others, and returns behind the exclusive gate.
 * False, after logging why, on failure. */
bool workers_start(void);

/* Worker 0's life from then on. */
_Noreturn void worker_serve(void);
