#include "base/integer.h"

enum { SAFE_DIGITS = 19 }; /* so many always fit in 64 unsigned bits */

/* The number that eight characters spell, joined in pairs, fours and then whole: three
 * multiplications instead of eight. False if one is no digit. */
static bool parse_eight_digits(const char *text, uint64_t *value) {
    const uint64_t each_byte = 0x0101010101010101;
    uint64_t digits = load64(text) ^ '0' * each_byte;
    if ((digits | (digits + (0x7f - 9) * each_byte)) & 0x80 * each_byte) return false;
    uint64_t pairs = (digits * (10 << 8 | 1) >> 8) & 0x00ff00ff00ff00ff;
    uint64_t fours = (pairs * (100 << 16 | 1) >> 16) & 0x0000ffff0000ffff;
    *value = fours * ((uint64_t)10000 << 32 | 1) >> 32;
    return true;
}

bool parse_uint64(Slice text, uint64_t *value) {
    uint64_t sum = 0, eight;
    size_t i = 0;
    for (; i + 8 <= MIN(text.length, SAFE_DIGITS); i += 8) {
        if (!parse_eight_digits(text.data + i, &eight)) return false;
        sum = sum * 100000000 + eight;
    }
    for (; i < text.length; i++) {
        unsigned digit = (unsigned)(text.data[i] - '0');
        if (digit > 9) return false;
        if (UNLIKELY(i >= SAFE_DIGITS) && sum > (UINT64_MAX - digit) / 10) return false;
        sum = sum * 10 + digit;
    }
    *value = sum;
    return text.length > 0;
}

bool parse_int64(Slice text, int64_t *value) {
    if (text.length == 0) return false;
    bool negative = text.data[0] == '-';
    Slice digits = slice_from(text, negative);
    if (digits.length == 0 || (digits.data[0] == '0' && text.length > 1)) return false;
    uint64_t magnitude;
    if (!parse_uint64(digits, &magnitude) || magnitude > (uint64_t)INT64_MAX + negative) {
        return false;
    }
    *value = (int64_t)(negative ? -magnitude : magnitude);
    return true;
}

static size_t count_digits(uint64_t value) {
    size_t digits = 1;
    for (; value >= 10000; value /= 10000) digits += 4;
    return digits + (value >= 10) + (value >= 100) + (value >= 1000);
}

#define DECADE(tens)                                                                               \
    tens "0" tens "1" tens "2" tens "3" tens "4" tens "5" tens "6" tens "7" tens "8" tens "9"

/* Two digits a division, from a table of the hundred pairs. */
char *format_uint64(char *out, uint64_t value) {
    static const char pairs[] = DECADE("0") DECADE("1") DECADE("2") DECADE("3") DECADE("4")
        DECADE("5") DECADE("6") DECADE("7") DECADE("8") DECADE("9");
    char *end = out + count_digits(value);
    char *cursor = end;
    for (; value >= 10; value /= 100) {
        cursor -= 2;
        memcpy(cursor, &pairs[2 * (value % 100)], 2);
    }
    if (cursor > out) *out = (char)('0' + value);
    return end;
}

char *format_int64(char *out, int64_t value) {
    if (value >= 0) return format_uint64(out, (uint64_t)value);
    *out = '-';
    return format_uint64(out + 1, -(uint64_t)value);
}
