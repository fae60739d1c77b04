/* Streams: entries in the order of their IDs, in packed blocks under an ordered index. The block
 * that takes new entries stands outside the index, so a short stream needs none and an append
 * touches only the stream and that block. Consumer groups are in types/stream_group.h.
 *
 * To rebuild a stream, append its entries, then set the three counters, then add its groups. */
#pragma once

#include "types/object.h"
#include "types/stream_group.h"

/* An empty stream. Its body never moves. */
Object *stream_new(Slice key, int64_t deadline);

static inline const Stream *stream_of(const Object *object) {
    return object_body(object);
}

static inline Stream *stream_edit(ObjectRef *ref) {
    return object_body(ref->object);
}

/* `strings` are fields and values in turn. */
bool stream_entry_fits(const Slice *strings, size_t pairs);

/* The entry must fit, and its ID be above `last_id`. */
void stream_append(Stream *stream, StreamId id, const Slice *strings, size_t pairs);

/* Starts loading the memory that an append will touch. */
void stream_prefetch_tail(const Stream *stream);

bool stream_find(const Stream *stream, StreamId id, StreamEntry *entry);

/* Returns false if there is no such entry. */
bool stream_delete(Stream *stream, StreamId id);

static inline size_t stream_block_count(const Stream *stream) {
    return stream->blocks.count + (stream->tail.bytes != NULL);
}

/* A walk over a range of entries. The entries must not change meanwhile. */
typedef struct StreamWalk {
    const Stream *stream;
    const StreamBlock *block; /* NULL at the end */
    IdCursor further_blocks;
    uint32_t offset;
    bool backwards;
    StreamId bound;
} StreamWalk;

/* Both ends are included. */
StreamWalk stream_walk(const Stream *stream, StreamId lowest, StreamId highest);
StreamWalk stream_walk_backwards(const Stream *stream, StreamId lowest, StreamId highest);
bool stream_next(StreamWalk *walk, StreamEntry *entry);

/* These return false for an empty stream. */
bool stream_first(const Stream *stream, StreamEntry *entry);
bool stream_last(const Stream *stream, StreamEntry *entry);

typedef struct StreamTrim {
    bool by_id;       /* it removes what is below `min_id`, not what exceeds `max_length` */
    bool approximate; /* it removes only whole blocks, unless it must look at references */
    StreamReferences references;
    size_t max_length;
    StreamId min_id;
    size_t limit; /* it stops at the block that would take it past so many; zero for none */
} StreamTrim;

typedef struct StreamTrimmed {
    size_t count;
    StreamId highest; /* no entry above this was removed */
} StreamTrimmed;

/* Removes the oldest entries. */
StreamTrimmed stream_trim(Stream *stream, const StreamTrim *trim);
