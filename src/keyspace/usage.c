#include "keyspace/usage.h"

#include "base/random.h"
#include "config/data.h"

/* A new key starts above zero, so that it has time to prove itself. */
enum { FIRST_FREQUENCY = 5, HIGHEST_FREQUENCY = 255, FREQUENCY_BITS = 8 };

unsigned usage_mode;

static uint16_t minute_of(int64_t now) {
    return (uint16_t)(now / MS_PER_SECOND / 60);
}

void usage_set_frequency(Object *object, int64_t now, unsigned frequency) {
    if (usage_mode & USAGE_FREQUENCY) object->usage = minute_of(now) << FREQUENCY_BITS | frequency;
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
    int64_t frequency = object->usage & HIGHEST_FREQUENCY;
    uint16_t idle_minutes = (uint16_t)(minute_of(now) - (object->usage >> FREQUENCY_BITS));
    if (data_settings.lfu_decay_minutes)
        frequency -= idle_minutes / data_settings.lfu_decay_minutes;
    return (unsigned)MAX(frequency, 0);
}

void usage_count_access(Object *object, int64_t now) {
    if (usage_mode & USAGE_FROZEN) return;
    unsigned frequency = usage_frequency(object, now);
    uint64_t earned = frequency > FIRST_FREQUENCY ? frequency - FIRST_FREQUENCY : 0;
    uint64_t odds = earned * (uint64_t)data_settings.lfu_log_factor + 1;
    if (frequency < HIGHEST_FREQUENCY && random_below(odds) == 0) frequency++;
    usage_set_frequency(object, now, frequency);
}
