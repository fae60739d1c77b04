/* The decimal digits of a double, found with integer arithmetic alone. */
#pragma once

#include "base/compiler.h"

/* The number `digits` * 10^`exponent`. */
typedef struct Decimal {
    uint64_t digits;
    int exponent;
} Decimal;

enum { LARGEST_POWER_OF_TEN = 19 };
extern const uint64_t powers_of_ten[LARGEST_POWER_OF_TEN + 1];

/* At most 17 digits that read back as `value`, which is finite and above zero. */
Decimal decimal_of(double value);
