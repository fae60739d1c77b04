#include "types/digest.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "types/hash.h"
#include "types/list.h"
#include "types/set.h"
#include "types/stream.h"
#include "types/string.h"
#include "types/zset.h"

/* How closely to look. */
typedef struct Reach {
    size_t elements; /* from each end of a collection */
    size_t bytes;    /* from each end of a string */
    bool times;
} Reach;

static const Reach in_full = {SIZE_MAX / 2, SIZE_MAX / 2};
static const Reach bounded = {.elements = 8, .bytes = 256, .times = true};

Digest digest_extend(Digest digest, Slice bytes) {
    XXH128_hash_t next = XXH3_128bits_withSeed(bytes.data, bytes.length, (uint64_t)digest);
    return ((Digest)next.high64 << 64 | next.low64) + (digest >> 64);
}

static Digest with_number(Digest digest, uint64_t number) {
    return digest_extend(digest, (Slice){(const char *)&number, sizeof number});
}

static Digest with_bytes(Digest digest, Slice bytes, const Reach *reach) {
    if (bytes.length <= 2 * reach->bytes) return digest_extend(digest, bytes);
    digest = digest_extend(with_number(digest, bytes.length), slice_head(bytes, reach->bytes));
    return digest_extend(digest, slice_from(bytes, bytes.length - reach->bytes));
}

static Digest with_time(Digest digest, int64_t time, const Reach *reach) {
    return reach->times ? with_number(digest, (uint64_t)time) : digest;
}

static Digest with_deadline(Digest digest, int64_t deadline, const Reach *reach) {
    return deadline == NO_DEADLINE ? digest : with_time(with_number(digest, 1), deadline, reach);
}

static Digest with_id(Digest digest, StreamId id) {
    return with_number(with_number(digest, id.ms), id.sequence);
}

/* How many elements of a sequence to take from its start, or from its end. */
static size_t share(size_t length, bool from_end, const Reach *reach) {
    size_t head = MIN(length, reach->elements);
    return from_end ? MIN(length - head, reach->elements) : head;
}

static Digest of_string(const Object *string, const Reach *reach) {
    return with_bytes(0, string_value(string), reach);
}

static Digest of_list(const Object *list, const Reach *reach) {
    Digest digest = with_number(0, list_length(list));
    for (ListEnd end = LIST_HEAD; end <= LIST_TAIL; end++) {
        size_t count = share(list_length(list), end == LIST_TAIL, reach);
        if (!count) break;
        ListWalk walk = list_walk(list, 0, end);
        while (count--) digest = with_bytes(digest, list_step(&walk), reach);
    }
    return digest;
}

static Digest of_zset(const Object *zset, const Reach *reach) {
    size_t length = zset_length(zset);
    Digest digest = with_number(0, length);
    for (int from_end = 0; from_end <= 1; from_end++) {
        size_t count = share(length, from_end, reach);
        ZsetWalk walk = zset_walk_span(zset, from_end ? length - count : 0, count, false);
        for (ZsetEntry entry; zset_next(&walk, &entry);) {
            double score = entry.score == 0 ? 0 : entry.score; /* only one layout keeps -0 */
            digest = with_bytes(digest, entry.member, reach);
            digest = digest_extend(digest, (Slice){(const char *)&score, sizeof score});
        }
    }
    return digest;
}

/* Which members come first depends on the layout, so it takes all of them or none. */
static Digest of_set(const Object *set, const Reach *reach) {
    Digest digest = with_number(0, set_size(set));
    if (set_size(set) > 2 * reach->elements) return digest;
    SetWalk walk = set_walk(set);
    for (Slice member; set_next(&walk, &member);) digest += with_bytes(0, member, reach);
    return digest;
}

static Digest of_hash(const Object *hash, const Reach *reach) {
    Digest digest = with_number(0, hash_length(hash));
    if (hash_length(hash) > 2 * reach->elements) return digest;
    HashWalk walk = hash_walk(hash);
    for (Field field; hash_next(&walk, &field);) {
        Digest pair = with_bytes(with_bytes(0, field.name, reach), field.value, reach);
        digest += with_deadline(pair, field.deadline, reach);
    }
    return digest;
}

/* Replicas are not told when an entry is delivered again, so its count goes with the times. */
static Digest of_group(const StreamGroup *group, const Reach *reach) {
    Digest digest = with_id(with_bytes(0, group->entry.name, reach), group->last_id);
    digest = with_number(with_time(digest, group->entries_read, reach), group->pending.count);
    IdCursor cursor = id_tree_walk(&group->pending);
    const StreamPending *pending;
    for (size_t left = reach->elements; left && (pending = id_cursor_next(&cursor)); left--) {
        digest = with_bytes(with_id(digest, pending->id), pending->consumer->entry.name, reach);
        digest = with_time(digest, pending->delivered_at, reach);
        digest = with_time(digest, (int64_t)pending->deliveries, reach);
    }
    digest = with_number(digest, map_count(&group->consumers));
    TableWalk walk = map_walk(&group->consumers);
    const StreamConsumer *consumer;
    for (size_t left = reach->elements; left && (consumer = table_next(&walk)); left--) {
        Digest named = with_bytes(0, consumer->entry.name, reach);
        digest += with_time(with_time(named, consumer->seen_at, reach), consumer->active_at, reach);
    }
    return digest;
}

static Digest with_entry(Digest digest, StreamEntry entry, const Reach *reach) {
    digest = with_number(with_id(digest, entry.id), entry.pairs);
    for (size_t left = MIN(entry.pairs, reach->elements); left; left--) {
        Slice field, value;
        stream_entry_read(&entry, &field, &value);
        digest = with_bytes(with_bytes(digest, field, reach), value, reach);
    }
    return digest;
}

/* An entry never changes, and the counters show that one was added or deleted at any place. */
static Digest of_stream(const Object *object, const Reach *reach) {
    const Stream *stream = stream_of(object);
    Digest digest = with_number(with_number(0, stream->length), stream->entries_added);
    digest = with_id(with_id(digest, stream->last_id), stream->max_deleted_id);
    StreamWalk entries = stream_walk(stream, STREAM_ID_ZERO, STREAM_ID_MAX);
    StreamEntry entry;
    for (size_t left = reach->elements; left && stream_next(&entries, &entry); left--) {
        digest = with_entry(digest, entry, reach);
    }
    digest = with_number(digest, stream_group_count(stream));
    if (!stream->groups) return digest;
    TableWalk groups = map_walk(stream->groups);
    const StreamGroup *group;
    for (size_t left = reach->elements; left && (group = table_next(&groups)); left--) {
        digest += with_number(of_group(group, reach), 0);
    }
    return digest;
}

static Digest of_value(const Object *object, const Reach *reach) {
    static Digest (*const of_type[OBJECT_TYPES])(const Object *, const Reach *) = {
        [TYPE_STRING] = of_string, [TYPE_LIST] = of_list, [TYPE_SET] = of_set,
        [TYPE_ZSET] = of_zset,     [TYPE_HASH] = of_hash, [TYPE_STREAM] = of_stream,
    };
    Digest digest = with_number(of_type[object->type](object, reach), object->type);
    return with_deadline(digest, object_deadline(object), reach);
}

Digest value_digest(const Object *object) {
    return of_value(object, &in_full);
}

Fingerprint value_fingerprint(const Object *object) {
    if (!object) return (Fingerprint){0};
    Slice payload = {object_payload(object), object->payload_length};
    return (Fingerprint){(uint64_t)of_value(object, &bounded),
                         (uint64_t)with_bytes(object->layout, payload, &bounded)};
}
