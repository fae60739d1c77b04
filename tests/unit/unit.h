/* Unit tests mirror the source tree. Each file lists its tests with UNIT_TESTS(). */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/slice.h"

typedef struct UnitGroup {
    const struct CMUnitTest *tests;
    size_t count;
} UnitGroup;

/* UNIT_TESTS(cmocka_unit_test(first), cmocka_unit_test(second)); */
#define UNIT_TESTS(...)                                                                            \
    static const struct CMUnitTest unit_tests[] = {__VA_ARGS__};                                   \
    static const UnitGroup *const unit_group __attribute__((used, section("brisk_tests"))) =       \
        &(const UnitGroup) {                                                                       \
        unit_tests, COUNT_OF(unit_tests)                                                           \
    }

/* A seeded generator: the same state gives the same numbers. */
static inline uint64_t unit_random(uint64_t *state, uint64_t bound) {
    *state = *state * 6364136223846793005 + 1442695040888963407;
    return (*state >> 24) % bound;
}

static inline void assert_slice_equal(Slice actual, Slice expected) {
    assert_int_equal(actual.length, expected.length);
    if (expected.length) assert_memory_equal(actual.data, expected.data, expected.length);
}
