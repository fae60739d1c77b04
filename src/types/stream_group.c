#include "types/stream_group.h"

#include <stdlib.h>

#include "base/memory.h"

static const Map *groups_of(const Stream *stream) {
    static const Map none;
    return stream->groups ? stream->groups : &none;
}

StreamGroup *stream_add_group(Stream *stream, Slice name, StreamId last_id, int64_t entries_read) {
    if (stream_find_group(stream, name)) return NULL;
    if (!stream->groups) stream->groups = NEW(Map);
    StreamGroup *group = map_add(stream->groups, name, sizeof *group);
    group->last_id = last_id;
    group_set_entries_read(group, entries_read);
    group->pending = ID_TREE_OF(StreamPending);
    return group;
}

StreamConsumer *group_add_consumer(StreamGroup *group, Slice name, int64_t seen_at) {
    if (group_find_consumer(group, name)) return NULL;
    StreamConsumer *consumer = map_add(&group->consumers, name, sizeof *consumer);
    consumer->seen_at = seen_at;
    consumer->active_at = STREAM_NEVER;
    consumer->pending = ID_TREE_OF(StreamId);
    return consumer;
}

static void clean_up_consumer(void *consumer) {
    id_tree_free(&((StreamConsumer *)consumer)->pending);
}

static void clean_up_group(void *record) {
    StreamGroup *group = record;
    id_tree_free(&group->pending);
    map_free(&group->consumers, clean_up_consumer);
}

void stream_delete_group(Stream *stream, StreamGroup *group) {
    clean_up_group(group);
    map_delete(stream->groups, group);
}

void group_delete_consumer(StreamGroup *group, StreamConsumer *consumer) {
    IdCursor cursor = id_tree_walk(&consumer->pending);
    for (const StreamId *id; (id = id_cursor_next(&cursor));) {
        id_tree_remove(&group->pending, *id, NULL);
    }
    clean_up_consumer(consumer);
    map_delete(&group->consumers, consumer);
}

static int compare_names(const void *a, const void *b) {
    return slice_compare((*(MapEntry *const *)a)->name, (*(MapEntry *const *)b)->name);
}

static void *sorted_records(const Map *map) {
    void **records = mem_alloc((map_count(map) + 1) * sizeof(void *));
    TableWalk walk = map_walk(map);
    for (void **next = records; (*next = table_next(&walk));) next++;
    qsort(records, map_count(map), sizeof(void *), compare_names);
    return records;
}

const StreamGroup **stream_sorted_groups(const Stream *stream) {
    return sorted_records(groups_of(stream));
}

const StreamConsumer **group_sorted_consumers(const StreamGroup *group) {
    return sorted_records(&group->consumers);
}

/* Pending entries. */

StreamPending *group_assign(StreamGroup *group, StreamConsumer *consumer, StreamId id) {
    size_t former_count = group->pending.count;
    StreamPending *pending = id_tree_obtain(&group->pending, id);
    if (group->pending.count == former_count) {
        if (pending->consumer == consumer) return pending;
        id_tree_remove(&pending->consumer->pending, id, NULL);
    }
    pending->consumer = consumer;
    id_tree_obtain(&consumer->pending, id);
    return pending;
}

bool group_acknowledge(StreamGroup *group, StreamId id) {
    StreamPending pending;
    return id_tree_remove(&group->pending, id, &pending) &&
           id_tree_remove(&pending.consumer->pending, id, NULL);
}

size_t stream_pending_count(const Stream *stream) {
    size_t count = 0;
    TableWalk walk = map_walk(groups_of(stream));
    for (const StreamGroup *group; (group = table_next(&walk));) count += group->pending.count;
    return count;
}

bool stream_release(Stream *stream, StreamId id, StreamReferences references) {
    if (references == REFERENCES_KEPT) return true;
    TableWalk walk = map_walk(groups_of(stream));
    for (StreamGroup *group; (group = table_next(&walk));) {
        if (references == REFERENCES_DELETED) {
            group_acknowledge(group, id);
        } else if (id_less(group->last_id, id) || group_find_pending(group, id)) {
            return false;
        }
    }
    return true;
}

/* Counting what a group has read. */

static bool has_deletions_from(const Stream *stream, StreamId id) {
    return stream->length && !id_is_zero(stream->max_deleted_id) &&
           !id_less(stream->max_deleted_id, id);
}

/* How many entries were ever added up to this ID. That is known only at the stream's two ends. */
static int64_t entries_up_to(const Stream *stream, StreamId id) {
    int64_t added = (int64_t)stream->entries_added;
    if (!added) return 0;
    if (id_less(stream->last_id, id)) return STREAM_UNKNOWN;
    if (!stream->length) return added;
    if (!id_is_zero(id) && id_less(id, stream->max_deleted_id)) return STREAM_UNKNOWN;
    if (id_equal(id, stream->last_id)) return added;
    if (has_deletions_from(stream, stream->first_id) || id_less(stream->first_id, id)) {
        return STREAM_UNKNOWN;
    }
    return (int64_t)(stream->entries_added - stream->length + id_equal(id, stream->first_id));
}

/* Has nothing that the group had yet to read been deleted? As in Valkey, a trim goes unnoticed
 * until the group's next read. */
static bool count_is_current(const StreamGroup *group, const Stream *stream) {
    return group->entries_read != STREAM_UNKNOWN && !has_deletions_from(stream, group->last_id);
}

void group_advance(StreamGroup *group, const Stream *stream, StreamId id) {
    if (count_is_current(group, stream) && !id_less(group->last_id, stream->first_id)) {
        group->entries_read = (int64_t)stream_count_on((uint64_t)group->entries_read);
    } else if (stream->entries_added) {
        group->entries_read = entries_up_to(stream, id);
    }
    group->last_id = id;
}

bool group_lag(const StreamGroup *group, const Stream *stream, int64_t *lag) {
    bool counted = stream->entries_added && count_is_current(group, stream);
    int64_t read = counted ? group->entries_read : entries_up_to(stream, group->last_id);
    *lag = (int64_t)(stream->entries_added - (uint64_t)read);
    return read != STREAM_UNKNOWN;
}

/* As part of the type. */

void stream_free_groups(Stream *stream) {
    if (!stream->groups) return;
    map_free(stream->groups, clean_up_group);
    mem_free(stream->groups);
}

static void copy_group(Stream *stream, const StreamGroup *group) {
    StreamGroup *copy =
        stream_add_group(stream, group->entry.name, group->last_id, group->entries_read);
    TableWalk walk = map_walk(&group->consumers);
    for (const StreamConsumer *consumer; (consumer = table_next(&walk));) {
        group_add_consumer(copy, consumer->entry.name, consumer->seen_at)->active_at =
            consumer->active_at;
    }
    IdCursor cursor = id_tree_walk(&group->pending);
    for (const StreamPending *pending; (pending = id_cursor_next(&cursor));) {
        StreamConsumer *owner = group_edit_consumer(copy, pending->consumer->entry.name);
        *group_assign(copy, owner, pending->id) =
            (StreamPending){pending->id, owner, pending->delivered_at, pending->deliveries};
    }
}

void stream_copy_groups(Stream *copy, const Stream *stream) {
    TableWalk walk = map_walk(groups_of(stream));
    for (const StreamGroup *group; (group = table_next(&walk));) copy_group(copy, group);
}

static size_t consumers_bytes(const StreamGroup *group, size_t samples) {
    size_t count = map_count(&group->consumers), bytes = 0;
    size_t sampled = samples ? MIN(samples, count) : count;
    TableWalk consumers = map_walk(&group->consumers);
    for (size_t i = 0; i < sampled; i++) {
        const StreamConsumer *consumer = table_next(&consumers);
        bytes += mem_size(consumer) + id_tree_bytes(&consumer->pending);
    }
    return sampled < count ? bytes / sampled * count : bytes;
}

size_t stream_groups_bytes(const Stream *stream, size_t samples) {
    size_t bytes = mem_size(stream->groups) + table_bytes(&groups_of(stream)->table);
    TableWalk groups = map_walk(groups_of(stream));
    for (const StreamGroup *group; (group = table_next(&groups));) {
        bytes +=
            mem_size(group) + table_bytes(&group->consumers.table) + id_tree_bytes(&group->pending);
        bytes += consumers_bytes(group, samples);
    }
    return bytes;
}

size_t stream_groups_blocks(const Stream *stream) {
    size_t blocks = 0;
    TableWalk walk = map_walk(groups_of(stream));
    for (const StreamGroup *group; (group = table_next(&walk));) {
        blocks += 1 + map_count(&group->consumers) + 2 * (size_t)group->pending.nodes;
    }
    return blocks;
}
