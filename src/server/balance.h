/* Spreads connections over the workers: a new one goes to the least loaded, and a busy worker hands
 * a busy one to a worker that has time to spare. */
#pragma once

#include "executor/executor.h"

/* On worker 0: the worker for a new connection. */
Executor *balance_choose_worker(void);

/* On every worker at each tick, inside the gate and in no interlude. */
void balance_review(void);
