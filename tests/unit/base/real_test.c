#include "base/real.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "unit/unit.h"

enum { ROUNDS = 50000 };

static uint64_t random_word(uint64_t *seed) {
    return unit_random(seed, 1ULL << 32) << 32 | unit_random(seed, 1ULL << 32);
}

/* Up to 21 digits, with a point anywhere among them or none. */
static void write_random_number(uint64_t *seed, char *at) {
    size_t digits = 1 + unit_random(seed, 21), point = unit_random(seed, digits + 3);
    if (unit_random(seed, 2)) *at++ = '-';
    for (size_t i = 0; i < digits; i++) {
        if (i == point) *at++ = '.';
        *at++ = (char)('0' + unit_random(seed, 10));
    }
    *at = '\0';
}

static void assert_parses_as_libc_does(const char *text) {
    double value;
    long double long_value;
    assert_true(parse_double(slice_of(text), &value));
    assert_true(parse_long_double(slice_of(text), &long_value));
    assert_true(value == strtod(text, NULL) && long_value == strtold(text, NULL));
    assert_int_equal(!!signbit(value), text[0] == '-');
}

static void real_parsing_rounds_as_libc_does(void **state) {
    static const char *const edges[] = {"9007199254740993",
                                        "9007199254740995",
                                        "-0",
                                        "5.",
                                        "9007199254740993.01",
                                        "4503599627370497.5",
                                        "+3",
                                        "1e3",
                                        "9999999999999999999",
                                        "-inf"};
    for (size_t i = 0; i < COUNT_OF(edges); i++) assert_parses_as_libc_does(edges[i]);
    uint64_t seed = 1;
    for (int i = 0; i < ROUNDS; i++) {
        char text[32];
        write_random_number(&seed, text);
        assert_parses_as_libc_does(text);
    }
}

static void real_parsing_refuses_what_is_no_number(void **state) {
    static const char *const texts[] = {"",    "-",  ".",  "-.",  "1.2.", " 1",  "1 ",
                                        "nan", "1e", "1-", "--1", "1,5",  "0x10"};
    double value;
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        assert_false(parse_double(slice_of(texts[i]), &value));
        assert_false(parse_double_saturating(slice_of(texts[i]), &value));
    }
    assert_false(parse_double(S("1e400"), &value) || parse_double(S("1e-400"), &value));
    assert_true(parse_double_saturating(S("1e400"), &value) && value == INFINITY);
}

static void real_doubles_read_back(void **state) {
    uint64_t seed = 1;
    for (int i = 0; i < ROUNDS; i++) {
        uint64_t bits = random_word(&seed);
        double value, parsed;
        memcpy(&value, &bits, sizeof value);
        if (!isnan(value))
            assert_true(parse_double(DOUBLE_TEXT(value), &parsed) && parsed == value);
    }
}

/* Each of these is how Valkey prints its own value. */
static void real_doubles_print_as_in_valkey(void **state) {
    static const char *const texts[] = {"0",        "-0",       "-inf",        "0.1",
                                        "1e-7",     "0.000001", "1.234567e-4", "0.00123456",
                                        "1.234e-5", "5e+18",    "5e-324",      "1e+308"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        assert_slice_equal(DOUBLE_TEXT(strtod(texts[i], NULL)), slice_of(texts[i]));
    }
    assert_slice_equal(DOUBLE_TEXT(0x1p62), S("4611686018427387904"));
    assert_slice_equal(DOUBLE_TEXT(0x1p63), S("9223372036854776000"));
    assert_slice_equal(DOUBLE_TEXT(1e23), S("99999999999999990000000"));
}

static void assert_prints_as_libc_does(long double value) {
    char expected[LONG_DOUBLE_TEXT_SIZE], storage[LONG_DOUBLE_TEXT_SIZE];
    size_t length = (size_t)snprintf(expected, sizeof expected, "%.17Lf", value);
    while (expected[length - 1] == '0') length--;
    expected[length - (expected[length - 1] == '.')] = '\0';
    assert_slice_equal(long_double_text(storage, value),
                       strcmp(expected, "-0") ? slice_of(expected) : S("0"));
}

static void real_long_doubles_print_as_libc_does(void **state) {
    uint64_t seed = 1;
    assert_prints_as_libc_does(0);
    assert_prints_as_libc_does(1 - 0x1p-64L);
    for (int i = 0; i < ROUNDS; i++) {
        uint64_t mantissa = random_word(&seed) >> unit_random(&seed, 64);
        long double value = ldexpl(mantissa, 10 - (int)unit_random(&seed, i % 2 ? 150 : 30));
        assert_prints_as_libc_does(i % 3 ? value : -value);
    }
}

static void assert_prints_in_full(double value) {
    char ours[DOUBLE_TEXT_SIZE], theirs[DOUBLE_TEXT_SIZE];
    snprintf(theirs, sizeof theirs, "%.17g", value);
    assert_slice_equal(double_text_in_full(ours, value), slice_of(theirs));
}

static void real_doubles_print_in_full_as_libc_does(void **state) {
    assert_prints_in_full(-0.0);
    assert_prints_in_full(-INFINITY);
    for (int power = -20; power <= 60; power++) {
        const double edges[] = {pow(10, power), pow(2, power)};
        for (size_t i = 0; i < COUNT_OF(edges); i++) {
            assert_prints_in_full(nextafter(edges[i], 0));
            assert_prints_in_full(edges[i]);
            assert_prints_in_full(nextafter(edges[i], INFINITY));
        }
    }
    uint64_t seed = 1;
    for (size_t round = 0; round < ROUNDS; round++) {
        /* Short mantissas end in a 5 soon enough to be ties. */
        double mantissa = (double)(random_word(&seed) >> unit_random(&seed, 64));
        double value = ldexp(mantissa, -(int)unit_random(&seed, 70));
        assert_prints_in_full(round % 2 ? value : -value);
    }
}

UNIT_TESTS(cmocka_unit_test(real_parsing_rounds_as_libc_does),
           cmocka_unit_test(real_parsing_refuses_what_is_no_number),
           cmocka_unit_test(real_doubles_read_back),
           cmocka_unit_test(real_doubles_print_as_in_valkey),
           cmocka_unit_test(real_doubles_print_in_full_as_libc_does),
           cmocka_unit_test(real_long_doubles_print_as_libc_does));
