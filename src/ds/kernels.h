/* The loops over long runs of bytes in which bitmaps and HyperLogLogs spend their time. There is a
 * scalar set and one for each width of vector; the processor's best is chosen at run time. */
#pragma once

#include "base/slice.h"

typedef enum Logic { LOGIC_AND, LOGIC_OR, LOGIC_XOR, LOGIC_AND_NOT, LOGIC_NOT } Logic;

/* For words and vectors alike. LOGIC_NOT is of `a` alone. */
#define APPLY_LOGIC(logic, a, b)                                                                   \
    ((logic) == LOGIC_AND       ? (a) & (b)                                                        \
     : (logic) == LOGIC_OR      ? (a) | (b)                                                        \
     : (logic) == LOGIC_XOR     ? (a) ^ (b)                                                        \
     : (logic) == LOGIC_AND_NOT ? (a) & ~(b)                                                       \
                                : ~(a))

/* Registers of six bits fill their bytes from the low bit up, four to every three bytes. The
 * REGISTERS_MARGIN bytes before an array of them must be readable. */
enum {
    REGISTERS = 1 << 14,
    REGISTER_BITS = 6,
    REGISTER_VALUES = 1 << REGISTER_BITS,
    GROUP_REGISTERS = 4,
    GROUP_BYTES = 3,
    REGISTERS_BYTES = REGISTERS / GROUP_REGISTERS * GROUP_BYTES,
    REGISTERS_MARGIN = 16,
};

/* The group that holds a register. It loads the byte before too, which makes it one instruction. */
static inline uint32_t registers_load_group(const uint8_t *registers, size_t index) {
    return load32(registers + index / GROUP_REGISTERS * GROUP_BYTES - 1) >> 8;
}

static inline unsigned registers_get(const uint8_t *registers, size_t index) {
    unsigned shift = index % GROUP_REGISTERS * REGISTER_BITS;
    return (registers_load_group(registers, index) >> shift) % REGISTER_VALUES;
}

/* Leaves a register that is as high already. */
static inline void registers_raise(uint8_t *registers, size_t index, unsigned value) {
    unsigned former = registers_get(registers, index);
    uint32_t rise = (MAX(value, former) - former) << index % GROUP_REGISTERS * REGISTER_BITS;
    uint32_t group = registers_load_group(registers, index) + rise;
    memcpy(registers + index / GROUP_REGISTERS * GROUP_BYTES, &group, GROUP_BYTES);
}

/* A result may be one of the operands, but must not overlap one otherwise. */
typedef struct Kernels {
    bool (*is_usable)(void);
    uint64_t (*count_ones)(Slice bytes);
    /* How many bytes at the start are equal to `byte`. */
    size_t (*span)(Slice bytes, char byte);
    void (*combine)(Logic logic, char *result, const char *a, const char *b, size_t length);
    /* Each register's highest value among one or more arrays. */
    void (*unite)(uint8_t *result, const uint8_t *const *arrays, size_t count);
    /* How many registers have each value. */
    void (*tally)(const uint8_t *registers, unsigned counts[REGISTER_VALUES]);
} Kernels;

extern const Kernels scalar_kernels, kernels_128, kernels_256, kernels_512;

/* All that were built for this kind of processor, the best first. The last is the scalar set, and
 * NULL follows it. */
extern const Kernels *const all_kernels[];

/* The best that this processor can run. */
const Kernels *kernels(void);
