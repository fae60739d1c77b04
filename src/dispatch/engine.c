#include "dispatch/engine.h"

#include "dispatch/dispatch.h"
#include "notify/pubsub.h"
#include "notify/tracking.h"
#include "notify/waiters.h"
#include "notify/watch.h"
#include "stats/commandlog.h"
#include "stats/commands.h"

static void key_was_changed(const Key *key) {
    watch_key_changed(key);
    tracking_key_changed(key);
    waiters_key_changed(key);
}

static void database_is_replaced(Scope *scope, int db, int source) {
    watch_database_replaced(db, source);
    waiters_database_replaced(scope, db);
}

static void error_was_given(Reply *reply, Slice message) {
    const Call *call = this_executor->call;
    stats_count_error(reply, message);
    if (call && call->reply == reply && call_is_replicated(call) &&
        !(call->flags & CALL_IN_SCRIPT)) {
        replication_hooks.failed(call, message);
    }
}

void engine_init(size_t workers) {
    headers_init();
    commands_init();
    databases_init();
    executors_init(workers);
    stats_init();
    commandlog_init();
    keyspace_hooks = (KeyspaceHooks){.changed = key_was_changed,
                                     .announce = pubsub_announce,
                                     .replacing = database_is_replaced,
                                     .finish = dispatch_finish};
    reply_error_hook = error_was_given;
}
