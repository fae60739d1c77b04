/* Puts questions to another server, for --preflight, and waits for each answer. */
#pragma once

#include "io/stream.h"

/* The strings of a reply, or its error. Zeroed, it is empty. */
typedef struct Answer {
    SliceList items; /* one, or an array's; each has a NUL after it */
    bool is_error;
} Answer;

/* False, with `stream->error` set, if the link fails or the reply is neither a string nor an array
 * of strings. The answer is to be freed either way. */
bool inquire(Stream *stream, const Slice *argv, size_t argc, Answer *answer);

void answer_free(Answer *answer);
