/* Time. Deadlines of keys use the shared clock; durations and timeouts use the monotonic one.
 *
 * The shared clock follows the system's when that steps forward, which is all that shows of a
 * machine's sleep. When the system's steps back, the shared one runs on and leads it from then on,
 * so that no lifetime grows and nothing that has expired returns. */
#pragma once

#include <stdatomic.h>

#include "base/compiler.h"

enum { NS_PER_US = 1000, NS_PER_MS = 1000000, US_PER_SECOND = 1000000, MS_PER_SECOND = 1000 };

extern _Atomic int64_t clock_shared_ms, clock_lead_ms;

/* Milliseconds as last advanced. It never decreases, and all threads agree on it. */
static inline int64_t clock_now(void) {
    return atomic_load_explicit(&clock_shared_ms, memory_order_relaxed);
}

/* Brings the shared clock up to date, and returns it. */
int64_t clock_advance(void);

/* Clients, replicas and files know only Unix time, so a moment is translated as it comes or goes.
 * One that is not positive stands for "none" or "long ago", and stays as it is. */

static inline int64_t clock_from_unix(int64_t unix_ms) {
    int64_t lead = atomic_load_explicit(&clock_lead_ms, memory_order_relaxed);
    return LIKELY(!lead) || unix_ms <= 0 ? unix_ms : MIN(unix_ms, INT64_MAX - lead) + lead;
}

static inline int64_t clock_to_unix(int64_t shared_ms) {
    int64_t lead = atomic_load_explicit(&clock_lead_ms, memory_order_relaxed);
    return LIKELY(!lead) || shared_ms <= 0 ? shared_ms : MAX(shared_ms - lead, 1);
}

static inline int64_t clock_unix_seconds(void) {
    return clock_to_unix(clock_now()) / MS_PER_SECOND;
}

int64_t clock_unix_us(void);
int64_t clock_monotonic_ns(void);

static inline int64_t clock_monotonic_ms(void) {
    return clock_monotonic_ns() / NS_PER_MS;
}
