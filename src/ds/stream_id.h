/* The ID of a stream entry: a time in milliseconds, and a sequence number within that time. */
#pragma once

#include "base/integer.h"

typedef struct StreamId {
    uint64_t ms, sequence;
} StreamId;

#define STREAM_ID_ZERO ((StreamId){0, 0})
#define STREAM_ID_MAX ((StreamId){UINT64_MAX, UINT64_MAX})

enum { STREAM_ID_TEXT_SIZE = 2 * INTEGER_TEXT_SIZE };

static inline bool id_less(StreamId a, StreamId b) {
    return ((__uint128_t)a.ms << 64 | a.sequence) < ((__uint128_t)b.ms << 64 | b.sequence);
}

static inline bool id_equal(StreamId a, StreamId b) {
    return a.ms == b.ms && a.sequence == b.sequence;
}

static inline bool id_is_zero(StreamId id) {
    return id_equal(id, STREAM_ID_ZERO);
}

/* These return false, and change nothing, where there is no further ID. */
static inline bool id_increment(StreamId *id) {
    if (id_equal(*id, STREAM_ID_MAX)) return false;
    id->ms += ++id->sequence == 0;
    return true;
}

static inline bool id_decrement(StreamId *id) {
    if (id_is_zero(*id)) return false;
    id->ms -= id->sequence-- == 0;
    return true;
}

static inline Slice id_text(char storage[STREAM_ID_TEXT_SIZE], StreamId id) {
    char *dash = format_uint64(storage, id.ms);
    *dash = '-';
    return (Slice){storage, (size_t)(format_uint64(dash + 1, id.sequence) - storage)};
}

/* The ID as a slice that lives until the enclosing block ends. */
#define ID_TEXT(id) id_text((char[STREAM_ID_TEXT_SIZE]){0}, (id))
