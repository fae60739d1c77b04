/* A workload as bench/render.py writes it: batches of requests that are rendered already, with the
 * places where digits change. A connection sends the batches in turn. */
#pragma once

#include "base/slice.h"

typedef enum FieldKind { FIELD_RANDOM, FIELD_SEQUENCE, FIELD_SAME } FieldKind;

typedef struct Field {
    uint64_t offset, width, least, range, kind;
} Field;

typedef struct Batch {
    char *request;
    size_t request_length;
    size_t commands;
    Slice reply;         /* one that a server gave */
    bool reply_is_exact; /* every reply must be the same */
    const Field *fields;
    size_t field_count;
} Batch;

typedef struct Script {
    Batch *batches;
    size_t count;
} Script;

Script script_read(const char *path);

/* Gives the request new digits. Keys in sequence are counted in `*sequence`. */
void batch_patch(const Batch *batch, uint64_t *sequence);

_Noreturn PRINTF_LIKE(1) void fail(const char *format, ...);
