/* The Replication section. */
#include "base/integer.h"
#include "repl/failover.h"
#include "repl/history.h"
#include "repl/replicas.h"
#include "repl/role.h"
#include "repl/upstream.h"
#include "report/sections/tables.h"

static void report_one(Report *report, Figure figure) {
    report->render(report, NULL, &figure, 1);
}

static void report_transfer(Report *report, const Handshake *handshake) {
    int64_t total = handshake->total_bytes, received = handshake->received_bytes;
    const Figure figures[] = {
        {"master_sync_total_bytes", NUMBER(total)},
        {"master_sync_read_bytes", NUMBER(received)},
        {"master_sync_left_bytes", NUMBER(total - received)},
        {"master_sync_perc", REAL(100 * share_of((double)received, (double)total), 2)},
        {"master_sync_last_io_seconds_ago", NUMBER(seconds_since(handshake->heard_at))},
    };
    REPORT(report, figures);
}

static void report_link(Report *report) {
    bool up = upstream_is_up();
    bool syncing = upstream.handshake && upstream.handshake->stage == STAGE_RECEIVING;
    int64_t unapplied = up ? (int64_t)PEEK(upstream.client->input_bytes) : 0;
    const Figure link[] = {
        {"master_host", STRING(replication_settings.primary_host), AS_LABEL(SAME_NAME)},
        {"master_port", NUMBER(replication_settings.primary_port), AS_LABEL(SAME_NAME)},
        {"master_link_status", STATE(up, "up", "down"), AS_GAUGE("master_link_up")},
        {"master_last_io_seconds_ago", NUMBER(up ? seconds_since(PEEK(upstream.heard_at)) : -1),
         AS_GAUGE(SAME_NAME)},
        {"master_sync_in_progress", NUMBER(syncing), AS_GAUGE(SAME_NAME)},
        {"slave_read_repl_offset", NUMBER(history_offset() + unapplied)},
        {"slave_repl_offset", NUMBER(history_offset()), AS_GAUGE(SAME_NAME)},
        /* These two are of dual-channel syncs. */
        {"replicas_repl_buffer_size", NUMBER(0)},
        {"replicas_repl_buffer_peak", NUMBER(0)},
    };
    REPORT(report, link);
    if (syncing) report_transfer(report, upstream.handshake);
    if (!up) {
        int64_t seconds = upstream.down_since ? seconds_since(upstream.down_since) : -1;
        report_one(report, (Figure){"master_link_down_since_seconds", NUMBER(seconds)});
    }
    if (upstream.error) report_one(report, (Figure){"master_link_error", STRING(upstream.error)});
    const Figure settings[] = {
        {"slave_priority", NUMBER(replication_settings.priority), AS_GAUGE(SAME_NAME)},
        {"slave_read_only", NUMBER(replication_settings.read_only)},
        {"replica_announced", NUMBER(replication_settings.announced)},
    };
    REPORT(report, settings);
}

static void report_replica(Report *report, const Replica *replica, int64_t number) {
    static const char *const states[] = {
        [REPLICA_WAITING] = "wait_bgsave",    [REPLICA_SAVING] = "wait_bgsave",
        [REPLICA_TRANSFERRING] = "send_bulk", [REPLICA_LOADING] = "online",
        [REPLICA_ONLINE] = "online",
    };
    int64_t applied = PEEK(replica->applied);
    const Figure figures[] = {
        {"ip", STRING(replica->ip), AS_LABEL("slave_ip")},
        {"port", NUMBER(replica->port), AS_LABEL("slave_port")},
        {"state", STRING(states[PEEK(replica->state)]), AS_LABEL("slave_state")},
        {"offset", NUMBER(MAX(applied, 0)), AS_GAUGE("connected_slave_offset_bytes")},
        {"lag", NUMBER(replica_is_online(replica) ? replica_lag(replica) : 0),
         AS_GAUGE("connected_slave_lag_seconds")},
        {"type", STRING("replica")},
    };
    REPORT_MEMBER(report, "slave", INTEGER_TEXT(number), figures);
}

static void report_replicas(Report *report) {
    int64_t count = 0, number = 0;
    FOR_EACH_REPLICA (replica) count += PEEK(replica->state) != REPLICA_DISMISSED;
    report_one(report, (Figure){"connected_slaves", NUMBER(count), AS_GAUGE(SAME_NAME)});
    if (replication_settings.fewest_replicas && replication_settings.most_lag) {
        report_one(report, (Figure){"min_slaves_good_slaves", NUMBER(replicas_keeping_up())});
    }
    FOR_EACH_REPLICA (replica) {
        if (PEEK(replica->state) != REPLICA_DISMISSED) report_replica(report, replica, number++);
    }
}

static void report_history(Report *report) {
    static const char *const failovers[] = {"no-failover", "waiting-for-sync",
                                            "failover-in-progress"};
    bool kept = history_is_kept();
    /* In this order, since both move on. */
    int64_t start = kept ? (int64_t)journal_backlog_start() : 0;
    int64_t offset = history_offset();
    const Figure figures[] = {
        {"replicas_waiting_psync", NUMBER(0)}, /* of dual-channel syncs */
        {"master_failover_state", STRING(failovers[failover_state()])},
        {"master_replid", STRING(history.id)},
        {"master_replid2", STRING(history.former_id)},
        {"master_repl_offset", NUMBER(offset), AS_GAUGE(SAME_NAME)},
        {"second_repl_offset", NUMBER(history.branched_at < 0 ? -1 : history.branched_at + 1),
         AS_GAUGE(SAME_NAME)},
        {"repl_backlog_active", NUMBER(kept), AS_GAUGE("repl_backlog_is_active")},
        {"repl_backlog_size", NUMBER(replication_settings.backlog_size),
         AS_GAUGE("replication_backlog_bytes")},
        {"repl_backlog_first_byte_offset", NUMBER(kept ? start + 1 : 0), AS_GAUGE(SAME_NAME)},
        {"repl_backlog_histlen", NUMBER(kept ? offset - start : 0),
         AS_GAUGE("repl_backlog_history_bytes")},
    };
    REPORT(report, figures);
}

void report_replication(Report *report) {
    report_one(report, (Figure){"role", STATE(role_is_replica(), "slave", "master")});
    if (role_is_replica()) report_link(report);
    report_replicas(report);
    report_history(report);
}
