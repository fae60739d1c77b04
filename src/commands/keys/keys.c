/* Commands on keys of any type: deleting, finding, renaming, copying and inspecting them. */
#include "commands/common/arguments.h"

#define ERROR_SAME_OBJECT "ERR source and destination objects are the same"

static void remove_keys(Call *call, bool lazily) {
    int64_t removed = 0;
    for (size_t i = 1; i < call->argc; i++) {
        Key key;
        call_open_any(call, &key, call->argv[i], KEY_WRITABLE);
        if (!key.object) continue;
        key_remove(&key, lazily);
        key_changed(&key, EVENT_GENERIC, "del");
        removed++;
    }
    reply_integer(call->reply, removed);
}

static void del(Call *call) {
    remove_keys(call, data_settings.lazy_user_delete);
}

static void unlink_keys(Call *call) {
    remove_keys(call, true);
}

static void count_keys(Call *call, KeyIntent intent) {
    int64_t found = 0;
    for (size_t i = 1; i < call->argc; i++) {
        Key key;
        call_open_any(call, &key, call->argv[i], intent);
        if (key.object && (intent & KEY_TOUCHED) && (call->scope->traits & SCOPE_NO_TOUCH)) {
            key_force_touch(&key);
        }
        found += key.object != NULL;
    }
    reply_integer(call->reply, found);
}

static void exists(Call *call) {
    count_keys(call, KEY_INSPECT);
}

static void touch(Call *call) {
    count_keys(call, KEY_READ);
}

static void type(Call *call) {
    Key key;
    call_open_any(call, &key, call->argv[1], KEY_INSPECT);
    reply_status(call->reply, key.object ? object_type_name(key.object->type) : "none");
}

/* Stores an object as a new key, even where one is replaced. */
static void store_afresh(Key *target, Object *object) {
    if (target->object) key_delete(target);
    key_store(target, object);
}

static void transfer(Key *source, Key *target, const char *leaving, const char *arriving) {
    Object *object = key_detach(source);
    uint32_t usage = object_usage(object);
    store_afresh(target, object_rename(object, target->name));
    object_set_usage(key_edit(target)->object, usage);
    key_changed_by(source, 0, EVENT_GENERIC, leaving);
    key_changed(target, EVENT_GENERIC, arriving);
}

/* Returns whether it renamed, or -1 after an error. */
static int rename_key(Call *call, bool replace) {
    Key source, target;
    call_open_any(call, &source, call->argv[1], KEY_WRITE);
    if (!source.object) {
        reply_error(call->reply, ERROR_NO_KEY);
        return -1;
    }
    call_open_any(call, &target, call->argv[2], KEY_WRITE);
    if (target.object == source.object || (target.object && !replace)) return false;
    transfer(&source, &target, "rename_from", "rename_to");
    return true;
}

static void rename_replacing(Call *call) {
    if (rename_key(call, true) >= 0) reply_ok(call->reply);
}

static void renamenx(Call *call) {
    int renamed = rename_key(call, false);
    if (renamed >= 0) reply_integer(call->reply, renamed);
}

static void move(Call *call) {
    int db;
    if (!arg_database(call, call->argv[2], &db)) return;
    if (db == call->scope->db) {
        reply_error(call->reply, ERROR_SAME_OBJECT);
        return;
    }
    Key source, target;
    call_open_any(call, &source, call->argv[1], KEY_WRITE);
    if (source.object) key_open(&target, call->scope, db, source.name, KEY_WRITE);
    bool moves = source.object && !target.object;
    if (moves) transfer(&source, &target, "move_from", "move_to");
    reply_integer(call->reply, moves);
}

static bool parse_copy_options(Call *call, int *db, bool *replace) {
    for (size_t i = 3; i < call->argc; i++) {
        if (slice_is(call->argv[i], "replace")) {
            *replace = true;
        } else if (!slice_is(call->argv[i], "db") || ++i == call->argc) {
            return call_fail(call, ERROR_SYNTAX);
        } else if (!arg_database(call, call->argv[i], db)) {
            return false;
        }
    }
    return *db != call->scope->db || !slice_equal(call->argv[1], call->argv[2]) ||
           call_fail(call, ERROR_SAME_OBJECT);
}

static void copy(Call *call) {
    int db = call->scope->db;
    bool replace = false;
    if (!parse_copy_options(call, &db, &replace)) return;
    Key source, target;
    call_open_any(call, &source, call->argv[1], KEY_READ);
    if (source.object) key_open(&target, call->scope, db, call->argv[2], KEY_WRITE);
    bool copies = source.object && (replace || !target.object);
    reply_integer(call->reply, copies);
    if (!copies) return;
    store_afresh(&target, object_copy(source.object, target.name));
    key_changed(&target, EVENT_GENERIC, "copy_to");
}

/* The key that a subcommand asks about, or NULL after replying that there is none. */
static const Object *inspect(Call *call) {
    Key key;
    call_open_any(call, &key, call->argv[2], KEY_QUIET);
    counter_add(key.object ? COUNT_KEYSPACE_HITS : COUNT_KEYSPACE_MISSES, 1);
    if (!key.object) reply_null(call->reply);
    return key.object;
}

static void encoding(Call *call) {
    const Object *object = inspect(call);
    if (object) reply_text(call->reply, object_encoding(object));
}

/* No value is ever shared between keys. */
static void refcount(Call *call) {
    if (inspect(call)) reply_integer(call->reply, 1);
}

#define POLICY_NOTE                                                                                \
    "Please note that when switching between policies at runtime LRU and LFU data will take some " \
    "time to adjust."

static void idletime(Call *call) {
    const Object *object = inspect(call);
    if (!object) return;
    if (usage_mode & USAGE_FREQUENCY) {
        reply_error(call->reply,
                    "ERR An LFU maxmemory policy is selected, idle time not tracked. " POLICY_NOTE);
    } else {
        reply_integer(call->reply, usage_idle_seconds(object, call->scope->now));
    }
}

static void freq(Call *call) {
    const Object *object = inspect(call);
    if (!object) return;
    if (usage_mode & USAGE_FREQUENCY) {
        reply_integer(call->reply, usage_frequency(object, call->scope->now));
    } else {
        reply_error(call->reply,
                    "ERR An LFU maxmemory policy is not selected, access frequency not "
                    "tracked. " POLICY_NOTE);
    }
}

/* clang-format off */
#define SUMMED TIP_ROUTE("multi_shard", "agg_sum")

static Command rows[] = {
    {.name = "del", .run = del, .arity = -2, .since = "1.0.0", .syntax = "key ...",
     .flags = CMD_WRITE, .categories = ACL_KEYSPACE, .keys = {KEYS_FROM(1, -1, 1, IS_DELETED)},
     .summary = "Removes keys.", .tips = SUMMED},
    {.name = "unlink", .run = unlink_keys, .arity = -2, .since = "4.0.0", .syntax = "key ...",
     .flags = CMD_WRITE | CMD_FAST, .categories = ACL_KEYSPACE,
     .keys = {KEYS_FROM(1, -1, 1, IS_DELETED)},
     .summary = "Removes keys, and frees large values in the background.", .tips = SUMMED},
    {.name = "exists", .run = exists, .arity = -2, .since = "1.0.0", .syntax = "key ...",
     .flags = CMD_READONLY | CMD_FAST, .categories = ACL_KEYSPACE,
     .keys = {KEYS_FROM(1, -1, 1, IS_INSPECTED)},
     .summary = "Counts how many of the keys are there.", .tips = SUMMED},
    {.name = "touch", .run = touch, .arity = -2, .since = "3.2.1", .syntax = "key ...",
     .flags = CMD_READONLY | CMD_FAST, .categories = ACL_KEYSPACE,
     .keys = {KEYS_FROM(1, -1, 1, IS_INSPECTED)},
     .summary = "Marks keys as just used, and counts them.", .tips = SUMMED},
    {.name = "type", .run = type, .arity = 2, .since = "1.0.0", .syntax = "key",
     .flags = CMD_READONLY | CMD_FAST, .categories = ACL_KEYSPACE,
     .keys = {KEY_AT(1, IS_INSPECTED)},
     .summary = "Tells what kind of value a key holds."},
    {.name = "rename", .run = rename_replacing, .arity = 3, .since = "1.0.0",
     .syntax = "key newkey",
     .flags = CMD_WRITE, .categories = ACL_KEYSPACE,
     .keys = {KEY_AT(1, IS_TAKEN_FROM), KEY_AT(2, IS_OVERWRITTEN)},
     .summary = "Gives a key another name, replacing what had it."},
    {.name = "renamenx", .run = renamenx, .arity = 3, .since = "1.0.0", .syntax = "key newkey",
     .flags = CMD_WRITE | CMD_FAST, .categories = ACL_KEYSPACE,
     .keys = {KEY_AT(1, IS_TAKEN_FROM), KEY_AT(2, IS_CREATED)},
     .summary = "Gives a key another name unless that is taken."},
    {.name = "move", .run = move, .arity = 3, .since = "1.0.0", .syntax = "key db",
     .flags = CMD_WRITE | CMD_FAST, .categories = ACL_KEYSPACE,
     .keys = {KEY_AT(1, IS_READ_AND_UPDATED)},
     .reach = REACH_SELECTED_DB | REACH_DB_IN_SECOND,
     .summary = "Takes a key to another database unless it is there already."},
    {.name = "copy", .run = copy, .arity = -3, .since = "6.2.0",
     .syntax = "source destination [DB db] [REPLACE]",
     .flags = CMD_WRITE | CMD_DENYOOM, .categories = ACL_KEYSPACE,
     .keys = {KEY_AT(1, IS_READ), KEY_AT(2, IS_OVERWRITTEN)},
     .reach = REACH_SELECTED_DB | REACH_DB_IN_OPTION,
     .summary = "Duplicates a key, with its expiry."},
    CONTAINER_ROW("object", "2.2.3", "Tells how a key is stored and used."),
    {.name = "object|encoding", .run = encoding, .arity = 3, .since = "2.2.3", .syntax = "key",
     .flags = CMD_READONLY, .categories = ACL_KEYSPACE, .keys = {KEY_AT(2, IS_INSPECTED)},
     .summary = "Gives Valkey's name for the value's layout.", .tips = TIP_VARIES},
    {.name = "object|refcount", .run = refcount, .arity = 3, .since = "2.2.3", .syntax = "key",
     .flags = CMD_READONLY, .categories = ACL_KEYSPACE, .keys = {KEY_AT(2, IS_INSPECTED)},
     .summary = "Counts the keys that share the value: always one.", .tips = TIP_VARIES},
    {.name = "object|idletime", .run = idletime, .arity = 3, .since = "2.2.3", .syntax = "key",
     .flags = CMD_READONLY, .categories = ACL_KEYSPACE, .keys = {KEY_AT(2, IS_INSPECTED)},
     .summary = "Tells how many seconds ago the key was last used.", .tips = TIP_VARIES},
    {.name = "object|freq", .run = freq, .arity = 3, .since = "4.0.0", .syntax = "key",
     .flags = CMD_READONLY, .categories = ACL_KEYSPACE, .keys = {KEY_AT(2, IS_INSPECTED)},
     .summary = "Gives the key's logarithmic count of uses, under an LFU policy.",
     .tips = TIP_VARIES},
    HELP_ROW("object", ACL_KEYSPACE, "6.2.0"),
};
/* clang-format on */
COMMAND_FAMILY("generic", rows);
