/* The Stats section. */
#include "notify/pubsub.h"
#include "report/rates.h"
#include "report/sections/tables.h"
#include "stats/commandlog.h"

static uint64_t ms_since(Gauge start) {
    return gauge_value(start) ? (uint64_t)(clock_monotonic_ms() - gauge_value(start)) : 0;
}

static Value kbps(uint64_t bytes_a_second) {
    return (Value)REAL((double)bytes_a_second / KIB, 2);
}

static void report_traffic(Report *report) {
    uint64_t imported = counter_total(COUNT_SLOT_IMPORT_BYTES);
    uint64_t exported = counter_total(COUNT_SLOT_EXPORT_BYTES);
    uint64_t repl_input = counter_total(COUNT_REPL_INPUT_BYTES);
    uint64_t repl_output = counter_total(COUNT_REPL_OUTPUT_BYTES);
    const Figure figures[] = {
        {"total_connections_received", COUNTED(COUNT_CONNECTIONS),
         AS_COUNTER("connections_received_total")},
        {"total_commands_processed", NUMBER(survey_commands(&report->survey)->sum.calls),
         AS_COUNTER("commands_processed_total")},
        {"instantaneous_ops_per_sec", NUMBER(rate_of(RATE_COMMANDS))},
        {"total_net_input_bytes", NUMBER(counter_total(COUNT_INPUT_BYTES) + repl_input),
         AS_COUNTER("net_input_bytes_total")},
        {"total_net_output_bytes",
         NUMBER(counter_total(COUNT_OUTPUT_BYTES) + repl_output + exported),
         AS_COUNTER("net_output_bytes_total")},
        {"total_net_repl_input_bytes", NUMBER(repl_input - MIN(imported, repl_input))},
        {"total_net_repl_output_bytes", NUMBER(repl_output)},
        {"total_net_cluster_slot_import_bytes", NUMBER(imported)},
        {"total_net_cluster_slot_export_bytes", NUMBER(exported)},
        {"instantaneous_input_kbps", kbps(rate_of(RATE_INPUT) + rate_of(RATE_REPL_INPUT))},
        {"instantaneous_output_kbps", kbps(rate_of(RATE_OUTPUT) + rate_of(RATE_REPL_OUTPUT))},
        {"instantaneous_input_repl_kbps", kbps(rate_of(RATE_REPL_INPUT))},
        {"instantaneous_output_repl_kbps", kbps(rate_of(RATE_REPL_OUTPUT))},
        {"rejected_connections", COUNTED(COUNT_REJECTED_CONNECTIONS),
         AS_COUNTER("rejected_connections_total")},
        {"sync_full", COUNTED(COUNT_FULL_SYNCS), AS_GAUGE("replica_resyncs_full")},
        {"sync_partial_ok", COUNTED(COUNT_PARTIAL_SYNCS),
         AS_GAUGE("replica_partial_resync_accepted")},
        {"sync_partial_err", COUNTED(COUNT_FAILED_PARTIAL_SYNCS),
         AS_GAUGE("replica_partial_resync_denied")},
    };
    REPORT(report, figures);
}

static void report_keys(Report *report) {
    double stale = 0;
    for (size_t i = 0; i < executor_count(); i++) stale += executor_at(i)->stale_share;
    uint64_t exceeded = ms_since(GAUGE_EVICTION_EXCEEDED_SINCE_MS);
    const Figure figures[] = {
        {"expired_keys", COUNTED(COUNT_EXPIRED_KEYS), AS_COUNTER("expired_keys_total")},
        {"expired_fields", COUNTED(COUNT_EXPIRED_FIELDS)},
        {"expired_stale_perc", REAL(100 * stale / (double)executor_count(), 2),
         AS_GAUGE("expired_stale_percentage")},
        {"expired_time_cap_reached_count", COUNTED(COUNT_EXPIRE_TIME_CAPS),
         AS_GAUGE("expired_time_cap_reached_total")},
        {"expire_cycle_cpu_milliseconds", NUMBER(counter_total(COUNT_EXPIRE_NS) / NS_PER_MS)},
        {"evicted_keys", COUNTED(COUNT_EVICTED_KEYS), AS_COUNTER("evicted_keys_total")},
        {"evicted_clients", COUNTED(COUNT_EVICTED_CLIENTS)},
        {"evicted_scripts", COUNTED(COUNT_EVICTED_SCRIPTS)},
        {"total_eviction_exceeded_time",
         NUMBER(counter_total(COUNT_EVICTION_EXCEEDED_MS) + exceeded)},
        {"current_eviction_exceeded_time", NUMBER(exceeded)},
        {"keyspace_hits", COUNTED(COUNT_KEYSPACE_HITS), AS_COUNTER("keyspace_hits_total")},
        {"keyspace_misses", COUNTED(COUNT_KEYSPACE_MISSES), AS_COUNTER("keyspace_misses_total")},
    };
    REPORT(report, figures);
}

static void report_features(Report *report) {
    uint64_t defragging = ms_since(GAUGE_DEFRAG_SINCE_MS);
    const Figure figures[] = {
        {"pubsub_channels", NUMBER(pubsub_topic_count(TOPIC_CHANNEL)), AS_GAUGE(SAME_NAME)},
        {"pubsub_patterns", NUMBER(pubsub_topic_count(TOPIC_PATTERN)), AS_GAUGE(SAME_NAME)},
        {"pubsubshard_channels", NUMBER(pubsub_topic_count(TOPIC_SHARD))},
        {"latest_fork_usec", GAUGED(GAUGE_LATEST_FORK_US),
         AS_GAUGE("latest_fork_seconds", US_PER_SECOND)},
        {"total_forks", COUNTED(COUNT_FORKS)},
        {"migrate_cached_sockets", GAUGED(GAUGE_MIGRATE_SOCKETS),
         AS_GAUGE("migrate_cached_sockets_total")},
        {"slave_expires_tracked_keys", NUMBER(0), AS_GAUGE(SAME_NAME)},
        {"active_defrag_hits", COUNTED(COUNT_DEFRAG_HITS), AS_GAUGE("defrag_hits")},
        {"active_defrag_misses", COUNTED(COUNT_DEFRAG_MISSES), AS_GAUGE("defrag_misses")},
        {"active_defrag_key_hits", COUNTED(COUNT_DEFRAG_KEY_HITS), AS_GAUGE("defrag_key_hits")},
        {"active_defrag_key_misses", COUNTED(COUNT_DEFRAG_KEY_MISSES),
         AS_GAUGE("defrag_key_misses")},
        {"total_active_defrag_time", NUMBER(counter_total(COUNT_DEFRAG_MS) + defragging)},
        {"current_active_defrag_time", NUMBER(defragging)},
        {"tracking_total_keys", GAUGED(GAUGE_TRACKED_KEYS), AS_GAUGE(SAME_NAME)},
        {"tracking_total_items", GAUGED(GAUGE_TRACKED_ITEMS), AS_GAUGE(SAME_NAME)},
        {"tracking_total_prefixes", GAUGED(GAUGE_TRACKED_PREFIXES), AS_GAUGE(SAME_NAME)},
        {"unexpected_error_replies", COUNTED(COUNT_UNEXPECTED_ERROR_REPLIES),
         AS_COUNTER(SAME_NAME)},
        {"total_error_replies", COUNTED(COUNT_ERROR_REPLIES), AS_COUNTER(SAME_NAME)},
        {"dump_payload_sanitizations", COUNTED(COUNT_PAYLOAD_CHECKS), AS_COUNTER(SAME_NAME)},
    };
    REPORT(report, figures);
}

static void report_loop(Report *report) {
    uint64_t cycles = rate_of(RATE_LOOP_CYCLES);
    uint64_t cycle_ns = cycles ? rate_of(RATE_LOOP_BUSY_NS) / cycles : 0;
    const Figure figures[] = {
        {"total_reads_processed", COUNTED(COUNT_READS), AS_COUNTER(SAME_NAME)},
        {"total_writes_processed", COUNTED(COUNT_WRITES), AS_COUNTER(SAME_NAME)},
        /* These five count work handed to another thread, and a worker does its own. */
        {"io_threaded_reads_processed", NUMBER(0), AS_COUNTER(SAME_NAME)},
        {"io_threaded_writes_processed", NUMBER(0), AS_COUNTER(SAME_NAME)},
        {"io_threaded_freed_objects", NUMBER(0)},
        {"io_threaded_accept_processed", NUMBER(0)},
        {"io_threaded_poll_processed", NUMBER(0)},
        {"io_threaded_total_prefetch_batches", COUNTED(COUNT_PREFETCH_BATCHES)},
        {"io_threaded_total_prefetch_entries", COUNTED(COUNT_PREFETCH_ENTRIES)},
        {"client_query_buffer_limit_disconnections", COUNTED(COUNT_INPUT_LIMIT_DISCONNECTIONS)},
        {"client_output_buffer_limit_disconnections", COUNTED(COUNT_OUTPUT_LIMIT_DISCONNECTIONS)},
        {"eventloop_cycles", COUNTED(COUNT_LOOP_CYCLES)},
        {"eventloop_duration_sum", NUMBER(counter_total(COUNT_LOOP_BUSY_NS) / NS_PER_US)},
        {"eventloop_duration_cmd_sum", NUMBER(survey_commands(&report->survey)->sum.microseconds)},
        {"instantaneous_eventloop_cycles_per_sec", NUMBER(cycles)},
        {"instantaneous_eventloop_duration_usec", NUMBER(cycle_ns / NS_PER_US)},
    };
    REPORT(report, figures);
}

static void report_denials(Report *report) {
    const Figure figures[] = {
        {"acl_access_denied_auth", COUNTED(COUNT_DENIED_AUTH)},
        {"acl_access_denied_cmd", COUNTED(COUNT_DENIED_COMMAND)},
        {"acl_access_denied_key", COUNTED(COUNT_DENIED_KEY)},
        {"acl_access_denied_channel", COUNTED(COUNT_DENIED_CHANNEL)},
        {"acl_access_denied_tls_cert", COUNTED(COUNT_DENIED_TLS_CERT)},
        {"acl_access_denied_db", COUNTED(COUNT_DENIED_DB)},
    };
    REPORT(report, figures);
}

static void report_slow_log(Report *report) {
    CommandLogSummary log = commandlog_summary(COMMAND_LOG_SLOW);
    const Figure figures[] = {
        {NULL, NUMBER(log.count), AS_GAUGE("slowlog_length")},
        {NULL, NUMBER(log.latest_id), AS_GAUGE("slowlog_last_id")},
        {NULL, NUMBER(log.latest_measure),
         AS_GAUGE("last_slow_execution_duration_seconds", US_PER_SECOND)},
    };
    REPORT(report, figures);
}

void report_stats(Report *report) {
    report_traffic(report);
    report_keys(report);
    report_features(report);
    report_loop(report);
    report_denials(report);
    report_slow_log(report);
}
