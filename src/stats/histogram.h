/* Durations in nanoseconds, counted in buckets that are about 3% wide. */
#pragma once

#include "base/compiler.h"

enum {
    HISTOGRAM_STEP_BITS = 5,
    HISTOGRAM_STEPS = 1 << HISTOGRAM_STEP_BITS, /* buckets for each doubling */
    HISTOGRAM_GROUPS = 36,                      /* up to about 18 minutes */
    HISTOGRAM_BUCKETS = HISTOGRAM_GROUPS * HISTOGRAM_STEPS,
};

typedef struct Histogram {
    uint64_t total;
    uint64_t groups[HISTOGRAM_GROUPS]; /* sums of the counts, that a search can skip by */
    uint64_t counts[HISTOGRAM_BUCKETS];
} Histogram;

void histogram_add(Histogram *histogram, uint64_t value, uint64_t weight);
void histogram_merge(Histogram *into, const Histogram *from);

/* The highest value that falls in the bucket. */
uint64_t histogram_bucket_top(size_t bucket);

/* Of what the parts would merge to, which must not be empty: the top of the bucket it falls in. */
uint64_t histogram_percentile(const Histogram *const *parts, size_t count, double percentile);
