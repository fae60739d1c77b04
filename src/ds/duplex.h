/* A packed array that can be read from either end: each element of ds/pack.h is followed by its
 * length again, with the marker of a wide length last.
 *
 * These functions only read and write elements; whoever holds the bytes makes room for them. */
#pragma once

#include "ds/pack.h"

typedef struct Duplex {
    char *begin, *end;
    size_t count;
} Duplex;

/* The bytes that one of an element's two lengths takes. */
static ALWAYS_INLINE size_t duplex_length_size(size_t length) {
    return LIKELY(length < PACK_TWO_BYTES) ? 1 : pack_size(length) - length;
}

/* The bytes that an element of this length takes. */
static ALWAYS_INLINE size_t duplex_size(size_t length) {
    return length + 2 * duplex_length_size(length);
}

/* Returns where the next element goes. */
static ALWAYS_INLINE char *duplex_write(char *at, Slice element) {
    char *trailer = pack_write(at, element);
    size_t width = duplex_length_size(element.length) - 1;
    if (UNLIKELY(width)) memcpy(trailer, at + 1, width);
    trailer[width] = at[0];
    return trailer + width + 1;
}

/* Returns the element that starts at `*at` and moves past it. */
static ALWAYS_INLINE Slice duplex_read(char **at) {
    Slice element = pack_peek(*at);
    *at = (char *)element.data + element.length + (element.data - *at);
    return element;
}

/* Returns the element that ends at `*at` and moves to its start. */
static ALWAYS_INLINE Slice duplex_read_back(char **at) {
    const uint8_t *end = (const uint8_t *)*at;
    size_t length = end[-1];
    if (UNLIKELY(length >= PACK_TWO_BYTES)) {
        length = length == PACK_TWO_BYTES ? end[-3] | (size_t)end[-2] << 8 : load32(end - 5);
    }
    *at -= duplex_size(length);
    return (Slice){*at + duplex_length_size(length), length};
}

/* Where an element starts, found from the nearer end. The index of the end is `count`. */
static inline char *duplex_seek(Duplex duplex, size_t index) {
    if (index <= duplex.count / 2) {
        while (index--) duplex_read(&duplex.begin);
        return duplex.begin;
    }
    while (index++ < duplex.count) duplex_read_back(&duplex.end);
    return duplex.end;
}

/* Removes the first `most` elements that equal this one, or the last, by moving the others toward
 * the beginning. Returns how many it removed. */
size_t duplex_remove_equal(Duplex *duplex, Slice unwanted, size_t most, bool last);
