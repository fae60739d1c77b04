/* MULTI, EXEC and WATCH. */
#include "engine/transaction.h"
#include "engine/watch.h"

static void multi(Call *call) {
    transaction_begin(call->client);
    reply_ok(call->reply);
}

static void exec(Call *call) {
    if (call->client->transaction) {
        transaction_commit(call);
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
    if (server_is_busy()) call->scope->traits |= SCOPE_REPLAY;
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
#define CONTROLS (CMD_NOSCRIPT | CMD_ANYTIME | CMD_FAST | CMD_ALLOW_BUSY)

static Command rows[] = {
    {"multi", multi, 1, CONTROLS | CMD_NO_MULTI, ACL_TRANSACTION, NO_KEYS, "1.2.0", "",
     "Starts queueing commands, to run them as one."},
    {"exec", exec, 1, CMD_NOSCRIPT | CMD_ANYTIME | CMD_SKIP_LOG | CMD_UNQUEUED | CMD_COMMITS,
     ACL_TRANSACTION, NO_KEYS, "1.2.0", "", "Runs the queue, unless a watched key has changed."},
    {"discard", discard, 1, CONTROLS | CMD_UNQUEUED, ACL_TRANSACTION, NO_KEYS, "2.0.0", "",
     "Throws the queue away."},
    {"watch", watch, -2, CONTROLS | CMD_NO_MULTI, ACL_TRANSACTION, {KEYS_FROM(1, -1, 1, USE_RO)},
     "2.2.0", "key ...", "Makes the next EXEC fail if any of these keys changes first."},
    {"unwatch", unwatch, 1, CONTROLS, ACL_TRANSACTION, NO_KEYS, "2.2.0", "", "Ends every watch."},
};
/* clang-format on */
COMMAND_FAMILY("transactions", rows);
