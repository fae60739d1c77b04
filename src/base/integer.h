/* Integers to and from decimal text. */
#pragma once

#include "base/slice.h"

enum { INTEGER_TEXT_SIZE = 24 };

/* Accepts only the canonical form: no spaces, plus sign, leading zeros or "-0". So a text that
 * parses is exactly the text that its value formats to. */
bool parse_int64(Slice text, int64_t *value);

/* Digits only; leading zeros are allowed. */
bool parse_uint64(Slice text, uint64_t *value);

/* These write no NUL, and return where the text ends. */
char *format_uint64(char *out, uint64_t value);
char *format_int64(char *out, int64_t value);

static inline Slice integer_text(char storage[INTEGER_TEXT_SIZE], int64_t value) {
    return (Slice){storage, (size_t)(format_int64(storage, value) - storage)};
}

/* The value as a slice that lives until the enclosing block ends. */
#define INTEGER_TEXT(value) integer_text((char[INTEGER_TEXT_SIZE]){0}, (value))
