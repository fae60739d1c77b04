/* MULTI, EXEC and WATCH. */
#include "session/transaction.h"
#include "dispatch/dispatch.h"
#include "notify/watch.h"

static void multi(Call *call) {
    transaction_begin(call->client);
    reply_ok(call->reply);
}

static void exec(Call *call) {
    if (call->client->transaction) {
        transaction_commit(call, dispatch_queued);
    } else {
        reply_error(call->reply, "ERR EXEC without MULTI");
    }
}

static void discard(Call *call) {
    if (!call->client->transaction) {
        reply_error(call->reply, "ERR DISCARD without MULTI");
        return;
    }
    transaction_discard(call->client);
    reply_ok(call->reply);
}

/* A busy server is in the middle of someone's write, so a key is not expired then, only noted. */
static void watch(Call *call) {
    if (server_is_busy()) call->scope->traits |= SCOPE_NO_EXPIRY;
    for (size_t i = 1; i < call->argc; i++) {
        Key key;
        call_open_any(call, &key, call->argv[i], KEY_QUIET);
        watch_add(call->client, &key);
    }
    reply_ok(call->reply);
}

static void unwatch(Call *call) {
    watch_clear(call->client, false);
    reply_ok(call->reply);
}

/* clang-format off */
static Command rows[] = {
    {.name = "multi", .run = multi, .arity = 1, .since = "1.2.0",
     .flags = CMD_NOSCRIPT | CMD_ANYTIME | CMD_FAST | CMD_ALLOW_BUSY | CMD_NO_MULTI |
              CMD_OPENS_TRANSACTION,
     .categories = ACL_TRANSACTION,
     .summary = "Starts queueing commands, to run them as one."},
    {.name = "exec", .run = exec, .arity = 1, .since = "1.2.0",
     .flags = CMD_NOSCRIPT | CMD_ANYTIME | CMD_SKIP_LOG | CMD_UNQUEUED | CMD_RUNS_TRANSACTION,
     .categories = ACL_TRANSACTION,
     .summary = "Runs the queue, unless a watched key has changed."},
    {.name = "discard", .run = discard, .arity = 1, .since = "2.0.0",
     .flags = CMD_NOSCRIPT | CMD_ANYTIME | CMD_FAST | CMD_ALLOW_BUSY | CMD_UNQUEUED,
     .categories = ACL_TRANSACTION,
     .summary = "Throws the queue away."},
    {.name = "watch", .run = watch, .arity = -2, .since = "2.2.0", .syntax = "key ...",
     .flags = CMD_NOSCRIPT | CMD_ANYTIME | CMD_FAST | CMD_ALLOW_BUSY | CMD_NO_MULTI,
     .categories = ACL_TRANSACTION, .keys = {KEYS_FROM(1, -1, 1, IS_INSPECTED)},
     .summary = "Makes the next EXEC fail if any of these keys changes first."},
    {.name = "unwatch", .run = unwatch, .arity = 1, .since = "2.2.0",
     .flags = CMD_NOSCRIPT | CMD_ANYTIME | CMD_FAST | CMD_ALLOW_BUSY,
     .categories = ACL_TRANSACTION,
     .summary = "Ends every watch."},
};
/* clang-format on */
COMMAND_FAMILY("transactions", rows);
