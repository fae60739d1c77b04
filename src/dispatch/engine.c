#include "dispatch/engine.h"

#include "config/cluster.h"
#include "config/process.h"
#include "config/scripting.h"
#include "dispatch/dispatch.h"
#include "dispatch/flights.h"
#include "dispatch/lanes.h"
#include "notify/pubsub.h"
#include "notify/tracking.h"
#include "notify/waiters.h"
#include "notify/watch.h"
#include "stats/commandlog.h"
#include "stats/commands.h"
#include "stats/hot_keys.h"
#include "stats/slots.h"

static void key_was_changed(const Key *key) {
    watch_key_changed(key);
    tracking_key_changed(key);
    waiters_key_changed(key);
    flights_key_changed(key);
}

static void database_is_replaced(Scope *scope, int db, int source) {
    watch_database_replaced(db, source);
    waiters_database_replaced(scope, db);
}

static void error_was_given(Reply *reply, Slice message) {
    const Call *call = this_executor->call;
    if (this_executor->scope->tentative) return;
    stats_count_error(reply, message);
    if (call && call->reply == reply && call_is_replicated(call) &&
        !(call->flags & CALL_IN_SCRIPT) && !lanes_note_error(call, message)) {
        replication_hooks.failed(call, message);
    }
}

/* More partitions keep workers' streaks apart, but each is a cache line in every database. Servers
 * with one hash seed must agree on the count, or their cursors would differ. */
static unsigned partitions_for(size_t workers) {
    enum { FOR_EACH_WORKER = 4096, MOST_SHARDS = 1 << 20 };
    if (workers == 1 || *process_settings.hash_seed) return FEWEST_PARTITIONS;
    size_t wanted = MIN(workers * FOR_EACH_WORKER, MOST_SHARDS / (size_t)database_count());
    unsigned count = FEWEST_PARTITIONS;
    while (count < MOST_PARTITIONS && count < wanted) count *= 2;
    return count;
}

void engine_init(size_t workers) {
    headers_init();
    commands_init();
    if (cluster_settings.enabled) {
        partitions_init(PLACED_BY_SLOT, SLOT_COUNT);
    } else {
        partitions_init(scripting_settings.parallel ? PLACED_BY_TAG : PLACED_BY_KEY,
                        partitions_for(workers));
    }
    databases_init();
    executors_init(workers);
    stats_init();
    if (cluster_settings.enabled) slot_stats_init();
    commandlog_init();
    hot_keys_init();
    keyspace_hooks = (KeyspaceHooks){.changed = key_was_changed,
                                     .announce = pubsub_announce,
                                     .replacing = database_is_replaced,
                                     .finish = dispatch_finish};
    reply_error_hook = error_was_given;
}
