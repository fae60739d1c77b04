#include "stats/histogram.h"

void histogram_add(Histogram *histogram, uint64_t value, uint64_t weight) {
    size_t shift = (size_t)(63 - HISTOGRAM_STEP_BITS - __builtin_clzll(value | HISTOGRAM_STEPS));
    size_t bucket = shift * HISTOGRAM_STEPS + (value >> shift);
    histogram->counts[MIN(bucket, HISTOGRAM_BUCKETS - 1)] += weight;
    histogram->total += weight;
}

void histogram_merge(Histogram *into, const Histogram *from) {
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) into->counts[i] += from->counts[i];
    into->total += from->total;
}

uint64_t histogram_bucket_top(size_t bucket) {
    size_t shift = bucket < HISTOGRAM_STEPS ? 0 : bucket / HISTOGRAM_STEPS - 1;
    return ((bucket - shift * HISTOGRAM_STEPS + 1) << shift) - 1;
}

uint64_t histogram_percentile(const Histogram *histogram, double percentile) {
    double wanted = (double)histogram->total * percentile / 100;
    uint64_t seen = 0;
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
        seen += histogram->counts[i];
        if (seen && (double)seen >= wanted) return histogram_bucket_top(i);
    }
    return 0;
}
