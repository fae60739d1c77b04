#include "types/geo.h"

#include <math.h>

#include "unit/unit.h"

/* Between -1 and 1. */
static double random_share(uint64_t *seed) {
    enum { STEPS = 1 << 30 };
    return (double)unit_random(seed, 2ULL * STEPS) / STEPS - 1;
}

static GeoPoint random_point(uint64_t *seed, GeoPoint near, double spread) {
    for (;;) {
        GeoPoint point = {remainder(near.longitude + 4 * spread * random_share(seed), 360),
                          near.latitude + MIN(spread, 170) * random_share(seed)};
        if (geo_is_valid(point)) return point;
    }
}

static size_t ranges_holding(uint64_t score, const GeoRange *ranges, size_t count) {
    size_t holding = 0;
    for (size_t i = 0; i < count; i++) holding += ranges[i].low <= score && score < ranges[i].high;
    return holding;
}

static void geo_cover_holds_each_point_of_a_shape_once(void **state) {
    static const GeoPoint centres[] = {{0, 0}, {180, 10}, {-179.99, -60}, {40, 85}, {13, 38}};
    uint64_t seed = 1;
    size_t inside = 0;
    for (int round = 0; round < 2000; round++) {
        double degrees = pow(10, 4 * random_share(&seed) - 1), metres = degrees * 100000;
        GeoPoint centre = random_point(&seed, centres[round % COUNT_OF(centres)], degrees);
        GeoPoint vertices[] = {centre, random_point(&seed, centre, degrees),
                               random_point(&seed, centre, degrees)};
        GeoShape shape = {GEO_CIRCLE + round % 3, centre, metres, metres, vertices, 3};
        GeoRange ranges[GEO_MOST_RANGES];
        size_t count = geo_cover(&shape, ranges);
        for (int i = 0; i < 100; i++) {
            uint64_t score = geo_encode(random_point(&seed, centre, degrees));
            double distance;
            if (!geo_contains(&shape, geo_decode((double)score), &distance)) continue;
            assert_int_equal(ranges_holding(score, ranges, count), 1);
            inside++;
        }
    }
    assert_true(inside > 20000);
}

UNIT_TESTS(cmocka_unit_test(geo_cover_holds_each_point_of_a_shape_once));
