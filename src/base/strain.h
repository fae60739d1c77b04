/* Timing work that was expected to be too quick to time. Whatever makes such work slow, as freeing
 * a huge value or writing a huge reply, passes the slow paths of the allocator or the reply writer.
 * Those start a clock, a few microseconds in, so that the quick case reads none. */
#pragma once

#include "base/clock.h"

/* Monotonic. Whoever wants to know zeroes it before the work, and looks at it afterwards. */
extern _Thread_local int64_t strained_since_ns;

/* Before one large piece of work. */
void strain_begin(void);

/* For each of what may be many small ones. */
void strain_step(void);
