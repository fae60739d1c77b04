#include "types/stream.h"

#include "base/check.h"
#include "base/memory.h"
#include "config/data.h"

enum { STREAM_BODY }; /* the only layout */

/* A new block starts as large as the one before it ended, up to this size. */
enum { MOST_BYTES_EXPECTED = 4096 };

Object *stream_new(Slice key, int64_t deadline) {
    Stream *stream = mem_alloc(sizeof *stream);
    *stream = (Stream){.blocks = ID_TREE_OF(StreamBlock)};
    ObjectRef ref = {.object = object_new(key, TYPE_STREAM, STREAM_BODY, sizeof(void *), deadline)};
    object_set_body(&ref, STREAM_BODY, stream);
    return ref.object;
}

/* Appending. */

/* With a byte for each string, so that empty ones count too. */
static size_t entry_bytes(const Slice *strings, size_t pairs) {
    size_t bytes = 2 * pairs;
    for (size_t i = 0; i < 2 * pairs; i++) bytes += strings[i].length;
    return bytes;
}

bool stream_entry_fits(const Slice *strings, size_t pairs) {
    return entry_bytes(strings, pairs) <= STREAM_MOST_BYTES;
}

static bool block_takes(const StreamBlock *block, StreamId id, size_t bytes) {
    size_t most_entries = (size_t)data_settings.stream_block_entries;
    size_t most_bytes = (size_t)data_settings.stream_block_bytes;
    if (!most_bytes || most_bytes > STREAM_MOST_BYTES) most_bytes = STREAM_MOST_BYTES;
    /* The last ID can be set back below that of a deleted entry, but a block must stay in order. */
    return block->size + bytes < most_bytes && (!most_entries || block->written < most_entries) &&
           id_less(block->last, id);
}

static void index_block(Stream *stream, const StreamBlock *block) {
    *(StreamBlock *)id_tree_obtain(&stream->blocks, block->base) = *block;
}

void stream_append(Stream *stream, StreamId id, const Slice *strings, size_t pairs) {
    ASSERT(id_less(stream->last_id, id) || !stream->length);
    StreamBlock *tail = &stream->tail;
    size_t expected_size = 0;
    if (tail->bytes && UNLIKELY(!block_takes(tail, id, entry_bytes(strings, pairs)))) {
        expected_size = MIN(tail->size, MOST_BYTES_EXPECTED);
        block_shrink(tail);
        index_block(stream, tail);
        *tail = (StreamBlock){0};
    }
    block_append(tail, id, strings, pairs, expected_size);
    if (stream->length++ == 0) stream->first_id = id;
    stream->last_id = id;
    stream->entries_added = stream_count_on(stream->entries_added);
}

void stream_prefetch_tail(const Stream *stream) {
    PREFETCH_TO_WRITE(&stream->entries_added);
    const StreamBlock *tail = &stream->tail;
    if (!tail->bytes) return;
    PREFETCH(tail->bytes);
    size_t reach = MIN(tail->capacity, tail->size + (size_t)3 * CACHE_LINE);
    for (size_t at = tail->size; at < reach; at += CACHE_LINE) {
        PREFETCH_TO_WRITE(tail->bytes + at);
    }
}

/* Walking. */

static StreamBlock *tail_of(const Stream *stream) {
    return stream->tail.bytes ? (StreamBlock *)&stream->tail : NULL;
}

static bool tail_covers(const Stream *stream, StreamId id) {
    return stream->tail.bytes && !id_less(id, stream->tail.base);
}

/* The only block that can hold the ID, or NULL. Unless that is the tail, the cursor is put at it.
 */
static StreamBlock *block_for(const Stream *stream, StreamId id, IdCursor *cursor) {
    if (tail_covers(stream, id)) return tail_of(stream);
    *cursor = id_tree_up_to(&stream->blocks, id);
    return id_cursor_record(cursor);
}

static void enter_further_block(StreamWalk *walk) {
    const StreamBlock *tail = tail_of(walk->stream);
    if (walk->backwards) {
        if (walk->block == tail) {
            walk->further_blocks = id_tree_up_to(&walk->stream->blocks, STREAM_ID_MAX);
        }
        walk->block = id_cursor_previous(&walk->further_blocks);
        if (walk->block) walk->offset = walk->block->size;
    } else {
        const StreamBlock *next = id_cursor_next(&walk->further_blocks);
        walk->block = next || walk->block == tail ? next : tail;
        if (walk->block) walk->offset = walk->block->start;
    }
}

StreamWalk stream_walk(const Stream *stream, StreamId lowest, StreamId highest) {
    StreamWalk walk = {.stream = stream, .bound = highest};
    walk.block = block_for(stream, lowest, &walk.further_blocks);
    if (walk.block) {
        id_cursor_next(&walk.further_blocks);
        walk.offset = block_seek(walk.block, lowest);
    } else {
        walk.further_blocks = id_tree_walk(&stream->blocks);
        enter_further_block(&walk);
    }
    return walk;
}

StreamWalk stream_walk_backwards(const Stream *stream, StreamId lowest, StreamId highest) {
    StreamWalk walk = {.stream = stream, .backwards = true, .bound = lowest};
    walk.block = block_for(stream, highest, &walk.further_blocks);
    if (walk.block) {
        id_cursor_previous(&walk.further_blocks);
        walk.offset = id_increment(&highest) ? block_seek(walk.block, highest) : walk.block->size;
    }
    return walk;
}

bool stream_next(StreamWalk *walk, StreamEntry *entry) {
    for (; walk->block; enter_further_block(walk)) {
        if (walk->backwards) {
            if (block_previous(walk->block, &walk->offset, entry))
                return !id_less(entry->id, walk->bound);
        } else if (block_next(walk->block, &walk->offset, entry)) {
            return !id_less(walk->bound, entry->id);
        }
    }
    return false;
}

bool stream_first(const Stream *stream, StreamEntry *entry) {
    StreamWalk walk = stream_walk(stream, STREAM_ID_ZERO, STREAM_ID_MAX);
    return stream_next(&walk, entry);
}

bool stream_last(const Stream *stream, StreamEntry *entry) {
    StreamWalk walk = stream_walk_backwards(stream, STREAM_ID_ZERO, STREAM_ID_MAX);
    return stream_next(&walk, entry);
}

/* Returns the entry's block, or NULL, and where in it the entry ends. */
static StreamBlock *locate(const Stream *stream, StreamId id, StreamEntry *entry, uint32_t *end) {
    IdCursor cursor;
    StreamBlock *block = block_for(stream, id, &cursor);
    if (!block) return NULL;
    *end = block_seek(block, id);
    return block_next(block, end, entry) && id_equal(entry->id, id) ? block : NULL;
}

bool stream_find(const Stream *stream, StreamId id, StreamEntry *entry) {
    uint32_t end;
    return locate(stream, id, entry, &end);
}

/* Deleting. */

static void drop_block(Stream *stream, StreamBlock *block) {
    stream->length -= block->live;
    mem_free(block->bytes);
    if (block == &stream->tail) {
        *block = (StreamBlock){0};
    } else {
        id_tree_remove(&stream->blocks, block->base, NULL);
    }
}

static void refresh_first_id(Stream *stream) {
    StreamEntry first;
    stream->first_id = stream_first(stream, &first) ? first.id : STREAM_ID_ZERO;
}

bool stream_delete(Stream *stream, StreamId id) {
    StreamEntry entry;
    uint32_t end;
    StreamBlock *block = locate(stream, id, &entry, &end);
    if (!block) return false;
    block_delete_before(block, end);
    stream->length--;
    if (!block->live) drop_block(stream, block);
    if (id_equal(id, stream->first_id)) refresh_first_id(stream);
    if (id_less(stream->max_deleted_id, id)) stream->max_deleted_id = id;
    return true;
}

/* Is an entry with this ID, if it is the oldest left, beyond the threshold? */
static bool is_surplus(const Stream *stream, const StreamTrim *trim, StreamId id) {
    return trim->by_id ? id_less(id, trim->min_id) : stream->length > trim->max_length;
}

static void trim_entries(Stream *stream, StreamBlock *block, const StreamTrim *trim,
                         StreamTrimmed *trimmed) {
    StreamEntry entry;
    uint32_t offset = block->start;
    while (block_next(block, &offset, &entry) && is_surplus(stream, trim, entry.id)) {
        if (!stream_release(stream, entry.id, trim->references)) continue;
        block_delete_before(block, offset);
        stream->length--;
        *trimmed = (StreamTrimmed){trimmed->count + 1, entry.id};
    }
}

/* The first block whose base is not below the ID, or NULL. */
static StreamBlock *block_from(const Stream *stream, StreamId id) {
    IdCursor cursor = id_tree_from(&stream->blocks, id);
    if (cursor.leaf) return id_cursor_record(&cursor);
    return id_less(stream->tail.base, id) ? NULL : tail_of(stream);
}

StreamTrimmed stream_trim(Stream *stream, const StreamTrim *trim) {
    StreamTrimmed trimmed = {0};
    StreamId from = STREAM_ID_ZERO;
    while (is_surplus(stream, trim, from)) {
        StreamBlock *block = block_from(stream, from);
        if (!block || (trim->limit && trimmed.count + block->live > trim->limit)) break;
        bool whole = trim->by_id ? id_less(block->last, trim->min_id)
                                 : stream->length - block->live >= trim->max_length;
        bool by_block = trim->references == REFERENCES_KEPT;
        if (by_block && !whole && trim->approximate) break;
        from = block->base;
        if (by_block && whole) {
            trimmed = (StreamTrimmed){trimmed.count + block->live, block->last};
            drop_block(stream, block);
            continue;
        }
        trim_entries(stream, block, trim, &trimmed);
        if (!block->live) {
            drop_block(stream, block);
        } else if (!whole || !id_increment(&from)) {
            break;
        }
    }
    if (trimmed.count) refresh_first_id(stream);
    return trimmed;
}

/* As a type. */

static const char *encoding(const Object *object) {
    return "stream";
}

static void free_body(Object *object) {
    Stream *stream = object_body(object);
    IdCursor cursor = id_tree_walk(&stream->blocks);
    for (StreamBlock *block; (block = id_cursor_next(&cursor));) mem_free(block->bytes);
    id_tree_free(&stream->blocks);
    mem_free(stream->tail.bytes);
    stream_free_groups(stream);
    mem_free(stream);
}

static void *copy_body(const Object *object) {
    const Stream *stream = stream_of(object);
    Stream *copy = mem_alloc(sizeof *copy);
    *copy = *stream;
    copy->blocks = ID_TREE_OF(StreamBlock);
    copy->groups = NULL;
    IdCursor cursor = id_tree_walk(&stream->blocks);
    for (const StreamBlock *original; (original = id_cursor_next(&cursor));) {
        StreamBlock block = *original;
        block_unshare(&block);
        index_block(copy, &block);
    }
    if (copy->tail.bytes) block_unshare(&copy->tail);
    stream_copy_groups(copy, stream);
    return copy;
}

static size_t body_bytes(const Object *object, size_t samples) {
    const Stream *stream = stream_of(object);
    size_t count = stream->blocks.count;
    size_t sampled = samples ? MIN(samples, count) : count;
    size_t bytes = 0;
    IdCursor cursor = id_tree_walk(&stream->blocks);
    for (size_t i = 0; i < sampled; i++)
        bytes += ((StreamBlock *)id_cursor_next(&cursor))->capacity;
    if (sampled < count) bytes = bytes / sampled * count;
    return bytes + mem_size(stream) + stream->tail.capacity + id_tree_bytes(&stream->blocks) +
           stream_groups_bytes(stream, samples);
}

static size_t body_blocks(const Object *object) {
    const Stream *stream = stream_of(object);
    return stream_block_count(stream) + stream_groups_blocks(stream);
}

const TypeMethods stream_methods = {
    .layouts_with_body = 1 << STREAM_BODY,
    .encoding = encoding,
    .free_body = free_body,
    .copy_body = copy_body,
    .body_bytes = body_bytes,
    .body_blocks = body_blocks,
};
