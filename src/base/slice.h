/* A view of bytes that someone else owns. It may hold any byte and has no terminator. */
#pragma once

#include <string.h>

#include "base/compiler.h"

typedef struct Slice {
    const char *data;
    size_t length;
} Slice;

/* The slice of a string literal. */
#define S(literal) ((Slice){"" literal, sizeof(literal) - 1})

/* The two arguments that "%.*s" takes. */
#define SLICE_PRINT(slice) (int)(slice).length, (slice).data

static inline Slice slice_of(const char *text) {
    return (Slice){text, strlen(text)};
}

/* The bytes from `offset` on. */
static inline Slice slice_from(Slice slice, size_t offset) {
    return (Slice){slice.data + offset, slice.length - offset};
}

/* The first `limit` bytes, or all of them if there are fewer. */
static inline Slice slice_head(Slice slice, size_t limit) {
    return (Slice){slice.data, MIN(slice.length, limit)};
}

static inline uint32_t load32(const void *from) {
    uint32_t word;
    memcpy(&word, from, sizeof word);
    return word;
}

static inline uint64_t load64(const void *from) {
    uint64_t word;
    memcpy(&word, from, sizeof word);
    return word;
}

/* Two overlapping loads compare the usual short key without a call. */
static ALWAYS_INLINE bool slice_equal(Slice a, Slice b) {
    size_t length = a.length;
    if (length != b.length) return false;
    if (length >= 8 && length <= 16) {
        return load64(a.data) == load64(b.data) &&
               load64(a.data + length - 8) == load64(b.data + length - 8);
    }
    return length == 0 || memcmp(a.data, b.data, length) == 0;
}

/* Copies the bytes, short ones without a call, and returns where they end. */
static ALWAYS_INLINE char *slice_copy(char *to, Slice from) {
    size_t length = from.length;
    if (length > 32) {
        memcpy(to, from.data, length);
    } else if (length >= 16) {
        memcpy(to, from.data, 16);
        memcpy(to + length - 16, from.data + length - 16, 16);
    } else if (length >= 8) {
        memcpy(to, from.data, 8);
        memcpy(to + length - 8, from.data + length - 8, 8);
    } else if (length >= 4) {
        memcpy(to, from.data, 4);
        memcpy(to + length - 4, from.data + length - 4, 4);
    } else if (length > 0) {
        to[0] = from.data[0];
        to[length / 2] = from.data[length / 2];
        to[length - 1] = from.data[length - 1];
    }
    return to + length;
}

/* Orders by bytes, a prefix first. Returns a negative number, zero or a positive one. */
static inline int slice_compare(Slice a, Slice b) {
    size_t shared = MIN(a.length, b.length);
    int order = shared ? memcmp(a.data, b.data, shared) : 0;
    return order ? order : (a.length > b.length) - (a.length < b.length);
}

static inline char ascii_lower(char c) {
    return (char)(c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c);
}

static inline char ascii_upper(char c) {
    return (char)(c >= 'a' && c <= 'z' ? c - ('a' - 'A') : c);
}

static inline bool slice_equal_nocase(Slice a, Slice b) {
    if (a.length != b.length) return false;
    for (size_t i = 0; i < a.length; i++) {
        if (ascii_lower(a.data[i]) != ascii_lower(b.data[i])) return false;
    }
    return true;
}

/* Is this the given keyword, in any letter case? */
static inline bool slice_is(Slice slice, const char *keyword) {
    return slice_equal_nocase(slice, slice_of(keyword));
}

static inline bool slice_has_prefix(Slice slice, Slice prefix) {
    return slice_equal(slice_head(slice, prefix.length), prefix);
}

static inline bool slice_contains(Slice slice, char c) {
    return slice.length && memchr(slice.data, c, slice.length);
}
