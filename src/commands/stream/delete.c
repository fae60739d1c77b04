/* Deleting and acknowledging stream entries by their IDs. */
#include "commands/stream/streams.h"

static void xdel(Call *call) {
    Key key;
    if (!call_write(call, &key, call->argv[1], TYPE_STREAM)) return;
    if (key.object && !arg_all_ids(call, call->argv + 2, call->argc - 2)) return;
    size_t deleted = 0;
    for (size_t i = 2; key.object && i < call->argc; i++) {
        deleted += stream_delete(key_edit_stream(&key), checked_id(call->argv[i]));
    }
    if (deleted) key_changed_by(&key, deleted, EVENT_STREAM, "xdel");
    reply_integer(call->reply, (int64_t)deleted);
}

static void xack(Call *call) {
    Key key;
    if (!call_open(call, &key, call->argv[1], TYPE_STREAM, KEY_READ_WRITE)) return;
    const StreamGroup *group = key_find_group(&key, call->argv[2]);
    if (group && !arg_all_ids(call, call->argv + 3, call->argc - 3)) return;
    size_t acknowledged = 0;
    for (size_t i = 3; group && i < call->argc; i++) {
        acknowledged += group_acknowledge(key_edit_group(&key, group), checked_id(call->argv[i]));
    }
    if (acknowledged) key_bookkeeping_changed(&key, acknowledged, NULL);
    reply_integer(call->reply, (int64_t)acknowledged);
}

/* XDELEX and XACKDEL, which come from Redis, answer one of these for each ID. */
enum { OUTCOME_ABSENT = -1, OUTCOME_DELETED = 1, OUTCOME_REFERENCED = 2 };

typedef struct Deletion {
    StreamReferences references;
    const Slice *ids;
    size_t count;
} Deletion;

/* [KEEPREF|DELREF|ACKED] IDS count id ..., in either order. */
static bool parse_deletion(Call *call, size_t first, Deletion *deletion) {
    *deletion = (Deletion){0};
    bool has_references = false;
    for (size_t i = first; i < call->argc; i++) {
        int64_t count;
        if (!has_references && is_references_option(call->argv[i], &deletion->references)) {
            has_references = true;
        } else if (!slice_is(call->argv[i], "ids") || ++i == call->argc) {
            return call_fail(call, ERROR_SYNTAX);
        } else if (!arg_between(call, call->argv[i], 1, INT64_MAX,
                                "ERR Number of IDs must be a positive integer", &count)) {
            return false;
        } else if ((size_t)count >= call->argc - i) {
            return call_fail(call, "ERR The `numids` parameter must match the number of arguments");
        } else {
            deletion->ids = &call->argv[i + 1];
            deletion->count = (size_t)count;
            i += deletion->count;
        }
    }
    return deletion->ids || call_fail(call, "ERR IDS option is required");
}

static void reply_all_absent(Reply *reply, size_t count) {
    reply_array(reply, count);
    for (size_t i = 0; i < count; i++) reply_integer(reply, OUTCOME_ABSENT);
}

/* With a group, it acknowledges each entry first, and leaves alone those not pending there. */
static void delete_each(Call *call, Key *key, const StreamGroup *group, const Deletion *deletion) {
    if (!arg_all_ids(call, deletion->ids, deletion->count)) return;
    Stream *stream = key_edit_stream(key);
    size_t former_length = stream->length;
    size_t former_pending =
        deletion->references == REFERENCES_DELETED ? stream_pending_count(stream) : 0;
    size_t acknowledged = 0;
    reply_array(call->reply, deletion->count);
    for (size_t i = 0; i < deletion->count; i++) {
        StreamId id = checked_id(deletion->ids[i]);
        if (group && !group_acknowledge(stream_edit_group(stream, group), id)) {
            reply_integer(call->reply, OUTCOME_ABSENT);
            continue;
        }
        acknowledged += group != NULL;
        if (!stream_release(stream, id, deletion->references)) {
            reply_integer(call->reply, OUTCOME_REFERENCED);
        } else {
            bool found = stream_delete(stream, id) || group;
            reply_integer(call->reply, found ? OUTCOME_DELETED : OUTCOME_ABSENT);
        }
    }
    if (former_pending) acknowledged = former_pending - stream_pending_count(stream);
    if (acknowledged) key_bookkeeping_changed(key, acknowledged, NULL);
    if (stream->length < former_length) {
        key_changed_by(key, former_length - stream->length, EVENT_STREAM, "xdel");
    }
}

static void xdelex(Call *call) {
    Deletion deletion;
    Key key;
    if (!call_write(call, &key, call->argv[1], TYPE_STREAM)) return;
    if (!parse_deletion(call, 2, &deletion)) return;
    if (key.object) {
        delete_each(call, &key, NULL, &deletion);
    } else {
        reply_all_absent(call->reply, deletion.count);
    }
}

static void xackdel(Call *call) {
    Deletion deletion;
    Key key;
    if (!call_open(call, &key, call->argv[1], TYPE_STREAM, KEY_READ_WRITE)) return;
    if (!parse_deletion(call, 3, &deletion)) return;
    const StreamGroup *group = key_find_group(&key, call->argv[2]);
    if (group) {
        delete_each(call, &key, group, &deletion);
    } else {
        reply_all_absent(call->reply, deletion.count);
    }
}

/* clang-format off */
#define DELETION "[KEEPREF|DELREF|ACKED] IDS numids id ..."

static Command rows[] = {
    {.name = "xdel", .run = xdel, .arity = -3, .since = "5.0.0", .syntax = "key id ...",
     .flags = CMD_WRITE | CMD_FAST, .categories = ACL_STREAM, .keys = {KEY_AT(1, IS_REMOVED_FROM)},
     .summary = "Deletes entries of a stream."},
    {.name = "xack", .run = xack, .arity = -4, .since = "5.0.0", .syntax = "key group id ...",
     .flags = CMD_WRITE | CMD_FAST, .categories = ACL_STREAM, .keys = {KEY_AT(1, IS_UPDATED)},
     .summary = "Takes entries off a group's pending list."},
    {.name = "xdelex", .run = xdelex, .arity = -5, .since = "8.2.0", .syntax = "key " DELETION,
     .flags = CMD_WRITE | CMD_FAST, .categories = ACL_STREAM, .keys = {KEY_AT(1, IS_REMOVED_FROM)},
     .summary = "Deletes entries of a stream, minding the groups that refer to them."},
    {.name = "xackdel", .run = xackdel, .arity = -6, .since = "8.2.0",
     .syntax = "key group " DELETION,
     .flags = CMD_WRITE | CMD_FAST, .categories = ACL_STREAM,
     .keys = {KEY_AT(1, USE_RW | USE_UPDATE | USE_DELETE)},
     .summary = "Takes entries off a group's pending list and deletes them."},
};
/* clang-format on */
COMMAND_FAMILY("stream", rows);
