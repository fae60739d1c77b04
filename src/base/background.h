/* One thread for chores that would stall a worker, such as freeing a huge value. */
#pragma once

#include "base/compiler.h"

void background_start(void);

/* Queues a chore; they run in order. Without the thread, it runs at once. */
void background_run(void (*chore)(void *), void *argument);

/* Frees a block whose like won't soon be needed again, such as a table's former buckets. If it is
 * large, its pages go back to the system now instead of idling in malloc for seconds. */
void background_discard(void *block);
