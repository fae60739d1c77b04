/* A stream's consumer groups. A group remembers how far it has read, and which consumer holds each
 * entry that is delivered but not yet acknowledged. Groups and consumers never move. */
#pragma once

#include "types/stream_body.h"

/* For a count that deletions have made unknowable, and for a time that has not come yet. */
enum { STREAM_UNKNOWN = -1, STREAM_NEVER = -1 };

typedef struct StreamConsumer {
    MapEntry entry;    /* its name */
    int64_t seen_at;   /* when it last tried to read or claim, in Unix milliseconds */
    int64_t active_at; /* when it last succeeded, or STREAM_NEVER */
    IdTree pending;    /* of StreamId: its share of the group's */
} StreamConsumer;

/* Its entry may have been deleted from the stream. */
typedef struct StreamPending {
    StreamId id;
    StreamConsumer *consumer;
    int64_t delivered_at;
    uint64_t deliveries;
} StreamPending;

typedef struct StreamGroup {
    MapEntry entry;       /* its name */
    StreamId last_id;     /* delivered */
    int64_t entries_read; /* how many were ever added up to that ID, or STREAM_UNKNOWN */
    IdTree pending;       /* of StreamPending */
    Map consumers;        /* of StreamConsumer */
} StreamGroup;

static inline size_t stream_group_count(const Stream *stream) {
    return stream->groups ? map_count(stream->groups) : 0;
}

static inline const StreamGroup *stream_find_group(const Stream *stream, Slice name) {
    return stream->groups ? map_find(stream->groups, name) : NULL;
}

static inline const StreamConsumer *group_find_consumer(const StreamGroup *group, Slice name) {
    return map_find(&group->consumers, name);
}

/* A part is writable only by way of what holds it. The group is one of the stream's, or NULL. */
static inline StreamGroup *stream_edit_group(Stream *stream, const StreamGroup *group) {
    return (StreamGroup *)group;
}

static inline StreamConsumer *group_edit_consumer(StreamGroup *group, Slice name) {
    return map_find(&group->consumers, name);
}

/* These return NULL if the name is taken. */
StreamGroup *stream_add_group(Stream *stream, Slice name, StreamId last_id, int64_t entries_read);

/* Files and primaries may give a count that has wrapped, which is as good as unknown. */
static inline void group_set_entries_read(StreamGroup *group, int64_t entries_read) {
    group->entries_read = MAX(entries_read, STREAM_UNKNOWN);
}
StreamConsumer *group_add_consumer(StreamGroup *group, Slice name, int64_t seen_at);

void stream_delete_group(Stream *stream, StreamGroup *group);

/* Its pending entries go with it. */
void group_delete_consumer(StreamGroup *group, StreamConsumer *consumer);

/* Arrays in the order of the names, ending with NULL. The caller frees them. */
const StreamGroup **stream_sorted_groups(const Stream *stream);
const StreamConsumer **group_sorted_consumers(const StreamGroup *group);

/* A pending record is valid until the group gains or loses one. */
static inline const StreamPending *group_find_pending(const StreamGroup *group, StreamId id) {
    return id_tree_find(&group->pending, id);
}

static inline StreamPending *group_edit_pending(StreamGroup *group, StreamId id) {
    return id_tree_find(&group->pending, id);
}

/* Makes the ID pending with this consumer, taking it from any other. The caller sets the time and
 * count of its deliveries. */
StreamPending *group_assign(StreamGroup *group, StreamConsumer *consumer, StreamId id);

/* Returns false if the ID was not pending. */
bool group_acknowledge(StreamGroup *group, StreamId id);

/* Over all groups. */
size_t stream_pending_count(const Stream *stream);

/* Moves the group on to the stream's next entry, which has this ID. */
void group_advance(StreamGroup *group, const Stream *stream, StreamId id);

/* How many entries the group has yet to read. Returns false if that can't be known. */
bool group_lag(const StreamGroup *group, const Stream *stream, int64_t *lag);

/* Deals with the groups' references to an entry, and returns whether it may now be deleted. */
bool stream_release(Stream *stream, StreamId id, StreamReferences references);

/* The groups' part in the type's methods. */
void stream_free_groups(Stream *stream);
void stream_copy_groups(Stream *copy, const Stream *stream);
size_t stream_groups_bytes(const Stream *stream, size_t samples);
size_t stream_groups_blocks(const Stream *stream);
