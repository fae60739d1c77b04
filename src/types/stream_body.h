/* What a stream consists of: the data that its entries (types/stream.h) and its consumer groups
 * (types/stream_group.h) both work on. */
#pragma once

#include "ds/id_tree.h"
#include "ds/map.h"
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

/* What deleting an entry does about the groups that still refer to it. */
typedef enum StreamReferences {
    REFERENCES_KEPT,     /* it stays in their pending lists */
    REFERENCES_DELETED,  /* it leaves those too */
    REFERENCES_RESPECTED /* it is deleted only once every group has read and acknowledged it */
} StreamReferences;
