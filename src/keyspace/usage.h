/* A key's 24 bits of usage: the second it was last used, or under an LFU policy the minute of that
 * and a counter that grows with the logarithm of its uses. */
#pragma once

#include "base/clock.h"
#include "config/data.h"
#include "types/object.h"

enum { USAGE_CLOCK_MASK = (1 << 24) - 1 };

typedef enum UsageMode {
    USAGE_RECENCY,
    USAGE_FREQUENCY = 1 << 0,
} UsageMode;

/* UsageMode bits; they change behind the exclusive gate. */
extern unsigned usage_mode;

static inline uint32_t usage_clock(int64_t now) {
    return (uint32_t)((uint64_t)now / MS_PER_SECOND) & USAGE_CLOCK_MASK;
}

enum { FREQUENCY_BITS = 8, HIGHEST_FREQUENCY = 255 };
/* A new key starts above zero, so that it has time to prove itself. */
enum { FIRST_FREQUENCY = 5 };

static inline uint16_t usage_minute(int64_t now) {
    return (uint16_t)((uint64_t)now / MS_PER_SECOND / 60);
}

static ALWAYS_INLINE unsigned usage_decayed(uint32_t usage, uint16_t minute) {
    unsigned frequency = usage & HIGHEST_FREQUENCY;
    uint16_t idle_minutes = (uint16_t)(minute - (usage >> FREQUENCY_BITS));
    if (LIKELY(!idle_minutes) || !data_settings.lfu_decay_minutes) return frequency;
    if (idle_minutes == UINT16_MAX) return frequency; /* another reader's clock was further on */
    unsigned decay = (unsigned)(idle_minutes / data_settings.lfu_decay_minutes);
    return frequency - MIN(decay, frequency);
}

/* The state of a congruential generator, whose high bits are random enough for these odds. Unlike
 * random_next() it needs no seed, and so no call. */
extern _Thread_local uint64_t usage_dice;

/* The usage after one more use, under an LFU policy. */
static ALWAYS_INLINE uint32_t usage_counted(uint32_t usage, uint16_t minute) {
    unsigned frequency = usage_decayed(usage, minute);
    uint64_t earned = frequency > FIRST_FREQUENCY ? frequency - FIRST_FREQUENCY : 0;
    uint64_t odds = earned * (uint64_t)data_settings.lfu_log_factor + 1;
    usage_dice = usage_dice * 0xd1342543de82ef95 + 1;
    uint64_t product;
    bool wins = !__builtin_mul_overflow(usage_dice, odds, &product);
    return (uint32_t)minute << FREQUENCY_BITS |
           (frequency + (wins && frequency < HIGHEST_FREQUENCY));
}

/* For a key that was just made. */
void usage_start(Object *object, int64_t now);

int64_t usage_idle_seconds(const Object *object, int64_t now);
unsigned usage_frequency(const Object *object, int64_t now);

/* For RESTORE and loading. Each does nothing under the other's policy. */
void usage_set_idle_seconds(Object *object, int64_t now, int64_t seconds);
void usage_set_frequency(Object *object, int64_t now, unsigned frequency);
