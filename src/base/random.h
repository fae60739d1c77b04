/* Random numbers: a fast generator for each thread, and the kernel's for secrets. */
#pragma once

#include "base/compiler.h"

uint64_t random_next(void);

/* Uniform in [0, bound). */
static inline uint64_t random_below(uint64_t bound) {
    return (uint64_t)(((__uint128_t)random_next() * bound) >> 64);
}

void random_secure_bytes(void *out, size_t length);

/* Writes `digits` unpredictable hexadecimal digits and a NUL. */
void random_secure_hex(char *out, size_t digits);
