/* MIGRATE: moving keys to another server. A key leaves only once the target has said it has it. */

#include "commands/common/arguments.h"
#include "persist/migration.h"
#include "persist/payload.h"
#include "resp/request.h"

enum { KEY_ARGUMENT = 3, FIRST_OPTION = 6, DEFAULT_TIMEOUT_MS = 1000, SEND_BYTES = 64 * KIB };

typedef struct Migration {
    Call *call;
    int64_t db, timeout_ms;
    bool copy, replace;
    const Slice *credentials; /* a password, perhaps after a user's name */
    size_t credential_count;
    size_t first_key, end_key; /* among the arguments */

    SliceList keys; /* those that exist */
    MigrationLink *link;
    Buffer requests;
    size_t replies;
    Buffer refusal;     /* the target's first error */
    SliceList deletion; /* DEL, and the keys that have left */
} Migration;

/* How many arguments after this option are its own. */
static size_t credentials_after(Slice option) {
    return slice_is(option, "auth") ? 1 : slice_is(option, "auth2") ? 2 : 0;
}

static bool parse_options(Call *call, Migration *migration) {
    for (size_t i = FIRST_OPTION; i < call->argc; i++) {
        Slice word = call->argv[i];
        size_t credentials = credentials_after(word);
        if (slice_is(word, "copy")) {
            migration->copy = true;
        } else if (slice_is(word, "replace")) {
            migration->replace = true;
        } else if (credentials && i + credentials < call->argc) {
            migration->credentials = &call->argv[i + 1];
            migration->credential_count = credentials;
            while (credentials--) call_hide(call, ++i);
        } else if (!slice_is(word, "keys")) {
            return call_fail(call, ERROR_SYNTAX);
        } else {
            migration->first_key = i + 1;
            migration->end_key = call->argc;
            return !call->argv[KEY_ARGUMENT].length ||
                   call_fail(call, "ERR When using MIGRATE KEYS option, the key argument must be "
                                   "set to the empty string");
        }
    }
    return true;
}

static bool find_keys(const Slice *argv, size_t argc, KeyVisit visit, void *context) {
    const unsigned use = USE_RW | USE_ACCESS | USE_DELETE;
    for (size_t i = FIRST_OPTION; i < argc; i += 1 + credentials_after(argv[i])) {
        if (!slice_is(argv[i], "keys")) continue;
        if (argv[KEY_ARGUMENT].length) return false;
        while (++i < argc) visit(argv[i], use, context);
        return true;
    }
    visit(argv[KEY_ARGUMENT], use, context);
    return true;
}

static bool send_queued(Migration *migration) {
    bool sent = stream_write(&migration->link->stream, buffer_slice(&migration->requests));
    migration->requests.length = 0;
    return sent;
}

/* Notes the target's answer in `*accepted`. Returns false if none came. */
static bool receive(Migration *migration, bool *accepted) {
    Slice line;
    if (!stream_read_line(&migration->link->stream, &line)) return false;
    migration->replies++;
    *accepted = slice_equal(line, S("+OK"));
    if (!*accepted && !migration->refusal.length) {
        buffer_printf(&migration->refusal, "ERR Target instance replied with error: %.*s",
                      SLICE_PRINT(slice_from(line, slice_has_prefix(line, S("-")))));
    }
    return true;
}

/* These steps return NULL, or what the connection failed at. */

/* No key is sent until these have succeeded, so none can land in the wrong database. */
static const char *introduce(Migration *migration) {
    size_t count = migration->credential_count;
    Slice auth[3] = {S("AUTH")};
    for (size_t i = 0; i < count; i++) auth[1 + i] = migration->credentials[i];
    if (count) request_write(&migration->requests, auth, 1 + count);
    request_write(&migration->requests, (Slice[]){S("SELECT"), INTEGER_TEXT(migration->db)}, 2);
    if (!send_queued(migration)) return "writing";
    bool accepted;
    return (!count || receive(migration, &accepted)) && receive(migration, &accepted) ? NULL
                                                                                      : "reading";
}

static void queue_restore(Migration *migration, Slice name) {
    Key key;
    call_open_any(migration->call, &key, name, KEY_QUIET);
    int64_t left = object_deadline(key.object) - migration->call->scope->now;
    Buffer payload = payload_of(key.object);
    Slice request[] = {S("RESTORE"), name,
                       INTEGER_TEXT(key.object->has_deadline ? MAX(left, 1) : 0),
                       buffer_slice(&payload), S("REPLACE")};
    request_write(&migration->requests, request, COUNT_OF(request) - !migration->replace);
    buffer_free(&payload);
}

static void remove_migrated(Migration *migration, Slice name) {
    Key key;
    call_open_any(migration->call, &key, name, KEY_WRITABLE);
    if (!key.object) return; /* it was named twice */
    key_delete(&key);
    key_changed(&key, EVENT_GENERIC, "del");
    if (!migration->deletion.count) slice_list_append(&migration->deletion, S("DEL"));
    slice_list_append(&migration->deletion, name);
}

static const char *transfer_keys(Migration *migration) {
    const SliceList *keys = &migration->keys;
    for (size_t i = 0; i < keys->count; i++) {
        queue_restore(migration, keys->items[i]);
        bool enough = migration->requests.length >= SEND_BYTES || i + 1 == keys->count;
        if (enough && !send_queued(migration)) return "writing";
    }
    for (size_t i = 0; i < keys->count; i++) {
        bool accepted;
        if (!receive(migration, &accepted)) return "reading";
        if (accepted && !migration->copy) remove_migrated(migration, keys->items[i]);
    }
    return NULL;
}

static const char *converse(Migration *migration) {
    const Slice *argv = migration->call->argv;
    for (;;) {
        bool kept;
        migration->link = migration_connect(argv[1], argv[2], (int)migration->timeout_ms, &kept);
        if (!migration->link) return "writing";
        const char *failure = introduce(migration);
        if (!failure && !migration->refusal.length) failure = transfer_keys(migration);
        if (!failure) return NULL;
        /* The target may have closed a kept connection since it was last used. */
        bool was_stale = kept && !migration->replies && !migration->link->stream.timed_out;
        migration_close(migration->link);
        if (!was_stale) return failure;
    }
}

static void migrate(Call *call) {
    Migration migration = {call, .first_key = KEY_ARGUMENT, .end_key = KEY_ARGUMENT + 1};
    if (!parse_options(call, &migration) ||
        !arg_integer(call, call->argv[5], &migration.timeout_ms) ||
        !arg_integer(call, call->argv[4], &migration.db)) {
        return;
    }
    migration.timeout_ms =
        migration.timeout_ms > 0 ? MIN(migration.timeout_ms, INT32_MAX) : DEFAULT_TIMEOUT_MS;
    for (size_t i = migration.first_key; i < migration.end_key; i++) {
        Key key;
        call_open_any(call, &key, call->argv[i], KEY_READ);
        if (key.object) slice_list_append(&migration.keys, key.name);
    }
    const char *failure = migration.keys.count ? converse(&migration) : NULL;
    if (migration.refusal.length) {
        reply_error_slice(call->reply, buffer_slice(&migration.refusal));
    } else if (failure) {
        reply_errorf(call->reply, "IOERR error or timeout %s to target instance", failure);
    } else {
        reply_status(call->reply, migration.keys.count ? "OK" : "NOKEY");
    }
    if (migration.deletion.count && call_replicates()) {
        call_replicate_as(call, migration.deletion.items, migration.deletion.count);
    }
    slice_list_free(&migration.keys);
    slice_list_free(&migration.deletion);
    buffer_free(&migration.requests);
    buffer_free(&migration.refusal);
}

/* clang-format off */
static Command rows[] = {
    {.name = "migrate", .run = migrate, .arity = -6, .since = "2.6.0",
     .syntax = "host port key destination-db timeout [COPY] [REPLACE] [AUTH password|AUTH2 "
               "username password] " "[KEYS key ...]",
     .flags = CMD_WRITE | CMD_EXCLUSIVE, .categories = ACL_KEYSPACE | ACL_DANGEROUS,
     .keys = {KEY_AT(KEY_ARGUMENT, IS_TAKEN_FROM), KEYS_AFTER("KEYS", -2, -1, 0, IS_TAKEN_FROM |
             USE_INCOMPLETE)},
     .find_keys = find_keys,
     .summary = "Moves keys to another server.", .tips = TIP_VARIES},
};
/* clang-format on */
COMMAND_FAMILY("generic", rows);
