#include "base/real.h"

#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/decimal.h"
#include "base/integer.h"

_Static_assert(LDBL_MANT_DIG >= 64, "a long double must hold any 64-bit integer");

/* The usual form of a number: an optional minus, and up to 19 digits with an optional point. */
typedef struct PlainNumber {
    bool negative;
    uint64_t digits;
    uint64_t divisor; /* a power of ten */
} PlainNumber;

static ALWAYS_INLINE const char *read_digits(const char *at, const char *end, uint64_t *digits) {
    for (; at < end && (unsigned)(*at - '0') <= 9; at++) {
        *digits = *digits * 10 + (unsigned)(*at - '0');
    }
    return at;
}

static ALWAYS_INLINE bool read_plain(Slice text, PlainNumber *number) {
    bool negative = text.length && text.data[0] == '-';
    const char *start = text.data + negative, *end = text.data + text.length;
    uint64_t digits = 0;
    const char *point = read_digits(start, end, &digits);
    size_t decimals = 0;
    if (point < end) {
        if (*point != '.' || read_digits(point + 1, end, &digits) < end) return false;
        decimals = (size_t)(end - point - 1);
    }
    size_t count = (size_t)(point - start) + decimals;
    if (count == 0 || count > LARGEST_POWER_OF_TEN) return false;
    *number = (PlainNumber){negative, digits, powers_of_ten[decimals]};
    return true;
}

/* The quotient, rounded once, of a dividend too long for a double. It is taken to 63 bits or more,
 * the last of which records any remainder, so the conversion rounds as the exact value would. */
static double divide_wide(uint64_t dividend, uint64_t divisor) {
    int up = __builtin_clzll(dividend), down = __builtin_clzll(divisor);
    __uint128_t numerator = (__uint128_t)(dividend << up) << 63;
    uint64_t quotient = (uint64_t)(numerator / (divisor << down));
    quotient |= (__uint128_t)quotient * (divisor << down) != numerator;
    return (double)quotient * (double)((uint64_t)1 << down) / (double)((uint64_t)1 << up) * 0x1p-63;
}

/* Copies the text for strtod, which wants a terminator and would skip leading spaces. */
static bool terminate(Slice text, char copy[LONG_DOUBLE_TEXT_SIZE]) {
    if (text.length == 0 || text.length >= LONG_DOUBLE_TEXT_SIZE) return false;
    *slice_copy(copy, text) = '\0';
    errno = 0;
    return !isspace((unsigned char)text.data[0]);
}

static bool is_usable(long double value) {
    return !isnan(value) && !(errno == ERANGE && (isinf(value) || value == 0));
}

static NOINLINE bool parse_unusual_double(Slice text, bool saturating, double *value) {
    char copy[LONG_DOUBLE_TEXT_SIZE], *end;
    if (!terminate(text, copy) || strpbrk(copy, "xX")) return false;
    *value = strtod(copy, &end);
    return end == copy + text.length && (saturating ? !isnan(*value) : is_usable(*value));
}

static ALWAYS_INLINE bool parse_any_double(Slice text, bool saturating, double *value) {
    PlainNumber number;
    if (!read_plain(text, &number)) return parse_unusual_double(text, saturating, value);
    /* Where both operands are exact, one division rounds correctly. */
    double magnitude = number.digits >> DBL_MANT_DIG
                           ? divide_wide(number.digits, number.divisor)
                           : (double)number.digits / (double)number.divisor;
    *value = number.negative ? -magnitude : magnitude;
    return true;
}

bool parse_double(Slice text, double *value) {
    return parse_any_double(text, false, value);
}

bool parse_double_saturating(Slice text, double *value) {
    return parse_any_double(text, true, value);
}

bool parse_double_loosely(Slice text, double *value) {
    char copy[LONG_DOUBLE_TEXT_SIZE], *end;
    if (text.length >= sizeof copy) return false;
    *slice_copy(copy, text) = '\0';
    *value = strtod(copy, &end);
    return !*end && !isnan(*value);
}

bool parse_long_double(Slice text, long double *value) {
    PlainNumber number;
    if (read_plain(text, &number)) {
        long double magnitude = (long double)number.digits / (long double)number.divisor;
        *value = number.negative ? -magnitude : magnitude;
        return true;
    }
    char copy[LONG_DOUBLE_TEXT_SIZE], *end;
    if (!terminate(text, copy)) return false;
    *value = strtold(copy, &end);
    return end == copy + text.length && is_usable(*value);
}

static char *write_zeros(char *at, int count) {
    return (char *)memset(at, '0', (size_t)count) + count;
}

/* Writes the digits with a point after `whole` of them, which may be none or fewer. */
static char *write_with_point(char *at, Slice digits, int whole) {
    if (whole <= 0) return slice_copy(write_zeros(slice_copy(at, S("0.")), -whole), digits);
    at = slice_copy(at, slice_head(digits, (size_t)whole));
    if ((size_t)whole == digits.length) return at;
    *at++ = '.';
    return slice_copy(at, slice_from(digits, (size_t)whole));
}

static char *write_decimal(char *at, Decimal decimal) {
    /* Where Valkey turns to an exponent. */
    enum { MOST_ZEROS = 7, MOST_DECIMALS = 6, MODEST_MAGNITUDE = 3 };
    Slice digits = INTEGER_TEXT((int64_t)decimal.digits);
    int exponent = decimal.exponent, magnitude = exponent + (int)digits.length - 1;
    if (exponent >= 0 && exponent <= MOST_ZEROS) {
        return write_zeros(slice_copy(at, digits), exponent);
    }
    if (exponent < 0 && (exponent >= -MOST_DECIMALS || abs(magnitude) <= MODEST_MAGNITUDE)) {
        return write_with_point(at, digits, magnitude + 1);
    }
    at = slice_copy(write_with_point(at, digits, 1), magnitude < 0 ? S("e") : S("e+"));
    return format_int64(at, magnitude);
}

Slice double_text(char storage[DOUBLE_TEXT_SIZE], double value) {
    const double largest_plain_integer = 0x1p62;
    char *at = storage;
    if (signbit(value) && !isnan(value)) *at++ = '-';
    value = fabs(value);
    if (value <= largest_plain_integer && value == (double)(int64_t)value) {
        at = format_int64(at, (int64_t)value);
    } else if (isfinite(value)) {
        at = write_decimal(at, decimal_of(value));
    } else {
        at = slice_copy(at, isnan(value) ? S("nan") : S("inf"));
    }
    return (Slice){storage, (size_t)(at - storage)};
}

/* The quotient by 2^bits, with a tie going to the even number. */
static uint64_t shift_rounding(__uint128_t number, int bits) {
    __uint128_t one = (__uint128_t)1 << bits;
    uint64_t quotient = (uint64_t)(number >> bits);
    return quotient + ((number & (one - 1)) + quotient % 2 > one / 2);
}

/* The first 17 digits, rounded, of a value from 0.001 to 2^53. */
static Decimal decimal_in_full(double value) {
    int exponent;
    __uint128_t mantissa = (uint64_t)(frexp(value, &exponent) * 0x1p53);
    int point = DBL_MANT_DIG - exponent;
    /* The magnitude is this or one more; 1233 / 2^12 is log10(2). */
    int magnitude = (exponent - 1) * 1233 >> 12;
    int decimals = MIN(DBL_DECIMAL_DIG - 1 - magnitude, LARGEST_POWER_OF_TEN);
    if (mantissa * powers_of_ten[decimals] >> point >= powers_of_ten[DBL_DECIMAL_DIG]) decimals--;
    return (Decimal){shift_rounding(mantissa * powers_of_ten[decimals], point), -decimals};
}

Slice double_text_in_full(char storage[DOUBLE_TEXT_SIZE], double value) {
    double size = fabs(value);
    bool is_modest = size < 0x1p53;
    if (is_modest && size == (double)(int64_t)size) return double_text(storage, value);
    if (!is_modest || size < 0.001) {
        return (Slice){storage, (size_t)snprintf(storage, DOUBLE_TEXT_SIZE, "%.17g", value)};
    }
    Decimal decimal = decimal_in_full(size);
    Slice digits = INTEGER_TEXT((int64_t)decimal.digits);
    char *at = storage;
    if (value < 0) *at++ = '-';
    at = write_with_point(at, digits, (int)digits.length + decimal.exponent);
    while (at[-1] == '0') at--; /* 17 digits tell it from a whole number, so a decimal remains */
    return (Slice){storage, (size_t)(at - storage)};
}

enum { LONG_DECIMALS = 17 };

/* Writes what "%.17Lf" would, and returns where it ends; or NULL for a value whose bits don't fit
 * one word, or lie too far from the point. */
static char *write_fixed(char *at, long double value) {
    int exponent;
    long double scaled = frexpl(fabsl(value), &exponent) * 0x1p64L;
    uint64_t mantissa = (uint64_t)scaled;
    int point = 64 - exponent;
    if (point < 1 || point > 127 || (long double)mantissa != scaled) return NULL;
    __uint128_t one = (__uint128_t)1 << point;
    __uint128_t product = (mantissa & (one - 1)) * powers_of_ten[LONG_DECIMALS];
    uint64_t whole = (uint64_t)((__uint128_t)mantissa >> point);
    uint64_t fraction = shift_rounding(product, point);
    if (signbit(value)) *at++ = '-';
    at = format_uint64(at, whole + fraction / powers_of_ten[LONG_DECIMALS]);
    /* A leading 1 keeps the fraction's zeros, and then gives its place to the point. */
    char *end =
        format_uint64(at, fraction % powers_of_ten[LONG_DECIMALS] + powers_of_ten[LONG_DECIMALS]);
    *at = '.';
    return end;
}

Slice long_double_text(char storage[LONG_DOUBLE_TEXT_SIZE], long double value) {
    char *end = isfinite(value) ? write_fixed(storage, value) : NULL;
    if (!end) {
        end = storage + snprintf(storage, LONG_DOUBLE_TEXT_SIZE, "%.*Lf", LONG_DECIMALS, value);
    }
    while (end[-1] == '0') end--;
    if (end[-1] == '.') end--;
    Slice text = {storage, (size_t)(end - storage)};
    return slice_equal(text, S("-0")) ? S("0") : text;
}
