#include "base/buffer.h"

#include <stdio.h>

#include "base/check.h"
#include "base/memory.h"

enum { SMALLEST_BUFFER = 64, SMALLEST_LIST = 8, WORTH_KEEPING = 256 * 1024 };

void buffer_grow(Buffer *buffer, size_t extra) {
    size_t needed = MAX(buffer->length + extra + 1, SMALLEST_BUFFER);
    buffer->data = mem_resize(buffer->data, MAX(needed, buffer->capacity + buffer->capacity / 2));
    buffer->capacity = mem_size(buffer->data);
}

void buffer_free(Buffer *buffer) {
    mem_free(buffer->data);
    *buffer = (Buffer){0};
}

void buffer_reset(Buffer *buffer) {
    if (buffer->capacity > WORTH_KEEPING) buffer_free(buffer);
    buffer->length = 0;
}

void buffer_vprintf(Buffer *buffer, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    char *end = buffer_reserve(buffer, strlen(format));
    size_t room = buffer->capacity - buffer->length;
    int length = vsnprintf(end, room, format, arguments);
    CHECK(length >= 0);
    if ((size_t)length >= room) {
        vsnprintf(buffer_reserve(buffer, (size_t)length), (size_t)length + 1, format, again);
    }
    va_end(again);
    buffer->length += (size_t)length;
}

void buffer_printf(Buffer *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(buffer, format, arguments);
    va_end(arguments);
}

const char *buffer_text(Buffer *buffer) {
    *buffer_reserve(buffer, 0) = '\0';
    return buffer->data;
}

void slice_list_grow(SliceList *list, size_t extra) {
    if (list->count + extra <= list->capacity) return;
    list->capacity = MAX(list->count + extra, MAX(2 * list->capacity, SMALLEST_LIST));
    list->items = mem_resize(list->items, list->capacity * sizeof(Slice));
}

void slice_list_free(SliceList *list) {
    mem_free(list->items);
    *list = (SliceList){0};
}
