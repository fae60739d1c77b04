/* A growing array of bytes, and one of slices. Zeroed, either is empty and owns nothing. */
#pragma once

#include <stdarg.h>

#include "base/slice.h"

typedef struct Buffer {
    char *data;
    size_t length, capacity;
} Buffer;

void buffer_grow(Buffer *buffer, size_t extra);
void buffer_free(Buffer *buffer);

/* Empties the buffer, keeping its memory for the next use unless that is a lot. */
void buffer_reset(Buffer *buffer);

PRINTF_LIKE(2) void buffer_printf(Buffer *buffer, const char *format, ...);
void buffer_vprintf(Buffer *buffer, const char *format, va_list arguments);

/* Puts a NUL after the content, outside its length, and returns it as a C string. */
const char *buffer_text(Buffer *buffer);

/* Returns room for `extra` bytes after the content. The caller adds what it used to the length. */
static inline char *buffer_reserve(Buffer *buffer, size_t extra) {
    if (UNLIKELY(buffer->capacity - buffer->length <= extra)) buffer_grow(buffer, extra);
    return buffer->data + buffer->length;
}

static inline void buffer_append(Buffer *buffer, Slice bytes) {
    slice_copy(buffer_reserve(buffer, bytes.length), bytes);
    buffer->length += bytes.length;
}

static inline void buffer_append_byte(Buffer *buffer, char byte) {
    *buffer_reserve(buffer, 1) = byte;
    buffer->length++;
}

static inline Slice buffer_slice(const Buffer *buffer) {
    return (Slice){buffer->data ? buffer->data : "", buffer->length};
}

/* Owns the array, not the bytes that its slices point to. */
typedef struct SliceList {
    Slice *items;
    size_t count, capacity;
} SliceList;

/* Makes room for `extra` more items. */
void slice_list_grow(SliceList *list, size_t extra);
void slice_list_free(SliceList *list);

static inline void slice_list_append(SliceList *list, Slice item) {
    if (UNLIKELY(list->count == list->capacity)) slice_list_grow(list, 1);
    list->items[list->count++] = item;
}
