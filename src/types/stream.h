/* Streams: entries in the order of their IDs, in packed blocks under an ordered index. The block
 * that takes new entries stands outside the index, so a short stream needs none and an append
 * touches only the stream and that block. Consumer groups are in types/stream_group.h.
 *
 * To rebuild a stream, append its entries, then set the three counters, then add its groups. */
#pragma once

#include "ds/id_tree.h"
#include "ds/map.h"
#include "types/object.h"
#include "types/stream_block.h"

typedef struct Stream {
    StreamBlock tail; /* zeroed while there is none */
    size_t length;
    StreamId last_id;        /* counter: new entries need a higher ID */
    uint64_t entries_added;  /* counter: over its whole life */
    StreamId max_deleted_id; /* counter: the highest ID deleted other than by trimming */
    StreamId first_id;       /* of the first entry; zero if there is none */
    IdTree blocks;           /* of StreamBlock; every block has a live entry */
    Map *groups;             /* of StreamGroup; NULL until the first */
} Stream;

/* Commands can set the counts of entries and deliveries as high as this. They then stay there,
 * since a count that wrapped would be refused by whoever replays it. */
#define STREAM_LARGEST_COUNT ((uint64_t)INT64_MAX)

static inline uint64_t stream_count_on(uint64_t count) {
    return count + (count < STREAM_LARGEST_COUNT);
}

/* An empty stream. Its body never moves. */
Object *stream_new(Slice key, int64_t deadline);

static inline Stream *stream_of(const Object *object) {
    return object_body(object);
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

/* What deleting an entry does about the groups that still refer to it. */
typedef enum StreamReferences {
    REFERENCES_KEPT,     /* it stays in their pending lists */
    REFERENCES_DELETED,  /* it leaves those too */
    REFERENCES_RESPECTED /* it is deleted only once every group has read and acknowledged it */
} StreamReferences;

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
