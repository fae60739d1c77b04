/* Streams to and from RDB: a run of nodes, the counters, and the groups.
 *
 * A node is a base ID and a listpack. That opens with how many entries are live and deleted, the
 * count and names of the fields that entries usually have, and a zero. Each entry is then
 *
 *     flags | ms and sequence, less the base's | values, or a count and pairs | count of all that
 */
#include "base/memory.h"
#include "persist/compact.h"
#include "persist/values.h"
#include "types/stream.h"

enum { ENTRY_DELETED = 1 << 0, ENTRY_USUAL_FIELDS = 1 << 1 };
enum { RAW_ID_BYTES = 16 };

static int64_t items_in_entry(size_t pairs, bool usual) {
    enum { FLAGS_AND_ID = 3 };
    return (int64_t)(FLAGS_AND_ID + (usual ? pairs : 1 + 2 * pairs));
}

/* Writing. */

static void write_id(RdbWriter *writer, StreamId id) {
    rdb_write_length(writer, id.ms);
    rdb_write_length(writer, id.sequence);
}

static void write_raw_id(RdbWriter *writer, StreamId id) {
    rdb_write_fixed(writer, __builtin_bswap64(id.ms), sizeof id.ms);
    rdb_write_fixed(writer, __builtin_bswap64(id.sequence), sizeof id.sequence);
}

static bool have_same_fields(StreamEntry a, StreamEntry b) {
    if (a.pairs != b.pairs) return false;
    if (a.names && a.names == b.names) return true;
    for (size_t i = 0; i < a.pairs; i++) {
        Slice a_field, b_field, value;
        stream_entry_read(&a, &a_field, &value);
        stream_entry_read(&b, &b_field, &value);
        if (!slice_equal(a_field, b_field)) return false;
    }
    return true;
}

static void pack_opening(Listpack *node, StreamEntry first, size_t live) {
    listpack_add_integer(node, (int64_t)live);
    listpack_add_integer(node, 0);
    listpack_add_integer(node, (int64_t)first.pairs);
    for (size_t i = 0; i < first.pairs; i++) {
        Slice field, value;
        stream_entry_read(&first, &field, &value);
        listpack_add_text(node, field);
    }
    listpack_add_integer(node, 0);
}

static void pack_entry(Listpack *node, StreamEntry entry, StreamEntry first) {
    bool usual = have_same_fields(entry, first);
    listpack_add_integer(node, usual ? ENTRY_USUAL_FIELDS : 0);
    listpack_add_integer(node, (int64_t)(entry.id.ms - first.id.ms));
    listpack_add_integer(node, (int64_t)(entry.id.sequence - first.id.sequence));
    if (!usual) listpack_add_integer(node, (int64_t)entry.pairs);
    for (size_t i = 0; i < entry.pairs; i++) {
        Slice field, value;
        stream_entry_read(&entry, &field, &value);
        if (!usual) listpack_add_text(node, field);
        listpack_add_text(node, value);
    }
    listpack_add_integer(node, items_in_entry(entry.pairs, usual));
}

static void write_node(RdbWriter *writer, const StreamBlock *block, Listpack *node) {
    uint32_t offset = block->start;
    StreamEntry first;
    block_next(block, &offset, &first);
    pack_opening(node, first, block->live);
    StreamEntry entry = first;
    do {
        pack_entry(node, entry, first);
    } while (block_next(block, &offset, &entry));
    rdb_write_length(writer, RAW_ID_BYTES);
    write_raw_id(writer, first.id);
    rdb_write_string(writer, listpack_finish(node));
}

static void write_consumer(RdbWriter *writer, const StreamConsumer *consumer) {
    rdb_write_string(writer, consumer->entry.name);
    rdb_write_time(writer, consumer->seen_at);
    rdb_write_time(writer, consumer->active_at);
    rdb_write_length(writer, consumer->pending.count);
    IdCursor cursor = id_tree_walk(&consumer->pending);
    for (const StreamId *id; (id = id_cursor_next(&cursor));) write_raw_id(writer, *id);
}

static void write_group(RdbWriter *writer, const StreamGroup *group) {
    rdb_write_string(writer, group->entry.name);
    write_id(writer, group->last_id);
    rdb_write_length(writer, (uint64_t)group->entries_read);
    rdb_write_length(writer, group->pending.count);
    IdCursor cursor = id_tree_walk(&group->pending);
    for (const StreamPending *pending; (pending = id_cursor_next(&cursor));) {
        write_raw_id(writer, pending->id);
        rdb_write_time(writer, pending->delivered_at);
        rdb_write_length(writer, pending->deliveries);
    }
    rdb_write_length(writer, map_count(&group->consumers));
    const StreamConsumer **consumers = group_sorted_consumers(group);
    for (size_t i = 0; consumers[i]; i++) write_consumer(writer, consumers[i]);
    mem_free(consumers);
}

void rdb_write_stream(RdbWriter *writer, const Object *object) {
    const Stream *stream = stream_of(object);
    Listpack node = {0};
    rdb_write_length(writer, stream_block_count(stream));
    IdCursor cursor = id_tree_walk(&stream->blocks);
    for (const StreamBlock *block; (block = id_cursor_next(&cursor));) {
        write_node(writer, block, &node);
    }
    if (stream->tail.bytes) write_node(writer, &stream->tail, &node);
    buffer_free(&node.bytes);

    rdb_write_length(writer, stream->length);
    write_id(writer, stream->last_id);
    write_id(writer, stream->first_id);
    write_id(writer, stream->max_deleted_id);
    rdb_write_length(writer, stream->entries_added);

    rdb_write_length(writer, stream_group_count(stream));
    const StreamGroup **groups = stream_sorted_groups(stream);
    for (size_t i = 0; groups[i]; i++) write_group(writer, groups[i]);
    mem_free(groups);
}

/* Reading. */

typedef struct StreamReading {
    RdbReader *reader;
    RdbType type;
    Stream *stream;
    Compact node;
    char *digits; /* where the text of the node's next integer goes */
    SliceList usual_fields, strings;
} StreamReading;

static StreamId read_id(RdbReader *reader) {
    uint64_t ms = rdb_read_length(reader);
    return (StreamId){ms, rdb_read_length(reader)};
}

static StreamId id_of_raw(RdbReader *reader, Slice raw) {
    if (raw.length != RAW_ID_BYTES) {
        rdb_fail(reader, "a stream ID is damaged");
        return STREAM_ID_ZERO;
    }
    return (StreamId){__builtin_bswap64(load64(raw.data)),
                      __builtin_bswap64(load64(raw.data + sizeof(uint64_t)))};
}

static StreamId read_raw_id(RdbReader *reader) {
    return id_of_raw(reader, rdb_read_bytes(reader, RAW_ID_BYTES));
}

/* It lasts as long as the node. */
static Slice unpack_text(StreamReading *reading) {
    CompactItem item;
    Slice text = compact_expect_text(&reading->node, &item);
    if (item.text.data) return text;
    Slice copy = {reading->digits, text.length};
    reading->digits = slice_copy(reading->digits, text);
    return copy;
}

static uint64_t unpack_number(StreamReading *reading) {
    return (uint64_t)compact_expect_integer(&reading->node);
}

static void unpack_entry(StreamReading *reading, StreamId base) {
    RdbReader *reader = reading->reader;
    SliceList *strings = &reading->strings;
    uint64_t flags = unpack_number(reading);
    StreamId id = {base.ms + unpack_number(reading)};
    id.sequence = base.sequence + unpack_number(reading);
    bool usual = flags & ENTRY_USUAL_FIELDS;
    size_t pairs = usual ? reading->usual_fields.count : unpack_number(reading);
    strings->count = 0;
    for (size_t i = 0; i < pairs && !reader->failed; i++) {
        slice_list_append(strings, usual ? reading->usual_fields.items[i] : unpack_text(reading));
        slice_list_append(strings, unpack_text(reading));
    }
    if (compact_expect_integer(&reading->node) != items_in_entry(pairs, usual) || !pairs) {
        rdb_fail(reader, "a stream entry is damaged");
    }
    if (reader->failed || (flags & ENTRY_DELETED)) return;
    if (!id_less(reading->stream->last_id, id)) {
        rdb_fail(reader, "a stream's entries are out of order");
    } else if (!stream_entry_fits(strings->items, pairs)) {
        rdb_refuse(reader, "a stream entry of more than 1 GiB");
    } else if (reader->census) {
        reading->stream->last_id = id;
        reading->stream->length++;
    } else {
        stream_append(reading->stream, id, strings->items, pairs);
    }
}

static void read_node(StreamReading *reading) {
    RdbReader *reader = reading->reader;
    StreamId base = id_of_raw(reader, rdb_read_string(reader));
    Compact *node = &reading->node;
    *node = compact_read(reader, COMPACT_LISTPACK);
    /* No integer has more digits than twice its bytes in a listpack. */
    reader->held.length = 0;
    reading->digits =
        buffer_reserve(&reader->held, 2 * (size_t)(node->end - node->at) + INTEGER_TEXT_SIZE);

    uint64_t live = unpack_number(reading);
    uint64_t entries = live + unpack_number(reading);
    reading->usual_fields.count = 0;
    for (uint64_t fields = unpack_number(reading); fields && !reader->failed; fields--) {
        slice_list_append(&reading->usual_fields, unpack_text(reading));
    }
    bool opened = unpack_number(reading) == 0;
    size_t former_length = reading->stream->length;
    for (; entries && !reader->failed; entries--) unpack_entry(reading, base);
    if (!opened || compact_next(node, &(CompactItem){0}) ||
        reading->stream->length - former_length != live) {
        rdb_fail(reader, "a stream node is damaged");
    }
}

/* Its writer may have let it wrap, which is no reason to refuse the entries. */
static uint64_t read_counter(RdbReader *reader) {
    uint64_t count = rdb_read_length(reader);
    return MIN(count, STREAM_LARGEST_COUNT);
}

static void read_counters(StreamReading *reading) {
    RdbReader *reader = reading->reader;
    Stream *stream = reading->stream;
    uint64_t length = rdb_read_length(reader);
    StreamId last_id = read_id(reader);
    if (reading->type >= RDB_STREAM_COUNTED) {
        read_id(reader); /* the first, which the entries have told already */
        stream->max_deleted_id = read_id(reader);
        uint64_t added = read_counter(reader);
        stream->entries_added = MAX(added, stream->length);
    }
    if (length != stream->length || id_less(last_id, stream->last_id)) {
        rdb_fail(reader, "a stream's counters contradict its entries");
    }
    stream->last_id = last_id;
}

/* They have no owners until the consumers have been read. */
static void read_pending(RdbReader *reader, StreamGroup *group) {
    for (uint64_t count = rdb_read_count(reader); count && !reader->failed; count--) {
        StreamPending pending = {read_raw_id(reader)};
        pending.delivered_at = rdb_read_time(reader);
        pending.deliveries = read_counter(reader);
        if (group_find_pending(group, pending.id)) rdb_fail(reader, "an entry is pending twice");
        *(StreamPending *)id_tree_obtain(&group->pending, pending.id) = pending;
    }
}

/* Returns how many pending entries it owns. */
static size_t read_consumer(StreamReading *reading, StreamGroup *group) {
    RdbReader *reader = reading->reader;
    StreamConsumer *consumer = group_add_consumer(group, rdb_read_element(reader), 0);
    if (!consumer) return rdb_fail(reader, "a consumer has come twice");
    consumer->seen_at = rdb_read_time(reader);
    consumer->active_at = reading->type >= RDB_STREAM ? rdb_read_time(reader) : consumer->seen_at;
    for (uint64_t count = rdb_read_count(reader); count && !reader->failed; count--) {
        StreamPending *pending = group_edit_pending(group, read_raw_id(reader));
        if (!pending || pending->consumer) {
            return rdb_fail(reader, "a consumer's pending entries contradict its group's");
        }
        pending->consumer = consumer;
        id_tree_obtain(&consumer->pending, pending->id);
    }
    return consumer->pending.count;
}

static void read_group(StreamReading *reading) {
    RdbReader *reader = reading->reader;
    Slice name = rdb_read_kept(reader, &reader->held);
    StreamId last_id = read_id(reader);
    int64_t entries_read =
        reading->type >= RDB_STREAM_COUNTED ? (int64_t)rdb_read_length(reader) : STREAM_UNKNOWN;
    StreamGroup *group = stream_add_group(reading->stream, name, last_id, entries_read);
    if (!group) {
        rdb_fail(reader, "a consumer group has come twice");
        return;
    }
    int64_t lag;
    if (reading->type < RDB_STREAM_COUNTED && !reader->census &&
        group_lag(group, reading->stream, &lag)) {
        group->entries_read = (int64_t)reading->stream->entries_added - lag;
    }
    read_pending(reader, group);
    size_t owned = 0;
    for (uint64_t count = rdb_read_count(reader); count && !reader->failed; count--) {
        owned += read_consumer(reading, group);
    }
    if (reading->type == RDB_REDIS_STREAM_NACKS && rdb_read_count(reader)) {
        rdb_refuse(reader, "pending entries that no consumer owns (XNACK)");
    }
    if (owned != group->pending.count) rdb_fail(reader, "a pending entry has no consumer");
}

/* Around the records are their limits and two statistics, which mean nothing without them. */
static void read_producers(RdbReader *reader) {
    rdb_read_length(reader);
    rdb_read_length(reader);
    if (rdb_read_count(reader)) rdb_refuse(reader, "a stream's producer records (XADD IDMP)");
    rdb_read_length(reader);
    rdb_read_length(reader);
}

Object *rdb_read_stream(RdbReader *reader, RdbType type, Slice key, int64_t deadline) {
    Object *object = stream_new(key, deadline);
    StreamReading reading = {reader, type, stream_edit(&(ObjectRef){object})};
    for (uint64_t nodes = rdb_read_count(reader); nodes && !reader->failed; nodes--) {
        read_node(&reading);
    }
    slice_list_free(&reading.usual_fields);
    slice_list_free(&reading.strings);
    read_counters(&reading);
    for (uint64_t groups = rdb_read_count(reader); groups && !reader->failed; groups--) {
        read_group(&reading);
    }
    if (type >= RDB_REDIS_STREAM_PRODUCERS) read_producers(reader);
    if (!reader->failed) return object;
    object_free(object);
    return NULL;
}
