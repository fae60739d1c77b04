/* The scalar kernels, which define what the others must do and finish their odd ends. */
#include "ds/kernels.h"

enum { WORD = sizeof(uint64_t) };

static bool is_usable(void) {
    return true;
}

static uint64_t count_ones(Slice bytes) {
    uint64_t ones = 0;
    size_t at = 0;
    for (; at + WORD <= bytes.length; at += WORD)
        ones += __builtin_popcountll(load64(bytes.data + at));
    for (; at < bytes.length; at++) ones += __builtin_popcount((uint8_t)bytes.data[at]);
    return ones;
}

static size_t span(Slice bytes, char byte) {
    uint64_t repeated = UINT64_MAX / UINT8_MAX * (uint8_t)byte;
    size_t at = 0;
    while (at + WORD <= bytes.length && load64(bytes.data + at) == repeated) at += WORD;
    while (at < bytes.length && bytes.data[at] == byte) at++;
    return at;
}

static void combine(Logic logic, char *result, const char *a, const char *b, size_t length) {
    size_t at = 0;
    for (; at + WORD <= length; at += WORD) {
        uint64_t word = APPLY_LOGIC(logic, load64(a + at), load64(b + at));
        memcpy(result + at, &word, WORD);
    }
    for (; at < length; at++) result[at] = (char)APPLY_LOGIC(logic, a[at], b[at]);
}

static void unite(uint8_t *result, const uint8_t *const *arrays, size_t count) {
    for (size_t first = 0; first < REGISTERS; first += GROUP_REGISTERS, result += GROUP_BYTES) {
        uint32_t highest[GROUP_REGISTERS] = {0};
        for (size_t i = 0; i < count; i++) {
            uint32_t group = registers_load_group(arrays[i], first);
#pragma GCC unroll 4
            for (size_t place = 0; place < GROUP_REGISTERS; place++) {
                uint32_t value = group & (REGISTER_VALUES - 1U) << place * REGISTER_BITS;
                highest[place] = MAX(highest[place], value);
            }
        }
        memcpy(result, &(uint32_t){highest[0] | highest[1] | highest[2] | highest[3]}, GROUP_BYTES);
    }
}

static void tally(const uint8_t *registers, unsigned counts[REGISTER_VALUES]) {
    memset(counts, 0, REGISTER_VALUES * sizeof *counts);
    for (size_t i = 0; i < REGISTERS; i++) counts[registers_get(registers, i)]++;
}

const Kernels scalar_kernels = {is_usable, count_ones, span, combine, unite, tally};

const Kernels *const all_kernels[] = {
#if defined(__x86_64__)
    &kernels_512, &kernels_256, &kernels_128,
#elif defined(__aarch64__)
    &kernels_128,
#endif
    &scalar_kernels, NULL};

const Kernels *kernels(void) {
    static const Kernels *chosen;
    if (UNLIKELY(!PEEK(chosen))) {
        size_t best = 0;
        while (!all_kernels[best]->is_usable()) best++;
        POKE(chosen, all_kernels[best]);
    }
    return PEEK(chosen);
}
