#include "commands/stream/streams.h"

enum { LONGEST_ID_TEXT = 127 };

static bool parse_id_part(Slice text, uint64_t *value) {
    while (text.length && text.data[0] == ' ') text = slice_from(text, 1);
    return parse_uint64(slice_from(text, slice_has_prefix(text, S("+"))), value);
}

static bool parse_id_defaulting(Slice text, uint64_t default_sequence, StreamId *id) {
    if (!text.length || text.length > LONGEST_ID_TEXT) return false;
    const char *dash = memchr(text.data, '-', text.length);
    id->sequence = default_sequence;
    if (!dash) return parse_id_part(text, &id->ms);
    size_t split = (size_t)(dash - text.data);
    return parse_id_part(slice_head(text, split), &id->ms) &&
           parse_id_part(slice_from(text, split + 1), &id->sequence);
}

bool parse_id(Slice text, StreamId *id) {
    return parse_id_defaulting(text, 0, id);
}

StreamId checked_id(Slice text) {
    StreamId id;
    CHECK(parse_id(text, &id));
    return id;
}

bool arg_id(Call *call, Slice text, StreamId *id) {
    return parse_id(text, id) || call_fail(call, ERROR_STREAM_ID);
}

bool arg_all_ids(Call *call, const Slice *texts, size_t count) {
    StreamId id;
    for (size_t i = 0; i < count; i++) {
        if (!arg_id(call, texts[i], &id)) return false;
    }
    return true;
}

static bool parse_extreme(Slice text, StreamId *id) {
    if (!slice_equal(text, S("-")) && !slice_equal(text, S("+"))) return false;
    *id = text.data[0] == '-' ? STREAM_ID_ZERO : STREAM_ID_MAX;
    return true;
}

bool arg_id_or_extreme(Call *call, Slice text, StreamId *id) {
    return parse_extreme(text, id) || arg_id(call, text, id);
}

bool arg_range_start(Call *call, Slice text, StreamId *id) {
    if (!slice_has_prefix(text, S("("))) return arg_id_or_extreme(call, text, id);
    if (!arg_id(call, slice_from(text, 1), id)) return false;
    return id_increment(id) || call_fail(call, "ERR invalid start ID for the interval");
}

bool arg_range_end(Call *call, Slice text, StreamId *id) {
    if (parse_extreme(text, id)) return true;
    bool excluded = slice_has_prefix(text, S("("));
    if (!parse_id_defaulting(slice_from(text, excluded), UINT64_MAX, id)) {
        return call_fail(call, ERROR_STREAM_ID);
    }
    return !excluded || id_decrement(id) || call_fail(call, "ERR invalid end ID for the interval");
}

bool is_references_option(Slice word, StreamReferences *references) {
    if (slice_is(word, "keepref")) {
        *references = REFERENCES_KEPT;
    } else if (slice_is(word, "delref")) {
        *references = REFERENCES_DELETED;
    } else if (slice_is(word, "acked")) {
        *references = REFERENCES_RESPECTED;
    } else {
        return false;
    }
    return true;
}

void reply_id(Reply *reply, StreamId id) {
    char storage[STREAM_ID_TEXT_SIZE];
    reply_bulk(reply, id_text(storage, id));
}

void reply_entry(Reply *reply, StreamEntry entry) {
    reply_raw(reply, S("*2\r\n"));
    reply_id(reply, entry.id);
    reply_array(reply, 2 * entry.pairs);
    for (size_t i = 0; i < entry.pairs; i++) {
        Slice field, value;
        stream_entry_read(&entry, &field, &value);
        reply_bulk(reply, field);
        reply_bulk(reply, value);
    }
}

void reply_entries(Reply *reply, StreamWalk walk, size_t most) {
    ReplyGap gap = reply_leave_gap(reply);
    size_t count = 0;
    for (StreamEntry entry; count < most && stream_next(&walk, &entry); count++) {
        reply_entry(reply, entry);
    }
    reply_fill_array(reply, gap, count);
}

const StreamGroup *call_need_key_and_group(Call *call, const Key *key, Slice name) {
    const StreamGroup *group = key_find_group(key, name);
    if (group) return group;
    reply_errorf(call->reply, "NOGROUP No such key '%.*s' or consumer group '%.*s'",
                 SLICE_PRINT(key->name), SLICE_PRINT(name));
    return NULL;
}

const StreamGroup *call_need_group(Call *call, const Key *key, Slice name) {
    const StreamGroup *group = key_find_group(key, name);
    if (group) return group;
    reply_errorf(call->reply, "NOGROUP No such consumer group '%.*s' for key name '%.*s'",
                 SLICE_PRINT(name), SLICE_PRINT(key->name));
    return NULL;
}

Consumption consumption_begin(Call *call, Key *key, const StreamGroup *found, Slice consumer) {
    StreamGroup *group = key_edit_group(key, found);
    Consumption consumption = {call, key, stream_of(key->object), group,
                               group_edit_consumer(group, consumer)};
    call_replicate_nothing(call);
    if (consumption.consumer) {
        consumption.consumer->seen_at = call->scope->now;
        key_changed_silently(key);
    } else {
        consumption.consumer = group_add_consumer(group, consumer, call->scope->now);
        consumption.unrecorded = true;
        key_bookkeeping_changed(key, 1, "xgroup-createconsumer");
    }
    return consumption;
}

void consumption_record_consumer(Consumption *consumption) {
    if (!consumption->unrecorded) return;
    consumption->unrecorded = false;
    REPLICATE_AS(consumption->call, S("XGROUP"), S("CREATECONSUMER"), consumption->key->name,
                 consumption->group->entry.name, consumption->consumer->entry.name);
}

void consumption_record_claim(Consumption *consumption, const StreamPending *pending) {
    if (!call_replicates()) return;
    consumption->unrecorded &= pending->consumer != consumption->consumer;
    const StreamGroup *group = consumption->group;
    char storage[STREAM_ID_TEXT_SIZE];
    Slice id = id_text(storage, pending->id);
    REPLICATE_AS(consumption->call, S("XCLAIM"), consumption->key->name, group->entry.name,
                 pending->consumer->entry.name, S("0"), id, S("TIME"),
                 UNIX_TIME_TEXT(pending->delivered_at), S("RETRYCOUNT"),
                 INTEGER_TEXT((int64_t)pending->deliveries), S("FORCE"), S("JUSTID"), S("LASTID"),
                 id_equal(pending->id, group->last_id) ? id : ID_TEXT(group->last_id));
}

void consumption_record_position(const Consumption *consumption) {
    const StreamGroup *group = consumption->group;
    REPLICATE_AS(consumption->call, S("XGROUP"), S("SETID"), consumption->key->name,
                 group->entry.name, ID_TEXT(group->last_id), S("ENTRIESREAD"),
                 INTEGER_TEXT(group->entries_read));
}
