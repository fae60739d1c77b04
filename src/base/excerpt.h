/* The start of a client's text, for records that must stay one size however long that is. */
#pragma once

#include "base/buffer.h"

enum { EXCERPT_BYTES = 128 };

typedef struct Excerpt {
    size_t length; /* of the whole text */
    char head[EXCERPT_BYTES];
} Excerpt;

static inline void excerpt_take(Excerpt *excerpt, Slice text) {
    excerpt->length = text.length;
    slice_copy(excerpt->head, slice_head(text, EXCERPT_BYTES));
}

/* Appends what was kept, and says how much was not. */
static inline void excerpt_print(const Excerpt *excerpt, Buffer *out) {
    size_t kept = MIN(excerpt->length, EXCERPT_BYTES);
    buffer_append(out, (Slice){excerpt->head, kept});
    if (kept < excerpt->length) buffer_printf(out, "... (%zu more bytes)", excerpt->length - kept);
}
