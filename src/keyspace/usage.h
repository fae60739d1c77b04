/* A key's 24 bits of usage: the second it was last used, or under an LFU policy the minute of that
 * and a counter that grows with the logarithm of its uses. */
#pragma once

#include "base/clock.h"
#include "types/object.h"

enum { USAGE_CLOCK_MASK = (1 << 24) - 1 };

typedef enum UsageMode {
    USAGE_RECENCY,
    USAGE_FREQUENCY = 1 << 0,
    USAGE_FROZEN = 1 << 1, /* a forked child shares the pages, which a touch would copy */
} UsageMode;

/* UsageMode bits; they change behind the exclusive gate. */
extern unsigned usage_mode;

static inline uint32_t usage_clock(int64_t now) {
    return (uint32_t)((uint64_t)now / MS_PER_SECOND) & USAGE_CLOCK_MASK;
}

/* For any mode but plain recency; see key_touch(). */
void usage_count_access(Object *object, int64_t now);

/* For a key that was just made. */
void usage_start(Object *object, int64_t now);

int64_t usage_idle_seconds(const Object *object, int64_t now);
unsigned usage_frequency(const Object *object, int64_t now);

/* For RESTORE and loading. Each does nothing under the other's policy. */
void usage_set_idle_seconds(Object *object, int64_t now, int64_t seconds);
void usage_set_frequency(Object *object, int64_t now, unsigned frequency);
