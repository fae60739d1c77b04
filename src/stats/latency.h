/* The latency monitor: a short history of each kind of pause that reached the threshold. */
#pragma once

#include "ds/map.h"

enum { LATENCY_HISTORY = 160 };

typedef struct LatencySample {
    int64_t unix_seconds, milliseconds;
} LatencySample;

typedef struct LatencyEvent {
    MapEntry entry;
    int64_t worst_ms, total_ms;
    size_t pauses;
    size_t count; /* samples ever taken; a second has at most one, its worst */
    LatencySample samples[LATENCY_HISTORY]; /* a ring */
} LatencyEvent;

/* From inside the gate. */
void latency_record(const char *event, int64_t milliseconds);

/* The same for the server's own work, which has just ended. It may be blamed for a stall, too. */
void latency_record_job(const char *event, int64_t started_ns);

/* LatencyEvent records, to be read or deleted behind the exclusive gate. */
extern Map latency_events;

static inline size_t latency_first_kept(const LatencyEvent *event) {
    return event->count - MIN(event->count, LATENCY_HISTORY);
}

static inline LatencySample latency_sample(const LatencyEvent *event, size_t number) {
    return event->samples[number % LATENCY_HISTORY];
}
