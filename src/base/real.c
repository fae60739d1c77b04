#include "base/real.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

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

bool parse_double(Slice text, double *value) {
    char copy[LONG_DOUBLE_TEXT_SIZE], *end;
    if (!terminate(text, copy)) return false;
    *value = strtod(copy, &end);
    return end == copy + text.length && is_usable(*value);
}

bool parse_long_double(Slice text, long double *value) {
    char copy[LONG_DOUBLE_TEXT_SIZE], *end;
    if (!terminate(text, copy)) return false;
    *value = strtold(copy, &end);
    return end == copy + text.length && is_usable(*value);
}

Slice double_text(char storage[DOUBLE_TEXT_SIZE], double value) {
    int length = 0;
    for (int digits = 15; digits <= 17; digits++) {
        length = snprintf(storage, DOUBLE_TEXT_SIZE, "%.*g", digits, value);
        if (strtod(storage, NULL) == value) break;
    }
    return (Slice){storage, (size_t)length};
}

Slice long_double_text(char storage[LONG_DOUBLE_TEXT_SIZE], long double value) {
    size_t length = (size_t)snprintf(storage, LONG_DOUBLE_TEXT_SIZE, "%.17Lf", value);
    while (storage[length - 1] == '0') length--;
    if (storage[length - 1] == '.') length--;
    Slice text = {storage, length};
    return slice_equal(text, S("-0")) ? S("0") : text;
}
