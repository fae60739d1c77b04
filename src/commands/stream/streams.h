/* What the stream commands share: IDs as arguments, entries as replies, finding groups and
 * consumers, and the records by which deliveries replicate. */
#pragma once

#include "commands/common/arguments.h"
#include "types/stream.h"

#define ERROR_STREAM_ID "ERR Invalid stream ID specified as stream command argument"

/* "ms-sequence", or "ms" for a sequence of zero. Replies nothing. */
bool parse_id(Slice text, StreamId *id);

/* These reply with an error and return false when the argument is bad. */
bool arg_id(Call *call, Slice text, StreamId *id);
bool arg_all_ids(Call *call, const Slice *texts, size_t count);

/* Also "-" and "+" for the lowest and highest IDs. */
bool arg_id_or_extreme(Call *call, Slice text, StreamId *id);

/* The ends of a range, which "(" excludes. An end without a sequence takes in its millisecond. */
bool arg_range_start(Call *call, Slice text, StreamId *id);
bool arg_range_end(Call *call, Slice text, StreamId *id);

/* For a text that parse_id() is known to accept. */
StreamId checked_id(Slice text);

/* Is the word KEEPREF, DELREF or ACKED? */
bool is_references_option(Slice word, StreamReferences *references);

void reply_id(Reply *reply, StreamId id);
void reply_entry(Reply *reply, StreamEntry entry);

/* An array of what the walk finds, up to `most` entries. */
void reply_entries(Reply *reply, StreamWalk walk, size_t most);

/* A COUNT for which zero or less means no limit. */
static inline size_t count_or_all(int64_t count) {
    return count > 0 ? (size_t)count : SIZE_MAX;
}

/* NULL if the key is absent or has no such group. */
static inline const StreamGroup *key_find_group(const Key *key, Slice name) {
    return key->object ? stream_find_group(stream_of(key->object), name) : NULL;
}

/* The same, replying with one or the other of Valkey's two errors. */
const StreamGroup *call_need_key_and_group(Call *call, const Key *key, Slice name);
const StreamGroup *call_need_group(Call *call, const Key *key, Slice name);

/* The ways into the change gate for a stream that exists, and for one of its groups. */
static inline Stream *key_edit_stream(Key *key) {
    return stream_edit(key_edit(key));
}

static inline StreamGroup *key_edit_group(Key *key, const StreamGroup *group) {
    return stream_edit_group(key_edit_stream(key), group);
}

/* The way out of the change gate for what leaves the entries alone. As in Valkey, that concerns
 * neither WATCH nor tracking. `event` may be NULL. */
static inline void key_bookkeeping_changed(const Key *key, size_t changes, const char *event) {
    key_changed_silently(key);
    scope_changed(key->scope, changes);
    if (event) key_announce(key, EVENT_STREAM, event);
}

/* A consumer at work on its group. Its commands depend on the time, so they replicate as their
 * effects, through the functions below. */
typedef struct Consumption {
    Call *call;
    const Key *key;
    const Stream *stream;
    StreamGroup *group;
    StreamConsumer *consumer;
    bool unrecorded; /* the consumer is new, and no record names it yet */
} Consumption;

/* Creates the consumer if need be, and notes that it was seen. */
Consumption consumption_begin(Call *call, Key *key, const StreamGroup *group, Slice consumer);

/* Records a new consumer that no other record has named. */
void consumption_record_consumer(Consumption *consumption);

/* Records who holds the entry. Replayed for a deleted entry, that takes it off the list. */
void consumption_record_claim(Consumption *consumption, const StreamPending *pending);

/* Records how far the group has read. */
void consumption_record_position(const Consumption *consumption);
