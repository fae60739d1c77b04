/* The one source of every set of vector kernels. A file includes it after defining
 *
 *   VECTOR_KERNELS       the set's name
 *   VECTOR_BYTES         16, 32 or 64
 *   VECTOR_TARGET        the attribute that allows its instructions
 *   VECTOR_IS_USABLE     whether this processor has them
 *   HIGHER_HALVES(a, b)  the unsigned maximum of each 16 bits, which no operator gives */
#pragma once

#include "ds/kernels.h"

/* The build's profile would take these for loops of a few turns, so they are left out of it. */
#define KERNEL static VECTOR_TARGET __attribute__((no_profile_instrument_function))
#define STEP KERNEL ALWAYS_INLINE
#define UNROLLED _Pragma("GCC unroll 8")

typedef uint8_t Bytes __attribute__((vector_size(VECTOR_BYTES)));
typedef uint8_t Lane __attribute__((vector_size(16))); /* a shuffle within one is cheap */
typedef int16_t Halves __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t Groups __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t Words __attribute__((vector_size(VECTOR_BYTES)));

enum { VECTOR_WORDS = VECTOR_BYTES / sizeof(uint64_t) };

STEP Words load(const void *at) {
    Words vector;
    memcpy(&vector, at, sizeof vector);
    return vector;
}

/* The bytes before the first whole vector. A load that straddles two cache lines costs double. */
STEP Slice unaligned_head(Slice bytes) {
    return slice_head(bytes, MIN(-(uintptr_t)bytes.data % VECTOR_BYTES, bytes.length));
}

/* Counting, by Harley and Seal's method: each position of a vector keeps a binary counter, with one
 * vector for each of its digits, and only what is carried out of the highest is counted. */

STEP uint64_t ones_in(Words vector) {
    uint64_t ones = 0;
    UNROLLED for (size_t i = 0; i < VECTOR_WORDS; i++) ones += __builtin_popcountll(vector[i]);
    return ones;
}

/* Adds two bits to a digit, and returns the carry. */
STEP Words add_two(Words *digit, Words a, Words b) {
    Words odd = a ^ b, carry = (a & b) | (*digit & odd);
    *digit ^= odd;
    return carry;
}

STEP Words add_four(Words *digits, const char *at) {
    Words first = add_two(digits, load(at), load(at + VECTOR_BYTES));
    Words second = add_two(digits, load(at + 2 * VECTOR_BYTES), load(at + 3 * VECTOR_BYTES));
    return add_two(digits + 1, first, second);
}

STEP Words add_eight(Words *digits, const char *at, size_t apart) {
    Words first = add_four(digits, at);
    return add_two(digits + 2, first, add_four(digits, at + apart));
}

STEP Words add_sixteen(Words *digits, const char *at, size_t apart) {
    Words first = add_eight(digits, at, apart);
    return add_two(digits + 3, first, add_eight(digits, at + 2 * apart, apart));
}

/* It reads four quarters side by side, which the memory serves faster than one stream. */
KERNEL uint64_t count_ones(Slice bytes) {
    enum { DIGITS = 4, STRIDE = 4 * VECTOR_BYTES, FEWEST_BYTES = 8 * STRIDE };
    uint64_t ones = 0;
    size_t at = 0;
    if (bytes.length >= FEWEST_BYTES) {
        Slice head = unaligned_head(bytes);
        size_t quarter = (bytes.length - head.length) / 4 / STRIDE * STRIDE;
        Words digits[DIGITS] = {0};
        for (size_t i = 0; i < quarter; i += STRIDE)
            ones += ones_in(add_sixteen(digits, bytes.data + head.length + i, quarter));
        at = head.length + 4 * quarter;
        UNROLLED for (size_t i = 1; i <= DIGITS; i++) ones = 2 * ones + ones_in(digits[DIGITS - i]);
        ones += scalar_kernels.count_ones(head);
    }
    for (; at + VECTOR_BYTES <= bytes.length; at += VECTOR_BYTES)
        ones += ones_in(load(bytes.data + at));
    return ones + scalar_kernels.count_ones(slice_from(bytes, at));
}

/* Searching and combining. */

KERNEL size_t span(Slice bytes, char byte) {
    enum { STRIDE = 8 * VECTOR_BYTES };
    Slice head = unaligned_head(bytes);
    size_t at = scalar_kernels.span(head, byte);
    if (at < head.length) return at;
    Words repeated = (Words)((Bytes){0} + (uint8_t)byte);
    for (; at + STRIDE <= bytes.length; at += STRIDE) {
        Words differences = {0};
        UNROLLED for (size_t i = 0; i < STRIDE; i += VECTOR_BYTES) {
            differences |= load(bytes.data + at + i) ^ repeated;
        }
        uint64_t any = 0;
        UNROLLED for (size_t i = 0; i < VECTOR_WORDS; i++) any |= differences[i];
        if (any) break;
    }
    return at + scalar_kernels.span(slice_from(bytes, at), byte);
}

STEP void combine_by(Logic logic, char *result, const char *a, const char *b, size_t length) {
    size_t at = unaligned_head((Slice){result, length}).length;
    scalar_kernels.combine(logic, result, a, b, at);
    for (; at + VECTOR_BYTES <= length; at += VECTOR_BYTES) {
        Words vector = APPLY_LOGIC(logic, load(a + at), load(b + at));
        memcpy(result + at, &vector, sizeof vector);
    }
    scalar_kernels.combine(logic, result + at, a + at, b + at, length - at);
}

/* Each case has its own copy of the loop, with no choice left in it. */
KERNEL void combine(Logic logic, char *result, const char *a, const char *b, size_t length) {
    /* clang-format off */
    switch (logic) {
    case LOGIC_AND:     combine_by(LOGIC_AND, result, a, b, length); break;
    case LOGIC_OR:      combine_by(LOGIC_OR, result, a, b, length); break;
    case LOGIC_XOR:     combine_by(LOGIC_XOR, result, a, b, length); break;
    case LOGIC_AND_NOT: combine_by(LOGIC_AND_NOT, result, a, b, length); break;
    case LOGIC_NOT:     combine_by(LOGIC_NOT, result, a, b, length); break;
    }
    /* clang-format on */
}

/* Registers. A group's bytes are spread over 32 bits as first, second, second, third. Each half
 * then holds two whole registers, at bits 0 and 6 of the low half and 4 and 10 of the high one. */

enum {
    LANE_BYTES = sizeof(Lane),
    LANES = VECTOR_BYTES / LANE_BYTES,
    LANE_PACKED = LANE_BYTES / sizeof(uint32_t) * GROUP_BYTES, /* the bytes that fill a lane */
    PACKED_BYTES = LANES * LANE_PACKED,
    /* With those in the middle of a vector, none has to cross between AVX2's two lanes. */
    CENTRE = (VECTOR_BYTES - PACKED_BYTES) / 2,
};

#define EVEN_REGISTERS 0x03f0003fU
#define ODD_REGISTERS 0xfc000fc0U

#define INDICES_4(index, i) index(i), index((i) + 1), index((i) + 2), index((i) + 3)
#define INDICES_8(index, i) INDICES_4(index, i), INDICES_4(index, (i) + 4)
#define INDICES_16(index, i) INDICES_8(index, i), INDICES_8(index, (i) + 8)
#define INDICES_32(index, i) INDICES_16(index, i), INDICES_16(index, (i) + 16)
#define INDICES_64(index, i) INDICES_32(index, i), INDICES_32(index, (i) + 32)
#define INDICES_OF(bytes, index) INDICES_##bytes(index, 0)
#define INDICES(bytes, index) INDICES_OF(bytes, index)

/* A vector whose byte i is byte index(i) of the given one. */
#ifdef __clang__
#define SHUFFLE(bytes, index) __builtin_shufflevector(bytes, bytes, INDICES(VECTOR_BYTES, index))
#else
#define SHUFFLE(bytes, index) __builtin_shuffle(bytes, (Bytes){INDICES(VECTOR_BYTES, index)})
#endif

#define FROM_CENTRE(i) (CENTRE + (i) / 4 * GROUP_BYTES + ((i) % 4 + 1) / 2)
#define FROM_END(i) (CENTRE + FROM_CENTRE(i))
#define TO_LANE_START(i) ((i) - (i) % LANE_BYTES + (i) % LANE_BYTES % LANE_PACKED * 4 / GROUP_BYTES)

/* It reads a little before the registers, and unless they are the last, after them. */
STEP Groups load_groups(const uint8_t *packed, bool are_last) {
    Bytes bytes = (Bytes)load(packed - (are_last ? 2 * CENTRE : CENTRE));
    return (Groups)(are_last ? SHUFFLE(bytes, FROM_END) : SHUFFLE(bytes, FROM_CENTRE));
}

/* Unless they are the last, it writes a little after the registers too. */
STEP void store_groups(uint8_t *packed, Groups groups, bool are_last) {
    Bytes joined = (Bytes)((groups & 0xffff) | groups >> 16 << 8);
    union {
        Bytes whole;
        Lane lanes[LANES];
    } bytes = {SHUFFLE(joined, TO_LANE_START)};
    UNROLLED for (size_t i = 0; i < LANES; i++) {
        Lane lane = bytes.lanes[i];
        memcpy(packed + i * LANE_PACKED, &lane,
               are_last && i == LANES - 1 ? LANE_PACKED : LANE_BYTES);
    }
}

enum { BLOCK_VECTORS = 4, BLOCK_BYTES = BLOCK_VECTORS * PACKED_BYTES };

/* Registers are compared where they lie, under a mask, which saves shifting them there and back.
 * A block's last vector is held until the next block has been read, since in place that reads a
 * little of it, and would wait for the store. */
STEP void unite_block(uint8_t *result, const uint8_t *const *arrays, size_t count, size_t at,
                      Groups *held, bool is_last) {
    Halves even[BLOCK_VECTORS] = {0}, odd[BLOCK_VECTORS] = {0};
    for (size_t array = 0; array < count; array++) {
        UNROLLED for (size_t i = 0; i < BLOCK_VECTORS; i++) {
            Groups groups = load_groups(arrays[array] + at + i * PACKED_BYTES, is_last);
            even[i] = (Halves)HIGHER_HALVES(even[i], groups & EVEN_REGISTERS);
            odd[i] = (Halves)HIGHER_HALVES(odd[i], groups & ODD_REGISTERS);
        }
    }
    UNROLLED for (size_t i = 0; i < BLOCK_VECTORS; i++) {
        if (at || i) store_groups(result + at + i * PACKED_BYTES - PACKED_BYTES, *held, false);
        *held = (Groups)even[i] | (Groups)odd[i];
    }
}

KERNEL void unite(uint8_t *result, const uint8_t *const *arrays, size_t count) {
    enum { LAST = REGISTERS_BYTES - BLOCK_BYTES };
    Groups held = {0};
    for (size_t at = 0; at < LAST; at += BLOCK_BYTES)
        unite_block(result, arrays, count, at, &held, false);
    unite_block(result, arrays, count, LAST, &held, true);
    store_groups(result + REGISTERS_BYTES - PACKED_BYTES, held, true);
}

enum { REGISTER_VECTORS = REGISTERS / VECTOR_BYTES };

/* A byte for each register. */
STEP Bytes unpack(Groups groups) {
    return (Bytes)((groups & 0x3f) | (groups << 2 & 0x3f00) | (groups >> 4 & 0x3f0000) |
                   (groups >> 2 & 0x3f000000));
}

STEP unsigned count_equal(const Bytes *registers, uint8_t value) {
    enum { SUMS = 8 }; /* enough that no byte of one overflows */
    Bytes sums[SUMS] = {0};
    for (size_t first = 0; first < REGISTER_VECTORS; first += SUMS) {
        UNROLLED for (size_t i = 0; i < SUMS; i++) {
            sums[i] -= (Bytes)(registers[first + i] == value); /* true is -1 */
        }
    }
    const uint64_t low_bytes = 0x00ff00ff00ff00ff, each_quarter = 0x0001000100010001;
    Words wide = {0};
    UNROLLED for (size_t i = 0; i < SUMS; i++) {
        wide += ((Words)sums[i] & low_bytes) + ((Words)sums[i] >> 8 & low_bytes);
    }
    uint64_t quarters = 0;
    UNROLLED for (size_t i = 0; i < VECTOR_WORDS; i++) quarters += wide[i];
    return (unsigned)(quarters * each_quarter >> 48);
}

/* A pass for each value, up to the highest, is cheaper than a step for each register. */
KERNEL void tally(const uint8_t *registers, unsigned counts[REGISTER_VALUES]) {
    enum { LAST = REGISTER_VECTORS - 1 };
    Bytes unpacked[REGISTER_VECTORS];
    for (size_t i = 0; i < LAST; i++)
        unpacked[i] = unpack(load_groups(registers + i * PACKED_BYTES, false));
    unpacked[LAST] = unpack(load_groups(registers + LAST * PACKED_BYTES, true));
    unsigned left = REGISTERS;
    for (unsigned value = 0; value < REGISTER_VALUES; value++) {
        counts[value] = left ? count_equal(unpacked, (uint8_t)value) : 0;
        left -= counts[value];
    }
}

static bool is_usable(void) {
    return VECTOR_IS_USABLE;
}

const Kernels VECTOR_KERNELS = {is_usable, count_ones, span, combine, unite, tally};
