/* A sorted array of distinct integers, all two, four or eight bytes wide, at any alignment.
 *
 * These functions only read and write elements; whoever holds the bytes makes room for them. */
#pragma once

#include "base/slice.h"

typedef struct Integers {
    char *data;
    size_t count;
    unsigned width;
} Integers;

/* The narrowest width that holds the value. */
static inline unsigned integers_width_for(int64_t value) {
    return value == (int16_t)value ? 2 : value == (int32_t)value ? 4 : 8;
}

static ALWAYS_INLINE int64_t integers_at(Integers array, size_t index) {
    const char *at = array.data + index * array.width;
    if (array.width == 8) return (int64_t)load64(at);
    if (array.width == 4) return (int32_t)load32(at);
    int16_t narrow;
    memcpy(&narrow, at, sizeof narrow);
    return narrow;
}

/* The index of the value, or the array's count if it is absent. */
size_t integers_find(Integers array, int64_t value);

enum { INTEGERS_BATCH = 256 };

/* Leaves, of at most INTEGERS_BATCH values, those that the array lacks: sorted and distinct.
 * Returns how many they are. */
size_t integers_keep_absent(Integers array, int64_t *values, size_t count);

/* Merges such values into the array in one pass, widening it to `width`. It has room for that. */
void integers_merge(Integers array, const int64_t *values, size_t count, unsigned width);
