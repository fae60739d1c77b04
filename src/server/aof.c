/* The service that keeps the append-only file ahead of the replies, and rewrites it. */
#include "persist/aof.h"

#include "base/clock.h"
#include "base/log.h"
#include "config/aof.h"
#include "executor/executor.h"
#include "persist/aof_guard.h"
#include "persist/aof_rewrite.h"
#include "persist/aof_tail.h"
#include "persist/child.h"
#include "server/info.h"
#include "server/service.h"

static void before_send(void) {
    if (atomic_load_explicit(&tail_is_watched, memory_order_relaxed)) aof_guard_replies();
}

static void tick(void) {
    tail_retry();
    executor_enter();
    tail_pause_syncs(aof_settings.no_sync_during_rewrite && child_job());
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

static void write_info(Buffer *out) {
    const RewriteHistory *history = rewrite_history();
    TailStatus tail = tail_status();
    bool running = rewrite_is_running();
    int64_t running_ms = clock_monotonic_ms() - child_progress().started_at;
    info_number(out, "aof_enabled", aof_is_on());
    info_number(out, "aof_rewrite_in_progress", running);
    info_number(out, "aof_rewrite_scheduled", aof_rewrite_is_scheduled());
    info_number(out, "aof_last_rewrite_time_sec", history->seconds_taken);
    info_number(out, "aof_current_rewrite_time_sec", running ? running_ms / MS_PER_SECOND : -1);
    info_text(out, "aof_last_bgrewrite_status", history->failures_in_a_row ? "err" : "ok");
    info_number(out, "aof_rewrites", (int64_t)history->attempts);
    info_number(out, "aof_rewrites_consecutive_failures", (int64_t)history->failures_in_a_row);
    info_text(out, "aof_last_write_status", tail.error ? "err" : "ok");
    info_number(out, "aof_last_cow_size", (int64_t)history->copied_bytes);
    info_number(out, "module_fork_in_progress", 0);
    info_number(out, "module_fork_last_cow_size", 0);
    info_number(out, "slot_migration_fork_in_progress", 0);
    if (!aof_is_on()) return;
    info_number(out, "aof_current_size", (int64_t)aof_size());
    info_number(out, "aof_base_size", (int64_t)history->size_after);
    info_number(out, "aof_pending_rewrite", aof_rewrite_is_scheduled());
    info_number(out, "aof_buffer_length", (int64_t)tail.unwritten);
    info_number(out, "aof_pending_bio_fsync", tail.syncing);
    info_number(out, "aof_delayed_fsync", (int64_t)tail.slow_syncs);
}

const Service aof_service = {
    .start = aof_start,
    .tick = tick,
    .before_send = before_send,
    .stop = stop,
    .section = "persistence",
    .write_info = write_info,
};
