/* Reads the commands in one part of an append-only file, and tells a torn end from damage. What it
 * hands out is well formed, and never holds half of a transaction. */
#pragma once

#include "resp/request.h"

typedef struct AofReader {
    const char *path;
    int fd;
    uint64_t size;
    bool has_snapshot; /* at its start, for the caller to read first */

    Buffer window;
    uint64_t window_offset;
    size_t handed_out; /* of the window */
    Request request;

    /* Once it has ended: */
    bool failed;
    bool torn; /* nothing whole follows aof_reader_offset() */
    uint64_t commands, transactions;
} AofReader;

/* Whatever fails here appends the path, the offset and the reason to `error`. The reader must be
 * closed either way. */
bool aof_reader_open(AofReader *reader, const char *path, Buffer *error);
void aof_reader_close(AofReader *reader);

/* Gives the next run of records from the descriptor's position, valid until the next. False at the
 * end, at a tear and at damage. */
bool aof_reader_next(AofReader *reader, Slice *run, Buffer *error);

/* Where the runs so far end. */
static inline uint64_t aof_reader_offset(const AofReader *reader) {
    return reader->window_offset + reader->handed_out;
}

/* Where in the file a byte of the current run is. */
static inline uint64_t aof_reader_offset_of(const AofReader *reader, const char *at) {
    return reader->window_offset + (uint64_t)(at - reader->window.data);
}

/* Takes the first record off a run. Returns its arguments, which last until the next call; an
 * annotation has none. */
const SliceList *aof_reader_take(AofReader *reader, Slice *run);

/* Fails it for a reason found at this place in the current run. Returns false. */
COLD PRINTF_LIKE(4) bool aof_reader_fail(AofReader *reader, const char *at, Buffer *error,
                                         const char *format, ...);

/* After the end: fails it if it was torn, yet is not the last part. Returns whether it is sound. */
bool aof_reader_judge(AofReader *reader, bool is_last, Buffer *error);

/* After a torn end: shortens the file to what is whole. False with errno set. */
bool aof_reader_cut(const AofReader *reader);
