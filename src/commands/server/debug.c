/* DEBUG: a few aids for testing the server and its clients. Off unless enable-debug-command. */
#include <time.h>

#include "commands/server/debug_data.h"
#include "commands/string/strings.h"
#include "keyspace/sweep.h"
#include "persist/loading.h"
#include "persist/saving.h"
#include "repl/history.h"

enum { LONGEST_SLEEP_SECONDS = 3600 };

static void debug_sleep(Call *call) {
    double seconds;
    if (!arg_double(call, call->argv[2], &seconds)) return;
    int64_t us = (int64_t)(MIN(MAX(seconds, 0), LONGEST_SLEEP_SECONDS) * US_PER_SECOND);
    nanosleep(&(struct timespec){us / US_PER_SECOND, us % US_PER_SECOND * NS_PER_US}, NULL);
    reply_ok(call->reply);
}

static void set_active_expire(Call *call) {
    sweep_enabled = !slice_is(call->argv[2], "0");
    reply_ok(call->reply);
}

/* Unlike in Valkey the keys replicate, so that a replica never drifts. */
static void populate(Call *call) {
    int64_t count, size = 0;
    if (!arg_count(call, call->argv[2], &count)) return;
    if (call->argc > 4 &&
        !(arg_count(call, call->argv[4], &size) && check_string_length(call, (size_t)size)))
        return;
    if (expiry_holds) {
        reply_error(call->reply, "ERR DEBUG POPULATE needs a primary that takes writes");
        return;
    }
    Buffer name = {0}, value = {0};
    for (int64_t i = 0; i < count; i++) {
        name.length = value.length = 0;
        buffer_append(&name, call->argc > 3 ? call->argv[3] : S("key"));
        buffer_append_byte(&name, ':');
        buffer_append(&name, INTEGER_TEXT(i));
        buffer_append(&value, S("value:"));
        buffer_append(&value, INTEGER_TEXT(i));
        Key key;
        key_open(&key, call->scope, call->scope->db, buffer_slice(&name), KEY_WRITE);
        if (key.object) continue;
        key_put_string(&key, buffer_slice(&value), NO_DEADLINE);
        if (size) string_edit(key_edit(&key), (size_t)size);
        key_changed(&key, EVENT_STRING, NULL);
        REPLICATE_AS(call, S("SET"), key.name, string_value(key.object));
    }
    buffer_free(&name);
    buffer_free(&value);
    reply_ok(call->reply);
}

static void reload(Call *call) {
    Buffer error = {0};
    if (call->flags & CALL_IN_TRANSACTION) {
        reply_error(call->reply, "ERR DEBUG RELOAD can't run inside a transaction");
    } else if (loading_is_async()) {
        reply_error(call->reply, "ERR Can't reload: a load is in progress");
    } else if (snapshot_reload(&error)) {
        reply_ok(call->reply);
    } else {
        reply_errorf(call->reply, "ERR Can't reload: %s", buffer_text(&error));
    }
    buffer_free(&error);
}

static void change_history_id(Call *call) {
    history_rename();
    reply_ok(call->reply);
}

static void debug_panic(Call *call) {
    panic("DEBUG PANIC was called");
}

static void help(Call *call);

static const struct {
    const char *word;
    size_t fewest_arguments, most_arguments;
    void (*run)(Call *call);
    const char *help;
} actions[] = {
    {"sleep", 1, 1, debug_sleep, "SLEEP seconds: holds up every client."},
    {"set-active-expire", 1, 1, set_active_expire,
     "SET-ACTIVE-EXPIRE 0|1: stops or starts the search for expired keys."},
    {"populate", 1, 3, populate, "POPULATE count [prefix [size]]: adds string keys."},
    {"reload", 0, 0, reload, "RELOAD: saves the dump and loads it again."},
    {"digest", 0, 0, debug_digest, "DIGEST: gives a sum of all the data."},
    {"digest-value", 0, SIZE_MAX, debug_digest_value,
     "DIGEST-VALUE [key ...]: gives a sum of each key's value."},
    {"object", 1, 2, debug_object, "OBJECT key [FAST]: tells how a value is stored."},
    {"change-repl-id", 0, 0, change_history_id,
     "CHANGE-REPL-ID: takes a new replication id, so that the next sync is a full one."},
    {"panic", 0, 0, debug_panic, "PANIC: crashes the server."},
    {"help", 0, 0, help, "HELP: lists these."},
};

static void help(Call *call) {
    reply_array(call->reply, COUNT_OF(actions));
    for (size_t i = 0; i < COUNT_OF(actions); i++) reply_status(call->reply, actions[i].help);
}

static void debug(Call *call) {
    size_t given = call->argc - 2;
    for (size_t i = 0; i < COUNT_OF(actions); i++) {
        if (!slice_is(call->argv[1], actions[i].word)) continue;
        if (given < actions[i].fewest_arguments || given > actions[i].most_arguments) break;
        actions[i].run(call);
        return;
    }
    call_fail_subcommand(call);
}

/* clang-format off */
static Command rows[] = {
    {.name = "debug", .run = debug, .arity = -2, .since = "1.0.0",
     .syntax = "action [argument ...]",
     .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_ANYTIME | CMD_EXCLUSIVE | CMD_DEBUGGING,
     .summary = "Aids for testing; DEBUG HELP lists them."},
};
/* clang-format on */
COMMAND_FAMILY("server", rows);
