/* The packed array behind small collections: byte strings laid end to end, each after its length.
 * A length takes one byte below 254, three below 65,536 and five above.
 *
 * These functions only read and write elements; whoever holds the bytes makes room for them. */
#pragma once

#include "base/slice.h"

enum { PACK_TWO_BYTES = 254, PACK_FOUR_BYTES = 255 };

/* The bytes that an element of this length takes. */
static inline size_t pack_size(size_t length) {
    return length + (length < PACK_TWO_BYTES ? 1 : length <= UINT16_MAX ? 3 : 5);
}

/* Writes the length alone, and returns where the element's bytes go. */
static ALWAYS_INLINE char *pack_write_length(char *at, size_t length) {
    if (LIKELY(length < PACK_TWO_BYTES)) {
        *at = (char)length;
        return at + 1;
    }
    size_t width = length <= UINT16_MAX ? 2 : 4;
    *at = (char)(width == 2 ? PACK_TWO_BYTES : PACK_FOUR_BYTES);
    for (size_t i = 0; i < width; i++) at[1 + i] = (char)(length >> (8 * i));
    return at + 1 + width;
}

/* Returns where the next element goes. */
static ALWAYS_INLINE char *pack_write(char *at, Slice element) {
    return slice_copy(pack_write_length(at, element.length), element);
}

/* The element that starts at `at`. */
static ALWAYS_INLINE Slice pack_peek(const char *at) {
    const uint8_t *bytes = (const uint8_t *)at;
    if (LIKELY(bytes[0] < PACK_TWO_BYTES)) return (Slice){at + 1, bytes[0]};
    if (bytes[0] == PACK_TWO_BYTES) return (Slice){at + 3, bytes[1] | (size_t)bytes[2] << 8};
    return (Slice){at + 5, load32(at + 1)};
}

/* Returns the element at `*at` and moves past it. */
static ALWAYS_INLINE Slice pack_read(const char **at) {
    Slice element = pack_peek(*at);
    *at = element.data + element.length;
    return element;
}
