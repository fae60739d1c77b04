/* XGROUP: making and removing consumer groups and their consumers. */
#include "commands/stream/streams.h"
#include "notify/waiters.h"

enum { FIRST_OPTION = 5, MOST_CREATE_ARGUMENTS = 8, MOST_SETID_ARGUMENTS = 7 };

typedef struct GroupOptions {
    bool makes_stream;
    int64_t entries_read;
} GroupOptions;

static bool parse_options(Call *call, bool creates, GroupOptions *options) {
    *options = (GroupOptions){.entries_read = STREAM_UNKNOWN};
    for (size_t i = FIRST_OPTION; i < call->argc; i++) {
        if (creates && slice_is(call->argv[i], "mkstream")) {
            options->makes_stream = true;
        } else if (!slice_is(call->argv[i], "entriesread") || ++i == call->argc) {
            call_fail_subcommand(call);
            return false;
        } else if (!arg_integer(call, call->argv[i], &options->entries_read)) {
            return false;
        } else if (options->entries_read < STREAM_UNKNOWN &&
                   !(call->scope->traits & SCOPE_REPLAY)) {
            return call_fail(call, "ERR value for ENTRIESREAD must be positive or -1");
        }
    }
    return true;
}

static bool open_stream(Call *call, Key *key, bool may_be_absent) {
    if (!call_write(call, key, call->argv[2], TYPE_STREAM)) return false;
    return key->object || may_be_absent ||
           call_fail(call, "ERR The XGROUP subcommand requires the key to exist. Note that for "
                           "CREATE you may want to use the MKSTREAM option to create an empty "
                           "stream automatically.");
}

static const StreamGroup *open_group(Call *call, Key *key) {
    return open_stream(call, key, false) ? call_need_group(call, key, call->argv[3]) : NULL;
}

static bool has_at_most(Call *call, size_t arguments) {
    if (call->argc > arguments) call_fail_subcommand(call);
    return call->argc <= arguments;
}

static void xgroup_create(Call *call) {
    GroupOptions options;
    Key key;
    if (!parse_options(call, true, &options)) return;
    if (!open_stream(call, &key, options.makes_stream)) return;
    if (!has_at_most(call, MOST_CREATE_ARGUMENTS)) return;
    StreamId id = key.object ? stream_of(key.object)->last_id : STREAM_ID_ZERO;
    if (!slice_equal(call->argv[4], S("$")) && !arg_id(call, call->argv[4], &id)) return;
    if (!key.object) {
        key_store(&key, stream_new(key.name, NO_DEADLINE));
        key_changed_by(&key, 0, EVENT_STREAM, NULL);
    }
    if (!stream_add_group(key_edit_stream(&key), call->argv[3], id, options.entries_read)) {
        reply_error(call->reply, "BUSYGROUP Consumer Group name already exists");
        return;
    }
    key_bookkeeping_changed(&key, 1, "xgroup-create");
    reply_ok(call->reply);
}

static void xgroup_setid(Call *call) {
    GroupOptions options;
    Key key;
    if (!parse_options(call, false, &options)) return;
    const StreamGroup *group = open_group(call, &key);
    if (!group || !has_at_most(call, MOST_SETID_ARGUMENTS)) return;
    StreamId id = stream_of(key.object)->last_id;
    if (!slice_equal(call->argv[4], S("$")) && !arg_id_or_extreme(call, call->argv[4], &id)) return;
    StreamGroup *edited = key_edit_group(&key, group);
    edited->last_id = id;
    group_set_entries_read(edited, options.entries_read);
    key_bookkeeping_changed(&key, 1, "xgroup-setid");
    reply_ok(call->reply);
}

static void xgroup_destroy(Call *call) {
    Key key;
    if (!open_stream(call, &key, false)) return;
    const StreamGroup *group = key_find_group(&key, call->argv[3]);
    reply_integer(call->reply, group != NULL);
    if (!group) return;
    stream_delete_group(key_edit_stream(&key), key_edit_group(&key, group));
    key_bookkeeping_changed(&key, 1, "xgroup-destroy");
    waiters_key_changed(&key); /* its waiting consumers must learn that it is gone */
}

static void xgroup_createconsumer(Call *call) {
    Key key;
    const StreamGroup *group = open_group(call, &key);
    if (!group) return;
    bool created = group_add_consumer(key_edit_group(&key, group), call->argv[4], call->scope->now);
    if (created) key_bookkeeping_changed(&key, 1, "xgroup-createconsumer");
    reply_integer(call->reply, created);
}

static void xgroup_delconsumer(Call *call) {
    Key key;
    const StreamGroup *group = open_group(call, &key);
    if (!group) return;
    StreamGroup *edited = key_edit_group(&key, group);
    StreamConsumer *consumer = group_edit_consumer(edited, call->argv[4]);
    reply_integer(call->reply, consumer ? (int64_t)consumer->pending.count : 0);
    if (!consumer) return;
    group_delete_consumer(edited, consumer);
    key_bookkeeping_changed(&key, 1, "xgroup-delconsumer");
}

/* clang-format off */
static Command rows[] = {
    CONTAINER_ROW("xgroup", "5.0.0", "Manages the consumer groups of a stream."),
    {.name = "xgroup|create", .run = xgroup_create, .arity = -5, .since = "5.0.0",
     .syntax = "key group <id|$> [MKSTREAM] [ENTRIESREAD entries-read]",
     .flags = CMD_WRITE | CMD_DENYOOM, .categories = ACL_STREAM, .keys = {KEY_AT(2, IS_ADDED_TO)},
     .summary = "Makes a group that reads on from this ID."},
    {.name = "xgroup|setid", .run = xgroup_setid, .arity = -5, .since = "5.0.0",
     .syntax = "key group <id|$> [ENTRIESREAD entries-read]",
     .flags = CMD_WRITE, .categories = ACL_STREAM, .keys = {KEY_AT(2, IS_UPDATED)},
     .summary = "Has a group read on from this ID."},
    {.name = "xgroup|destroy", .run = xgroup_destroy, .arity = 4, .since = "5.0.0",
     .syntax = "key group",
     .flags = CMD_WRITE, .categories = ACL_STREAM, .keys = {KEY_AT(2, IS_REMOVED_FROM)},
     .summary = "Removes a group with its consumers and pending list."},
    {.name = "xgroup|createconsumer", .run = xgroup_createconsumer, .arity = 5, .since = "6.2.0",
     .syntax = "key group consumer",
     .flags = CMD_WRITE | CMD_DENYOOM, .categories = ACL_STREAM, .keys = {KEY_AT(2, IS_ADDED_TO)},
     .summary = "Adds a consumer to a group."},
    {.name = "xgroup|delconsumer", .run = xgroup_delconsumer, .arity = 5, .since = "5.0.0",
     .syntax = "key group consumer",
     .flags = CMD_WRITE, .categories = ACL_STREAM, .keys = {KEY_AT(2, IS_REMOVED_FROM)},
     .summary = "Removes a consumer, and forgets what it had pending."},
    HELP_ROW("xgroup", ACL_STREAM, "5.0.0"),
};
/* clang-format on */
COMMAND_FAMILY("stream", rows);
