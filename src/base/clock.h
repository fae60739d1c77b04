/* Time. Deadlines of keys use the shared clock; durations and timeouts use the monotonic one. */
#pragma once

#include <stdatomic.h>

#include "base/compiler.h"

enum { NS_PER_US = 1000, NS_PER_MS = 1000000, US_PER_SECOND = 1000000, MS_PER_SECOND = 1000 };

extern _Atomic int64_t clock_shared_ms;

/* Unix milliseconds as last advanced. It never decreases, and all threads agree on it. */
static inline int64_t clock_now(void) {
    return atomic_load_explicit(&clock_shared_ms, memory_order_relaxed);
}

/* Moves the shared clock up to the system's, and returns it. */
int64_t clock_advance(void);

int64_t clock_unix_us(void);
int64_t clock_monotonic_ns(void);

static inline int64_t clock_monotonic_ms(void) {
    return clock_monotonic_ns() / NS_PER_MS;
}
