/* Random numbers: a fast generator for each thread, and the kernel's for secrets. */
#pragma once

#include "base/compiler.h"

uint64_t random_next(void);

/* The same from a state of the caller's, for a sequence that can be repeated. It is a counter with
 * an odd stride, scrambled by folding a wide product. */
static inline uint64_t random_step(uint64_t *counter) {
    *counter += 0x9e3779b97f4a7c15;
    __uint128_t product = (__uint128_t)*counter * (*counter ^ 0xc6a1d35b8e29f74d);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* These two are uniform in [0, bound). */

static inline uint64_t random_scale(uint64_t random, uint64_t bound) {
    return (uint64_t)(((__uint128_t)random * bound) >> 64);
}

static inline uint64_t random_below(uint64_t bound) {
    return random_scale(random_next(), bound);
}

void random_secure_bytes(void *out, size_t length);

/* Writes `digits` unpredictable hexadecimal digits and a NUL. */
void random_secure_hex(char *out, size_t digits);
