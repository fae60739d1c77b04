/* The Persistence section. */
#include "persist/aof.h"
#include "persist/aof_rewrite.h"
#include "persist/aof_tail.h"
#include "persist/live_snapshot.h"
#include "persist/loading.h"
#include "persist/saving.h"
#include "report/sections/tables.h"

static void report_dump(Report *report, const SnapshotProgress *snapshot) {
    SaveStatus dump = saving_status();
    bool saving = saving_is_in_background();
    double done = share_of((double)snapshot->keys_done, (double)snapshot->keys_total);
    const Figure figures[] = {
        {"loading", NUMBER(loading_is_active()), AS_GAUGE("loading_dump_file")},
        {"async_loading", NUMBER(loading_is_async())},
        {"current_cow_peak", NUMBER(snapshot->copied_peak)},
        {"current_cow_size", NUMBER(snapshot->copied_bytes)},
        {"current_cow_size_age", NUMBER(0)},
        {"current_fork_perc", REAL(100 * done, 2)},
        {"current_save_keys_processed", NUMBER(snapshot->keys_done)},
        {"current_save_keys_total", NUMBER(snapshot->keys_total)},
        {"rdb_changes_since_last_save", NUMBER(dump.unsaved_changes), AS_GAUGE(SAME_NAME)},
        {"rdb_bgsave_in_progress", NUMBER(saving), AS_GAUGE(SAME_NAME)},
        {"rdb_last_save_time", NUMBER(saving_last_success()),
         AS_GAUGE("rdb_last_save_timestamp_seconds")},
        {"rdb_last_bgsave_status", STATE(!dump.failed, "ok", "err"), AS_GAUGE(SAME_NAME)},
        {"rdb_last_bgsave_time_sec", NUMBER(dump.seconds_taken),
         AS_GAUGE("rdb_last_bgsave_duration_sec")},
        {"rdb_current_bgsave_time_sec", NUMBER(saving ? seconds_since(snapshot->started_at) : -1),
         AS_GAUGE("rdb_current_bgsave_duration_sec")},
        {"rdb_saves", NUMBER(dump.attempts)},
        {"rdb_last_cow_size", NUMBER(dump.copied_bytes), AS_GAUGE("rdb_last_cow_size_bytes")},
        {"rdb_last_load_keys_expired", NUMBER(snapshot_last_load()->keys_expired)},
        {"rdb_last_load_keys_loaded", NUMBER(snapshot_last_load()->keys_loaded)},
    };
    REPORT(report, figures);
}

static void report_load(Report *report) {
    LoadProgress load = loading_progress();
    const Figure figures[] = {
        {"loading_start_time", NUMBER(load.started_unix_seconds)},
        {"loading_total_bytes", NUMBER(load.total_bytes)},
        {"loading_loaded_bytes", NUMBER(load.loaded_bytes)},
        {"loading_loaded_perc", REAL(100 * load.share, 2)},
        {"loading_eta_seconds", REAL(load.seconds_left, 0)},
    };
    REPORT(report, figures);
}

static void report_append_only(Report *report, const SnapshotProgress *snapshot) {
    const RewriteHistory *history = rewrite_history();
    TailStatus tail = tail_status();
    bool rewriting = rewrite_is_running();
    const Figure figures[] = {
        {"aof_enabled", NUMBER(aof_is_on()), AS_GAUGE(SAME_NAME)},
        {"aof_rewrite_in_progress", NUMBER(rewriting), AS_GAUGE(SAME_NAME)},
        {"aof_rewrite_scheduled", NUMBER(aof_rewrite_is_scheduled()), AS_GAUGE(SAME_NAME)},
        {"aof_last_rewrite_time_sec", NUMBER(history->seconds_taken),
         AS_GAUGE("aof_last_rewrite_duration_sec")},
        {"aof_current_rewrite_time_sec",
         NUMBER(rewriting ? seconds_since(snapshot->started_at) : -1),
         AS_GAUGE("aof_current_rewrite_duration_sec")},
        {"aof_last_bgrewrite_status", STATE(!history->failures_in_a_row, "ok", "err"),
         AS_GAUGE(SAME_NAME)},
        {"aof_rewrites", NUMBER(history->attempts)},
        {"aof_rewrites_consecutive_failures", NUMBER(history->failures_in_a_row)},
        {"aof_last_write_status", STATE(!tail.error, "ok", "err"), AS_GAUGE(SAME_NAME)},
        {"aof_last_cow_size", NUMBER(history->copied_bytes), AS_GAUGE("aof_last_cow_size_bytes")},
        {"module_fork_in_progress", NUMBER(0)},
        {"module_fork_last_cow_size", NUMBER(0)},
        {"slot_migration_fork_in_progress", NUMBER(0)},
    };
    REPORT(report, figures);
    if (!aof_is_on()) return;
    const Figure while_on[] = {
        {"aof_current_size", NUMBER(aof_size()), AS_GAUGE("aof_current_size_bytes")},
        {"aof_base_size", NUMBER(history->size_after), AS_GAUGE("aof_base_size_bytes")},
        {"aof_pending_rewrite", NUMBER(aof_rewrite_is_scheduled())},
        {"aof_buffer_length", NUMBER(tail.unwritten)},
        {"aof_pending_bio_fsync", NUMBER(tail.syncing)},
        {"aof_delayed_fsync", NUMBER(tail.slow_syncs), AS_GAUGE(SAME_NAME)},
    };
    REPORT(report, while_on);
}

void report_persistence(Report *report) {
    SnapshotProgress snapshot = live_snapshot_progress();
    report_dump(report, &snapshot);
    if (loading_is_active() || loading_is_async()) report_load(report);
    report_append_only(report, &snapshot);
}
