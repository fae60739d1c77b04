/* INFO's Replication section. */
#include <inttypes.h>

#include "config/replication.h"
#include "repl/failover.h"
#include "repl/full_sync.h"
#include "repl/history.h"
#include "repl/replicas.h"
#include "repl/role.h"
#include "repl/upstream.h"
#include "server/info.h"

static int64_t seconds_since(int64_t monotonic_ms) {
    return (clock_monotonic_ms() - monotonic_ms) / MS_PER_SECOND;
}

static void write_transfer(Buffer *out, const Handshake *handshake) {
    int64_t total = handshake->total_bytes, received = handshake->received_bytes;
    info_number(out, "master_sync_total_bytes", total);
    info_number(out, "master_sync_read_bytes", received);
    info_number(out, "master_sync_left_bytes", total - received);
    buffer_printf(out, "master_sync_perc:%.2f\r\n",
                  total ? 100 * (double)received / (double)total : 0);
    info_number(out, "master_sync_last_io_seconds_ago", seconds_since(handshake->heard_at));
}

static void write_link(Buffer *out) {
    bool up = upstream_is_up();
    bool syncing = upstream.handshake && upstream.handshake->stage == STAGE_RECEIVING;
    int64_t unapplied = up ? (int64_t)PEEK(upstream.client->input_bytes) : 0;
    info_text(out, "master_host", replication_settings.primary_host);
    info_number(out, "master_port", replication_settings.primary_port);
    info_text(out, "master_link_status", up ? "up" : "down");
    info_number(out, "master_last_io_seconds_ago", up ? seconds_since(upstream.heard_at) : -1);
    info_number(out, "master_sync_in_progress", syncing);
    info_number(out, "slave_read_repl_offset", history_offset() + unapplied);
    info_number(out, "slave_repl_offset", history_offset());
    /* These two are of dual-channel syncs. */
    info_number(out, "replicas_repl_buffer_size", 0);
    info_number(out, "replicas_repl_buffer_peak", 0);
    if (syncing) write_transfer(out, upstream.handshake);
    if (!up) {
        info_number(out, "master_link_down_since_seconds",
                    upstream.down_since ? seconds_since(upstream.down_since) : -1);
    }
    if (upstream.error) info_text(out, "master_link_error", upstream.error);
    info_number(out, "slave_priority", replication_settings.priority);
    info_number(out, "slave_read_only", replication_settings.read_only);
    info_number(out, "replica_announced", replication_settings.announced);
}

static void write_replicas(Buffer *out) {
    static const char *const states[] = {
        [REPLICA_WAITING] = "wait_bgsave",    [REPLICA_SAVING] = "wait_bgsave",
        [REPLICA_TRANSFERRING] = "send_bulk", [REPLICA_LOADING] = "online",
        [REPLICA_ONLINE] = "online",
    };
    Buffer lines = {0};
    int64_t count = 0;
    FOR_EACH_REPLICA (replica) {
        if (replica->state == REPLICA_DISMISSED) continue;
        buffer_printf(&lines,
                      "slave%" PRId64 ":ip=%s,port=%" PRId64 ",state=%s,offset=%" PRId64
                      ",lag=%" PRId64 ",type=replica\r\n",
                      count++, replica->ip, replica->port, states[replica->state],
                      MAX(replica->applied, 0),
                      replica_is_online(replica) ? replica_lag(replica) : 0);
    }
    info_number(out, "connected_slaves", count);
    if (replication_settings.fewest_replicas && replication_settings.most_lag) {
        info_number(out, "min_slaves_good_slaves", replicas_keeping_up());
    }
    buffer_append(out, buffer_slice(&lines));
    buffer_free(&lines);
    info_number(out, "replicas_waiting_psync", 0); /* of dual-channel syncs */
}

void info_write_replication(Buffer *out) {
    static const char *const failovers[] = {"no-failover", "waiting-for-sync",
                                            "failover-in-progress"};
    bool kept = history_is_kept();
    int64_t start = kept ? (int64_t)journal_backlog_start() : history_offset();
    info_text(out, "role", role_is_replica() ? "slave" : "master");
    if (role_is_replica()) write_link(out);
    write_replicas(out);
    info_text(out, "master_failover_state", failovers[failover_state()]);
    info_text(out, "master_replid", history.id);
    info_text(out, "master_replid2", history.former_id);
    info_number(out, "master_repl_offset", history_offset());
    info_number(out, "second_repl_offset", history.branched_at < 0 ? -1 : history.branched_at + 1);
    info_number(out, "repl_backlog_active", kept);
    info_number(out, "repl_backlog_size", replication_settings.backlog_size);
    info_number(out, "repl_backlog_first_byte_offset", kept ? start + 1 : 0);
    info_number(out, "repl_backlog_histlen", history_offset() - start);
}
