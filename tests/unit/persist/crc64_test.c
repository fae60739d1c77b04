#include "persist/crc64.h"

#include "unit/unit.h"

static void matches_the_published_check_value(void **unused) {
    assert_int_equal(crc64(0, S("123456789")), 0xe9c6d914c4b8d9ca);
}

static void long_runs_agree_with_single_bytes(void **unused) {
    char bytes[1000];
    uint64_t state = 1;
    for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = (char)unit_random(&state, 256);
    for (size_t start = 0; start < 3; start++) {
        uint64_t expected = state;
        for (size_t length = 0; start + length < sizeof bytes; length++) {
            assert_int_equal(crc64(state, (Slice){bytes + start, length}), expected);
            expected = crc64(expected, (Slice){bytes + start + length, 1});
        }
    }
}

UNIT_TESTS(cmocka_unit_test(matches_the_published_check_value),
           cmocka_unit_test(long_runs_agree_with_single_bytes));
