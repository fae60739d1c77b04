#include "base/clock.h"

#include <time.h>

CACHE_ALIGNED _Atomic int64_t clock_shared_ms;

int64_t clock_advance(void) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    int64_t now = time.tv_sec * MS_PER_SECOND + time.tv_nsec / NS_PER_MS;
    int64_t shared = clock_now();
    while (now > shared && !atomic_compare_exchange_weak(&clock_shared_ms, &shared, now)) continue;
    return MAX(now, shared);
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
