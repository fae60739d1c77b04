#include "base/clock.h"

#include <time.h>

#include "base/own_line.h"

OWN_LINE _Atomic int64_t clock_shared_ms;
OWN_LINE _Atomic int64_t clock_lead_ms;

/* The shared clock is the monotonic one plus this. Both of the system's clocks run at one rate, so
 * their difference changes only by a step, and this is the most that it has ever been. */
static _Atomic int64_t offset_ns;

/* The system's time is read between two monotonic ones, so that a thread that was held up in
 * between sees a wide range for the difference, and no step. */
static void compare_with_system(int64_t before_ns) {
    int64_t system_ns = clock_unix_us() * NS_PER_US;
    int64_t least = system_ns - clock_monotonic_ns();
    int64_t most = system_ns + NS_PER_US - before_ns;
    int64_t offset = offset_ns;
    while (least > offset && !atomic_compare_exchange_weak(&offset_ns, &offset, least)) continue;
    offset = MAX(offset, least);
    int64_t least_lead = MAX(offset - most + NS_PER_MS / 2, 0) / NS_PER_MS;
    int64_t most_lead = (offset - least + NS_PER_MS / 2) / NS_PER_MS;
    if (clock_lead_ms < least_lead) clock_lead_ms = least_lead;
    if (clock_lead_ms > most_lead) clock_lead_ms = most_lead;
}

static NOINLINE int64_t begin_millisecond(int64_t monotonic_ns) {
    compare_with_system(monotonic_ns);
    int64_t now = (monotonic_ns + offset_ns) / NS_PER_MS;
    int64_t shared = clock_now();
    while (now > shared && !atomic_compare_exchange_weak(&clock_shared_ms, &shared, now)) continue;
    return MAX(now, shared);
}

int64_t clock_advance(void) {
    int64_t monotonic_ns = clock_monotonic_ns();
    int64_t shared = clock_now();
    bool current = monotonic_ns + offset_ns < (shared + 1) * NS_PER_MS;
    return LIKELY(current) ? shared : begin_millisecond(monotonic_ns);
}

int64_t clock_unix_us(void) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return time.tv_sec * US_PER_SECOND + time.tv_nsec / NS_PER_US;
}

int64_t clock_monotonic_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * MS_PER_SECOND * NS_PER_MS + time.tv_nsec;
}
