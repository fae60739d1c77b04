#include "keyspace/slot.h"

#include <stdlib.h>

#include "unit/unit.h"

static unsigned slot_bit_by_bit(Slice text) {
    unsigned sum = 0;
    for (size_t i = 0; i < text.length; i++) {
        sum ^= (unsigned)(uint8_t)text.data[i] << 8;
        for (int bit = 0; bit < 8; bit++) sum = sum << 1 ^ (sum & 0x8000 ? 0x1021 : 0);
    }
    return sum % SLOT_COUNT;
}

static void matches_the_published_check_value(void **unused) {
    assert_int_equal(key_slot(S("123456789")), 0x31c3);
    assert_int_equal(key_slot(S("user:{123456789}:name")), 0x31c3);
}

/* Each name has a block of its own, so that a sanitizer sees any read beyond it. */
static void every_way_agrees_at_every_length(void **unused) {
    uint64_t state = 1;
    for (size_t round = 0; round < 20000; round++) {
        size_t length = round % 100;
        char *bytes = malloc(MAX(length, 1));
        for (size_t i = 0; i < length; i++) bytes[i] = (char)unit_random(&state, 256);
        for (size_t braces = length ? unit_random(&state, 4) : 0; braces; braces--) {
            bytes[unit_random(&state, length)] = "{}"[braces % 2];
        }
        Slice name = {bytes, length};
        unsigned expected = slot_bit_by_bit(key_tag(name));
        assert_int_equal(key_slot(name), expected);
        assert_int_equal(key_slot_by_tables(name), expected);
        free(bytes);
    }
}

static void a_pattern_has_a_slot_if_no_wildcard_can_change_it(void **unused) {
    assert_int_equal(pattern_slot(S("a{b}*")), key_slot(S("b")));
    assert_int_equal(pattern_slot(S("{}plain")), key_slot(S("{}plain")));
    const Slice open[] = {S("*"), S("?{b}"), S("{b*}"), S("{}{b}*"), S("\\{b}"), S("[a]{b}")};
    for (size_t i = 0; i < COUNT_OF(open); i++) assert_int_equal(pattern_slot(open[i]), NO_SLOT);
}

UNIT_TESTS(cmocka_unit_test(matches_the_published_check_value),
           cmocka_unit_test(every_way_agrees_at_every_length),
           cmocka_unit_test(a_pattern_has_a_slot_if_no_wildcard_can_change_it));
