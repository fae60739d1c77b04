/* A client's bytes that have arrived and not yet run. They are read where they landed, in the
 * worker's buffer; only what is left at the end of the turn moves to memory of the client's own,
 * so an idle client holds none. A zeroed input is empty. */
#pragma once

#include "resp/request.h"

typedef struct Input {
    const char *cursor, *end;
    Buffer kept; /* holds the bytes, unless its data is NULL and they are borrowed */
    RequestProgress progress;
} Input;

static inline Slice input_pending(const Input *input) {
    return (Slice){input->cursor, (size_t)(input->end - input->cursor)};
}

/* Adds bytes, borrowing them where it can. The `headroom` bytes before them may be overwritten. */
void input_add(Input *input, char *data, size_t length, size_t headroom);

/* Ends the borrowing, and frees what has run. */
void input_keep(Input *input);

/* As input_keep(), but leaves what has run intact, in a block that the caller frees. */
void *input_detach(Input *input);

void input_free(Input *input);
