#include "stats/histogram.h"

#include <math.h>

/* A sum grows after its terms and is read before them, so another thread finds at least as much in
 * the terms as the sum has promised. */

static void add_to(uint64_t *count, uint64_t weight) {
    __atomic_store_n(count, *count + weight, __ATOMIC_RELEASE);
}

static uint64_t value_of(const uint64_t *count) {
    return __atomic_load_n(count, __ATOMIC_ACQUIRE);
}

void histogram_add(Histogram *histogram, uint64_t value, uint64_t weight) {
    size_t shift = (size_t)(63 - HISTOGRAM_STEP_BITS - __builtin_clzll(value | HISTOGRAM_STEPS));
    size_t bucket = shift * HISTOGRAM_STEPS + (value >> shift);
    bucket = MIN(bucket, HISTOGRAM_BUCKETS - 1);
    add_to(&histogram->counts[bucket], weight);
    add_to(&histogram->groups[bucket / HISTOGRAM_STEPS], weight);
    add_to(&histogram->total, weight);
}

void histogram_merge(Histogram *into, const Histogram *from) {
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) into->counts[i] += value_of(&from->counts[i]);
    for (size_t i = 0; i < HISTOGRAM_GROUPS; i++) into->groups[i] += value_of(&from->groups[i]);
    into->total += value_of(&from->total);
}

uint64_t histogram_bucket_top(size_t bucket) {
    size_t shift = bucket < HISTOGRAM_STEPS ? 0 : bucket / HISTOGRAM_STEPS - 1;
    return ((bucket - shift * HISTOGRAM_STEPS + 1) << shift) - 1;
}

uint64_t histogram_percentile(const Histogram *const *parts, size_t count, double percentile) {
    uint64_t total = 0, seen = 0;
    for (size_t i = 0; i < count; i++) total += value_of(&parts[i]->total);
    uint64_t rank = (uint64_t)ceil((double)total * percentile / 100);
    rank = MIN(MAX(rank, 1), total);
    size_t group = 0;
    for (uint64_t through = 0;; group++, seen = through) {
        for (size_t i = 0; i < count; i++) through += value_of(&parts[i]->groups[group]);
        if (through >= rank) break;
    }
    for (size_t bucket = group * HISTOGRAM_STEPS;; bucket++) {
        for (size_t i = 0; i < count; i++) seen += value_of(&parts[i]->counts[bucket]);
        if (seen >= rank) return histogram_bucket_top(bucket);
    }
}
