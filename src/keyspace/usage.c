#include "keyspace/usage.h"

unsigned usage_mode;
_Thread_local uint64_t usage_dice;

void usage_set_frequency(Object *object, int64_t now, unsigned frequency) {
    if (usage_mode & USAGE_FREQUENCY)
        object->usage = usage_minute(now) << FREQUENCY_BITS | frequency;
}

void usage_set_idle_seconds(Object *object, int64_t now, int64_t seconds) {
    if (usage_mode & USAGE_FREQUENCY) return;
    object->usage = usage_clock(now - MIN(seconds, USAGE_CLOCK_MASK) * MS_PER_SECOND);
}

void usage_start(Object *object, int64_t now) {
    object->usage = usage_clock(now);
    usage_set_frequency(object, now, FIRST_FREQUENCY);
}

int64_t usage_idle_seconds(const Object *object, int64_t now) {
    return (usage_clock(now) - object->usage) & USAGE_CLOCK_MASK;
}

unsigned usage_frequency(const Object *object, int64_t now) {
    return usage_decayed(object->usage, usage_minute(now));
}
