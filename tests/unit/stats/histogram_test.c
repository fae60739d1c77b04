#include "stats/histogram.h"

#include "unit/unit.h"

static uint64_t by_walking(const Histogram *histogram, double percentile) {
    uint64_t seen = 0;
    size_t bucket = 0;
    for (;; bucket++) {
        seen += histogram->counts[bucket];
        if (seen && (double)seen >= (double)histogram->total * percentile / 100) break;
    }
    return histogram_bucket_top(bucket);
}

static void percentiles_of_parts_are_those_of_their_sum(void **state) {
    static const double percentiles[] = {0, 0.1, 25, 50, 99, 99.9, 100};
    static Histogram parts[3], sum;
    const Histogram *const each[] = {&parts[0], &parts[1], &parts[2]};
    uint64_t seed = 1;
    for (int round = 0; round < 300; round++) {
        uint64_t value = unit_random(&seed, 1 << 20) << unit_random(&seed, 44) >> 20;
        uint64_t weight = 1 + unit_random(&seed, 64);
        histogram_add(&parts[unit_random(&seed, COUNT_OF(parts))], value, weight);
        histogram_add(&sum, value, weight);
        for (size_t i = 0; i < COUNT_OF(percentiles); i++) {
            assert_int_equal(histogram_percentile(each, COUNT_OF(each), percentiles[i]),
                             by_walking(&sum, percentiles[i]));
        }
    }
}

UNIT_TESTS(cmocka_unit_test(percentiles_of_parts_are_those_of_their_sum));
