/* One thread for chores that would stall a worker, such as freeing a huge value. */
#pragma once

#include "base/compiler.h"

void background_start(void);

/* Queues a chore; they run in order. Without the thread, it runs at once. */
void background_run(void (*chore)(void *), void *argument);
