/* INFO's Stats, Commandstats, Errorstats and Latencystats sections. */
#include <inttypes.h>

#include "base/real.h"
#include "config/general.h"
#include "notify/pubsub.h"
#include "server/housekeeping.h"
#include "server/info.h"
#include "stats/commands.h"

static int64_t total(Counter counter) {
    return (int64_t)counter_total(counter);
}

static int64_t since(Gauge start) {
    return gauge_value(start) ? clock_monotonic_ms() - gauge_value(start) : 0;
}

static void write_kbps(Buffer *out, const char *name, uint64_t bytes_a_second) {
    buffer_printf(out, "%s:%.2f\r\n", name, (double)bytes_a_second / KIB);
}

static void write_traffic(Buffer *out) {
    uint64_t repl_input = housekeeping_rate(RATE_REPL_INPUT);
    uint64_t repl_output = housekeeping_rate(RATE_REPL_OUTPUT);
    info_number(out, "total_connections_received", total(COUNT_CONNECTIONS));
    info_number(out, "total_commands_processed", (int64_t)stats_commands_processed());
    info_number(out, "instantaneous_ops_per_sec", (int64_t)housekeeping_rate(RATE_COMMANDS));
    info_number(out, "total_net_input_bytes",
                total(COUNT_INPUT_BYTES) + total(COUNT_REPL_INPUT_BYTES));
    info_number(out, "total_net_output_bytes",
                total(COUNT_OUTPUT_BYTES) + total(COUNT_REPL_OUTPUT_BYTES));
    info_number(out, "total_net_repl_input_bytes", total(COUNT_REPL_INPUT_BYTES));
    info_number(out, "total_net_repl_output_bytes", total(COUNT_REPL_OUTPUT_BYTES));
    write_kbps(out, "instantaneous_input_kbps", housekeeping_rate(RATE_INPUT) + repl_input);
    write_kbps(out, "instantaneous_output_kbps", housekeeping_rate(RATE_OUTPUT) + repl_output);
    write_kbps(out, "instantaneous_input_repl_kbps", repl_input);
    write_kbps(out, "instantaneous_output_repl_kbps", repl_output);
    info_number(out, "rejected_connections", total(COUNT_REJECTED_CONNECTIONS));
    info_number(out, "sync_full", total(COUNT_FULL_SYNCS));
    info_number(out, "sync_partial_ok", total(COUNT_PARTIAL_SYNCS));
    info_number(out, "sync_partial_err", total(COUNT_FAILED_PARTIAL_SYNCS));
}

static void write_keys(Buffer *out) {
    double stale = 0;
    for (size_t i = 0; i < executor_count(); i++) stale += executor_at(i)->stale_share;
    int64_t exceeded = since(GAUGE_EVICTION_EXCEEDED_SINCE_MS);
    info_number(out, "expired_keys", total(COUNT_EXPIRED_KEYS));
    info_number(out, "expired_fields", total(COUNT_EXPIRED_FIELDS));
    buffer_printf(out, "expired_stale_perc:%.2f\r\n", 100 * stale / (double)executor_count());
    info_number(out, "expired_time_cap_reached_count", total(COUNT_EXPIRE_TIME_CAPS));
    info_number(out, "expire_cycle_cpu_milliseconds", total(COUNT_EXPIRE_NS) / NS_PER_MS);
    info_number(out, "evicted_keys", total(COUNT_EVICTED_KEYS));
    info_number(out, "evicted_clients", total(COUNT_EVICTED_CLIENTS));
    info_number(out, "evicted_scripts", total(COUNT_EVICTED_SCRIPTS));
    info_number(out, "total_eviction_exceeded_time", total(COUNT_EVICTION_EXCEEDED_MS) + exceeded);
    info_number(out, "current_eviction_exceeded_time", exceeded);
    info_number(out, "keyspace_hits", total(COUNT_KEYSPACE_HITS));
    info_number(out, "keyspace_misses", total(COUNT_KEYSPACE_MISSES));
}

static void write_features(Buffer *out) {
    info_number(out, "pubsub_channels", (int64_t)map_count(pubsub_topics(TOPIC_CHANNEL)));
    info_number(out, "pubsub_patterns", (int64_t)map_count(pubsub_topics(TOPIC_PATTERN)));
    info_number(out, "pubsubshard_channels", (int64_t)map_count(pubsub_topics(TOPIC_SHARD)));
    info_number(out, "latest_fork_usec", gauge_value(GAUGE_LATEST_FORK_US));
    info_number(out, "total_forks", total(COUNT_FORKS));
    info_number(out, "migrate_cached_sockets", gauge_value(GAUGE_MIGRATE_SOCKETS));
    info_number(out, "slave_expires_tracked_keys", 0);
    info_number(out, "active_defrag_hits", total(COUNT_DEFRAG_HITS));
    info_number(out, "active_defrag_misses", total(COUNT_DEFRAG_MISSES));
    info_number(out, "active_defrag_key_hits", total(COUNT_DEFRAG_KEY_HITS));
    info_number(out, "active_defrag_key_misses", total(COUNT_DEFRAG_KEY_MISSES));
    info_number(out, "total_active_defrag_time",
                total(COUNT_DEFRAG_MS) + since(GAUGE_DEFRAG_SINCE_MS));
    info_number(out, "current_active_defrag_time", since(GAUGE_DEFRAG_SINCE_MS));
    info_number(out, "tracking_total_keys", gauge_value(GAUGE_TRACKED_KEYS));
    info_number(out, "tracking_total_items", gauge_value(GAUGE_TRACKED_ITEMS));
    info_number(out, "tracking_total_prefixes", gauge_value(GAUGE_TRACKED_PREFIXES));
    info_number(out, "unexpected_error_replies", total(COUNT_UNEXPECTED_ERROR_REPLIES));
    info_number(out, "total_error_replies", total(COUNT_ERROR_REPLIES));
    info_number(out, "dump_payload_sanitizations", total(COUNT_PAYLOAD_CHECKS));
}

static void write_loop(Buffer *out) {
    double in_commands = 0;
    for (size_t id = 0; id < command_count(); id++)
        in_commands += stats_totals(command_at(id)).microseconds;
    uint64_t cycles = housekeeping_rate(RATE_LOOP_CYCLES);
    uint64_t cycle_ns = cycles ? housekeeping_rate(RATE_LOOP_BUSY_NS) / cycles : 0;
    info_number(out, "total_reads_processed", total(COUNT_READS));
    info_number(out, "total_writes_processed", total(COUNT_WRITES));
    info_number(out, "io_threaded_total_prefetch_batches", total(COUNT_PREFETCH_BATCHES));
    info_number(out, "io_threaded_total_prefetch_entries", total(COUNT_PREFETCH_ENTRIES));
    info_number(out, "client_query_buffer_limit_disconnections",
                total(COUNT_INPUT_LIMIT_DISCONNECTIONS));
    info_number(out, "client_output_buffer_limit_disconnections",
                total(COUNT_OUTPUT_LIMIT_DISCONNECTIONS));
    info_number(out, "eventloop_cycles", total(COUNT_LOOP_CYCLES));
    info_number(out, "eventloop_duration_sum", total(COUNT_LOOP_BUSY_NS) / NS_PER_US);
    info_number(out, "eventloop_duration_cmd_sum", (int64_t)in_commands);
    info_number(out, "instantaneous_eventloop_cycles_per_sec", (int64_t)cycles);
    info_number(out, "instantaneous_eventloop_duration_usec", (int64_t)cycle_ns / NS_PER_US);
}

void info_write_stats(Buffer *out) {
    write_traffic(out);
    write_keys(out);
    write_features(out);
    write_loop(out);
    info_number(out, "acl_access_denied_auth", total(COUNT_DENIED_AUTH));
    info_number(out, "acl_access_denied_cmd", total(COUNT_DENIED_COMMAND));
    info_number(out, "acl_access_denied_key", total(COUNT_DENIED_KEY));
    info_number(out, "acl_access_denied_channel", total(COUNT_DENIED_CHANNEL));
    info_number(out, "acl_access_denied_tls_cert", total(COUNT_DENIED_TLS_CERT));
    info_number(out, "acl_access_denied_db", total(COUNT_DENIED_DB));
}

void info_write_commandstats(Buffer *out) {
    for (size_t id = 0; id < command_count(); id++) {
        CommandTotals totals = stats_totals(command_at(id));
        if (!totals.calls && !totals.rejected && !totals.failed) continue;
        buffer_printf(
            out,
            "cmdstat_%s:calls=%" PRIu64 ",usec=%.0f,usec_per_call=%.2f,rejected_calls=%" PRIu64
            ",failed_calls=%" PRIu64 "\r\n",
            command_at(id)->name, totals.calls, totals.microseconds,
            totals.microseconds / (double)MAX(totals.calls, 1), totals.rejected, totals.failed);
    }
}

/* A script chooses its errors' codes, which must not pass for INFO's own syntax. */
void info_write_errorstats(Buffer *out) {
    Map errors = {0};
    stats_errors(&errors);
    TableWalk walk = map_walk(&errors);
    for (const ErrorCount *error; (error = table_next(&walk));) {
        buffer_append(out, S("errorstat_"));
        for (size_t i = 0; i < error->code.name.length; i++) {
            char c = error->code.name.data[i];
            buffer_append_byte(out, (char)(strchr("#:\r\n", c) ? '_' : c));
        }
        buffer_printf(out, ":count=%" PRIu64 "\r\n", error->count);
    }
    map_free(&errors, NULL);
}

void info_write_latencystats(Buffer *out) {
    const Percentiles *wanted = &general_settings.percentiles;
    Histogram histogram;
    for (size_t id = 0; general_settings.latency_tracking && id < command_count(); id++) {
        if (!stats_totals(command_at(id)).calls) continue;
        stats_histogram(command_at(id), &histogram);
        if (!histogram.total) continue;
        buffer_printf(out, "latency_percentiles_usec_%s:", command_at(id)->name);
        for (size_t i = 0; i < wanted->count; i++) {
            double ns = (double)histogram_percentile(&histogram, wanted->values[i]);
            buffer_printf(out, "%sp%g=%.3f", i ? "," : "", wanted->values[i], ns / NS_PER_US);
        }
        buffer_append(out, S("\r\n"));
    }
}
