/* The service that keeps the append-only file ahead of the replies, and rewrites it. */
#include "persist/aof.h"

#include "base/log.h"
#include "config/aof.h"
#include "executor/executor.h"
#include "persist/aof_guard.h"
#include "persist/aof_rewrite.h"
#include "persist/aof_tail.h"
#include "persist/live_snapshot.h"
#include "server/service.h"
#include "stats/stalls.h"

static void before_send(void) {
    if (!atomic_load_explicit(&tail_is_watched, memory_order_relaxed)) return;
    int64_t started = clock_monotonic_ns();
    aof_guard_replies();
    stalls_suspect_disk("append-only-file", started);
}

static void tick(void) {
    tail_retry();
    executor_enter();
    tail_pause_syncs(aof_settings.no_sync_during_rewrite && live_snapshot_job());
    if (aof_guard_is_stale() || aof_rewrite_is_due()) {
        executor_enter_exclusive();
        aof_guard_update();
        if (aof_rewrite_is_due()) aof_rewrite();
    }
    executor_leave();
}

static bool stop(unsigned options) {
    if (aof_finish() || (options & SHUTDOWN_FORCE)) return true;
    log_warning("Not stopping, because the append-only file lacks some of the data");
    return false;
}

const Service aof_service = {
    .name = "persistence",
    .start = aof_start,
    .tick = tick,
    .before_send = before_send,
    .stop = stop,
};
