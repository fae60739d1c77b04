#include "keyspace/usage.h"

/* More than this is a use that lies just ahead: another reader's clock was further on, or two
 * readers each stored a part. */
enum { LONGEST_IDLE = USAGE_CLOCK_MASK - 256 };

unsigned usage_mode;
_Thread_local uint64_t usage_dice;

void usage_set_frequency(Object *object, int64_t now, unsigned frequency) {
    if (usage_mode & USAGE_FREQUENCY)
        object_set_usage(object, usage_minute(now) << FREQUENCY_BITS | frequency);
}

void usage_set_idle_seconds(Object *object, int64_t now, int64_t seconds) {
    if (usage_mode & USAGE_FREQUENCY) return;
    object_set_usage(object, usage_clock(now - MIN(seconds, LONGEST_IDLE) * MS_PER_SECOND));
}

void usage_start(Object *object, int64_t now) {
    object_set_usage(object, usage_clock(now));
    usage_set_frequency(object, now, FIRST_FREQUENCY);
}

int64_t usage_idle_seconds(const Object *object, int64_t now) {
    int64_t idle = (usage_clock(now) - object_usage(object)) & USAGE_CLOCK_MASK;
    return idle <= LONGEST_IDLE ? idle : 0;
}

unsigned usage_frequency(const Object *object, int64_t now) {
    return usage_decayed(object_usage(object), usage_minute(now));
}
