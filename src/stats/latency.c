#include "stats/latency.h"

#include "base/clock.h"
#include "base/lock.h"
#include "config/general.h"
#include "stats/stalls.h"

Map latency_events;
static Lock lock;

void latency_record(const char *name, int64_t milliseconds) {
    int64_t threshold = general_settings.latency_threshold_ms;
    if (!threshold || milliseconds < threshold) return;
    int64_t second = clock_unix_seconds();
    lock_acquire(&lock);
    LatencyEvent *event = map_obtain(&latency_events, slice_of(name), sizeof *event);
    LatencySample *latest = &event->samples[(event->count + LATENCY_HISTORY - 1) % LATENCY_HISTORY];
    if (latest->unix_seconds != second) {
        latest = &event->samples[event->count++ % LATENCY_HISTORY];
        *latest = (LatencySample){second, 0};
    }
    latest->milliseconds = MAX(latest->milliseconds, milliseconds);
    event->worst_ms = MAX(event->worst_ms, milliseconds);
    event->total_ms += milliseconds;
    event->pauses++;
    lock_release(&lock);
}

void latency_record_job(const char *name, int64_t started_ns) {
    stalls_suspect_job(name, started_ns);
    latency_record(name, (clock_monotonic_ns() - started_ns) / NS_PER_MS);
}
