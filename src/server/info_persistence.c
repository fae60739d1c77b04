/* INFO's Persistence section. */
#include <inttypes.h>

#include "base/clock.h"
#include "persist/aof.h"
#include "persist/aof_rewrite.h"
#include "persist/aof_tail.h"
#include "persist/child.h"
#include "persist/loading.h"
#include "persist/saving.h"
#include "server/info.h"

static void saving_write_info(Buffer *out) {
    SaveStatus dump = saving_status();
    bool running = saving_is_in_background();
    int64_t running_ms = clock_monotonic_ms() - child_progress().started_at;
    buffer_printf(out,
                  "rdb_changes_since_last_save:%" PRIu64 "\r\n"
                  "rdb_bgsave_in_progress:%d\r\n"
                  "rdb_last_save_time:%" PRId64 "\r\n"
                  "rdb_last_bgsave_status:%s\r\n"
                  "rdb_last_bgsave_time_sec:%" PRId64 "\r\n"
                  "rdb_current_bgsave_time_sec:%" PRId64 "\r\n"
                  "rdb_saves:%" PRIu64 "\r\n"
                  "rdb_last_cow_size:%zu\r\n"
                  "rdb_last_load_keys_expired:%zu\r\n"
                  "rdb_last_load_keys_loaded:%zu\r\n",
                  dump.unsaved_changes, running, saving_last_success(), dump.failed ? "err" : "ok",
                  dump.seconds_taken, running ? running_ms / MS_PER_SECOND : -1, dump.attempts,
                  dump.copied_bytes, snapshot_last_load()->keys_expired,
                  snapshot_last_load()->keys_loaded);
}

static void loading_write_info(Buffer *out) {
    if (!loading_is_active()) return;
    LoadProgress load = loading_progress();
    buffer_printf(out,
                  "loading_start_time:%" PRId64 "\r\n"
                  "loading_total_bytes:%" PRIu64 "\r\n"
                  "loading_loaded_bytes:%" PRIu64 "\r\n"
                  "loading_loaded_perc:%.2f\r\n"
                  "loading_eta_seconds:%.0f\r\n",
                  load.started_unix_seconds, load.total_bytes, load.loaded_bytes, 100 * load.share,
                  load.seconds_left);
}

static void aof_write_info(Buffer *out) {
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

void info_write_persistence(Buffer *out) {
    ChildProgress child = child_progress();
    int64_t age_ms = child.measured_at ? clock_monotonic_ms() - child.measured_at : 0;
    buffer_printf(out,
                  "loading:%d\r\n"
                  "async_loading:0\r\n"
                  "current_cow_peak:%zu\r\n"
                  "current_cow_size:%zu\r\n"
                  "current_cow_size_age:%" PRId64 "\r\n"
                  "current_fork_perc:%.2f\r\n"
                  "current_save_keys_processed:%zu\r\n"
                  "current_save_keys_total:%zu\r\n",
                  loading_is_active(), child.copied_peak, child.copied_bytes,
                  age_ms / MS_PER_SECOND,
                  child.keys_total ? 100 * (double)child.keys_done / (double)child.keys_total : 0,
                  child.keys_done, child.keys_total);
    saving_write_info(out);
    loading_write_info(out);
    aof_write_info(out);
}
