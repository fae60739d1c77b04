/* A key's value, or the function libraries, as a payload that another server can take. */
#include "commands/common/arguments.h"
#include "persist/payload.h"

static void reply_payload(Call *call, Buffer payload) {
    reply_bulk(call->reply, buffer_slice(&payload));
    buffer_free(&payload);
}

static void reply_refusal(Call *call, Buffer *error) {
    reply_error_slice(call->reply, buffer_slice(error));
    buffer_free(error);
}

static void dump(Call *call) {
    Key key;
    call_open_any(call, &key, call->argv[1], KEY_READ);
    if (key.object) {
        reply_payload(call, payload_of(key.object));
    } else {
        reply_null(call->reply);
    }
}

typedef struct RestoreOptions {
    bool replace, absolute;
    int64_t idle_seconds, frequency; /* negative if not given */
} RestoreOptions;

static bool parse_in_range(Call *call, Slice text, int64_t highest, const char *error,
                           int64_t *value) {
    return arg_integer(call, text, value) && arg_between(call, text, 0, highest, error, value);
}

static bool parse_restore_options(Call *call, RestoreOptions *options) {
    *options = (RestoreOptions){.idle_seconds = -1, .frequency = -1};
    bool parsed = true;
    for (size_t i = 4; parsed && i < call->argc; i++) {
        Slice word = call->argv[i];
        bool has_value = i + 1 < call->argc;
        if (slice_is(word, "replace")) {
            options->replace = true;
        } else if (slice_is(word, "absttl")) {
            options->absolute = true;
        } else if (slice_is(word, "idletime") && has_value && options->frequency < 0) {
            parsed =
                parse_in_range(call, call->argv[++i], INT64_MAX,
                               "ERR Invalid IDLETIME value, must be >= 0", &options->idle_seconds);
        } else if (slice_is(word, "freq") && has_value && options->idle_seconds < 0) {
            parsed = parse_in_range(call, call->argv[++i], UINT8_MAX,
                                    "ERR Invalid FREQ value, must be >= 0 and <= 255",
                                    &options->frequency);
        } else {
            parsed = call_fail(call, ERROR_SYNTAX);
        }
    }
    return parsed;
}

static bool parse_restore_deadline(Call *call, bool absolute, int64_t *deadline) {
    int64_t time;
    if (!parse_in_range(call, call->argv[2], INT64_MAX, "ERR Invalid TTL value, must be >= 0",
                        &time))
        return false;
    *deadline = NO_DEADLINE;
    ExpiryForm form = absolute ? EXPIRY_UNIX_MILLISECONDS : EXPIRY_MILLISECONDS;
    return time == 0 || arg_deadline(call, call->argv[2], form, 0, deadline);
}

static void replicate_with_deadline(Call *call, int64_t deadline) {
    SliceList record = {0};
    for (size_t i = 0; i < call->argc; i++) slice_list_append(&record, call->argv[i]);
    slice_list_append(&record, S("ABSTTL"));
    record.items[2] = UNIX_TIME_TEXT(deadline);
    call_replicate_as(call, record.items, record.count);
    slice_list_free(&record);
}

static void store_restored(Call *call, Key *key, Object *object, const RestoreOptions *options) {
    int64_t now = call->scope->now;
    if (key->object) key_delete(key);
    key_store(key, object);
    if (options->idle_seconds >= 0) usage_set_idle_seconds(object, now, options->idle_seconds);
    if (options->frequency >= 0) usage_set_frequency(object, now, (unsigned)options->frequency);
    if (object->has_deadline && !options->absolute && call_replicates()) {
        replicate_with_deadline(call, object_deadline(object));
    }
    key_changed(key, EVENT_GENERIC, "restore");
}

static void restore(Call *call) {
    RestoreOptions options;
    if (!parse_restore_options(call, &options)) return;
    Key key;
    call_open_any(call, &key, call->argv[1], KEY_WRITE);
    if (key.object && !options.replace) {
        reply_error(call->reply, "BUSYKEY Target key name already exists.");
        return;
    }
    int64_t deadline;
    if (!parse_restore_deadline(call, options.absolute, &deadline)) return;
    Buffer error = {0};
    bool trusted = call->scope->traits & SCOPE_REPLAY;
    Object *object = payload_restore(call->argv[3], trusted, key.name, deadline, &error);
    if (!object) {
        reply_refusal(call, &error);
        return;
    }
    reply_ok(call->reply);
    if (deadline == NO_DEADLINE || !scope_deletes_at(call->scope, deadline)) {
        store_restored(call, &key, object, &options);
        return;
    }
    object_free(object);
    if (!key.object) return;
    key_delete(&key);
    key_changed(&key, EVENT_GENERIC, "del");
    REPLICATE_AS(call, data_settings.lazy_server_delete ? S("UNLINK") : S("DEL"), key.name);
}

static void function_dump(Call *call) {
    reply_payload(call, payload_of_libraries());
}

static bool parse_policy(Call *call, LibraryPolicy *policy) {
    static const char *const names[] = {[LIBRARIES_APPEND] = "append",
                                        [LIBRARIES_REPLACE] = "replace",
                                        [LIBRARIES_FLUSH] = "flush"};
    if (call->argc > 4) {
        call_fail_subcommand(call);
        return false;
    }
    for (*policy = LIBRARIES_APPEND; *policy < COUNT_OF(names); ++*policy) {
        if (call->argc == 3 || slice_is(call->argv[3], names[*policy])) return true;
    }
    return call_fail(call, "ERR Wrong restore policy given, value should be either FLUSH, APPEND "
                           "or REPLACE.");
}

static void function_restore(Call *call) {
    LibraryPolicy policy;
    if (!parse_policy(call, &policy)) return;
    Buffer error = {0};
    if (payload_restore_libraries(call->argv[2], policy, &error)) {
        scope_changed(call->scope, 1);
        reply_ok(call->reply);
    } else {
        reply_refusal(call, &error);
    }
}

/* clang-format off */
#define RESTORE_SYNTAX \
    "key ttl serialized-value [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]"

static Command generic_rows[] = {
    {.name = "dump", .run = dump, .arity = 2, .since = "2.6.0", .syntax = "key",
     .flags = CMD_READONLY, .categories = ACL_KEYSPACE, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Gives a key's value as a payload for RESTORE.", .tips = TIP_VARIES},
    {.name = "restore", .run = restore, .arity = -4, .since = "2.6.0",
     .syntax = RESTORE_SYNTAX,
     .flags = CMD_WRITE | CMD_DENYOOM, .categories = ACL_KEYSPACE | ACL_DANGEROUS,
     .keys = {KEY_AT(1, IS_OVERWRITTEN)},
     .summary = "Makes a key from a payload of DUMP."},
};

static Command server_rows[] = {
    {.name = "restore-asking", .run = restore, .arity = -4, .since = "3.0.0",
     .syntax = RESTORE_SYNTAX,
     .flags = CMD_WRITE | CMD_DENYOOM | CMD_ASKING, .categories = ACL_KEYSPACE | ACL_DANGEROUS,
     .keys = {KEY_AT(1, IS_OVERWRITTEN)},
     .summary = "RESTORE, as a node of a cluster sends it for MIGRATE."},
};

static Command scripting_rows[] = {
    {.name = "function|dump", .run = function_dump, .arity = 2, .since = "7.0.0",
     .flags = CMD_NOSCRIPT | CMD_EXCLUSIVE, .categories = ACL_SCRIPTING,
     .summary = "Gives every library as a payload for FUNCTION RESTORE."},
    {.name = "function|restore", .run = function_restore, .arity = -3, .since = "7.0.0",
     .syntax = "serialized-value [FLUSH|APPEND|REPLACE]",
     .flags = CMD_WRITE | CMD_DENYOOM | CMD_NOSCRIPT | CMD_EXCLUSIVE, .categories = ACL_SCRIPTING,
     .summary = "Installs the libraries in a payload of FUNCTION DUMP.",
     .tips = TIP_ROUTE("all_shards", "all_succeeded")},
};
/* clang-format on */
COMMAND_FAMILY("generic", generic_rows);
COMMAND_FAMILY("server", server_rows);
COMMAND_FAMILY("scripting", scripting_rows);
