/* Floating-point numbers to and from text. */
#pragma once

#include "base/slice.h"

enum { DOUBLE_TEXT_SIZE = 32, LONG_DOUBLE_TEXT_SIZE = 5120 };

/* These accept infinities, and refuse NaN, spaces and values too large or small for the type. As
 * in Valkey, only a long double may be hexadecimal. */
bool parse_double(Slice text, double *value);
bool parse_long_double(Slice text, long double *value);

/* As parse_double(), but what is too large becomes an infinity and what is too small zero. */
bool parse_double_saturating(Slice text, double *value);

/* As strtod() reads it, up to any NUL: also after spaces, and in hexadecimal. NaN is refused. */
bool parse_double_loosely(Slice text, double *value);

/* As Valkey prints a score: a text that reads back as the same value, nearly always the shortest.
 */
Slice double_text(char storage[DOUBLE_TEXT_SIZE], double value);

/* The value as a slice that lives until the enclosing block ends. */
#define DOUBLE_TEXT(value) double_text((char[DOUBLE_TEXT_SIZE]){0}, (value))

/* As "%.17g" prints it, which ZSCAN does. */
Slice double_text_in_full(char storage[DOUBLE_TEXT_SIZE], double value);

/* As INCRBYFLOAT stores a finite value: up to 17 decimals, no exponent, no trailing zeros. */
Slice long_double_text(char storage[LONG_DOUBLE_TEXT_SIZE], long double value);
