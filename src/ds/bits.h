/* Byte strings as arrays of bits, numbered from the most significant bit of the first byte. A
 * string reads as zeros beyond its end. */
#pragma once

#include "base/slice.h"

/* The bytes that it takes to hold so many bits. */
static inline size_t bits_to_bytes(uint64_t bits) {
    return (bits + 7) / 8;
}

static inline bool bits_get(Slice bytes, uint64_t position) {
    return position / 8 < bytes.length && (uint8_t)bytes.data[position / 8] & 0x80 >> position % 8;
}

static inline void bits_flip(char *bytes, uint64_t position) {
    ((uint8_t *)bytes)[position / 8] ^= 0x80 >> position % 8;
}

/* A big-endian number of 1 to 64 bits. A written one must lie within the bytes, and loses the bits
 * above its width. */
uint64_t bits_read(Slice bytes, uint64_t position, unsigned width);
void bits_write(char *bytes, uint64_t position, unsigned width, uint64_t value);

/* The bits from `first` up to but not including `end`. */
typedef struct BitRange {
    uint64_t first, end;
} BitRange;

/* In these two, the range lies within the bytes. */
uint64_t bits_count(Slice bytes, BitRange range);

/* The position of the first bit that has this value, or the range's end. */
uint64_t bits_find(Slice bytes, BitRange range, bool value);

typedef enum BitOperation {
    BITS_AND,
    BITS_OR,
    BITS_XOR,
    BITS_NOT,   /* of the one source */
    BITS_DIFF,  /* in the first source and no other */
    BITS_DIFF1, /* in another but not the first */
    BITS_ANDOR, /* in the first and another */
    BITS_ONE,   /* in exactly one */
    BIT_OPERATIONS,
} BitOperation;

/* Writes `length` bytes of the result, which may be one of the sources. BITS_NOT takes one source,
 * and the three after it at least two. */
void bits_combine(BitOperation operation, const Slice *sources, size_t count, char *result,
                  size_t length);
