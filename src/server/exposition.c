#include "server/exposition.h"

#include "base/real.h"
#include "config/setting.h"
#include "stats/commandlog.h"
#include "stats/commands.h"

typedef struct Metric {
    const char *field;
    const char *name; /* if not the field's */
    double divisor;   /* if the unit changes */
} Metric;

/* clang-format off */
static const Metric counters[] = {
    {"total_commands_processed", "commands_processed_total"},
    {"total_connections_received", "connections_received_total"},
    {"rejected_connections", "rejected_connections_total"},
    {"total_net_input_bytes", "net_input_bytes_total"},
    {"total_net_output_bytes", "net_output_bytes_total"},
    {"expired_keys", "expired_keys_total"},
    {"evicted_keys", "evicted_keys_total"},
    {"keyspace_hits", "keyspace_hits_total"},
    {"keyspace_misses", "keyspace_misses_total"},
    {"used_cpu_sys", "cpu_sys_seconds_total"},
    {"used_cpu_user", "cpu_user_seconds_total"},
    {"used_cpu_sys_children", "cpu_sys_children_seconds_total"},
    {"used_cpu_user_children", "cpu_user_children_seconds_total"},
    {"used_cpu_sys_main_thread", "cpu_sys_main_thread_seconds_total"},
    {"used_cpu_user_main_thread", "cpu_user_main_thread_seconds_total"},
    {"dump_payload_sanitizations"}, {"total_error_replies"}, {"unexpected_error_replies"},
    {"total_reads_processed"}, {"total_writes_processed"},
};

static const Metric levels[] = {
    {"uptime_in_seconds"}, {"process_id"}, {"io_threads_active"},
    {"connected_clients"}, {"blocked_clients"}, {"tracking_clients"}, {"clients_in_timeout_table"},
    {"cluster_connections"}, {"cluster_enabled"},
    {"maxclients", "config_maxclients"},
    {"client_recent_max_input_buffer", "client_recent_max_input_buffer_bytes"},
    {"client_recent_max_output_buffer", "client_recent_max_output_buffer_bytes"},
    {"used_memory", "memory_used_bytes"},
    {"used_memory_rss", "memory_used_rss_bytes"},
    {"used_memory_peak", "memory_used_peak_bytes"},
    {"used_memory_lua", "memory_used_lua_bytes"},
    {"used_memory_overhead", "memory_used_overhead_bytes"},
    {"used_memory_startup", "memory_used_startup_bytes"},
    {"used_memory_dataset", "memory_used_dataset_bytes"},
    {"used_memory_scripts", "memory_used_scripts_bytes"},
    {"maxmemory", "memory_max_bytes"},
    {"maxmemory", "config_maxmemory"},
    {"allocator_active", "allocator_active_bytes"},
    {"allocator_allocated", "allocator_allocated_bytes"},
    {"allocator_resident", "allocator_resident_bytes"},
    {"allocator_frag_bytes"}, {"allocator_frag_ratio"}, {"allocator_rss_bytes"}, {"allocator_rss_ratio"},
    {"mem_fragmentation_bytes"}, {"mem_fragmentation_ratio"}, {"mem_clients_normal"},
    {"mem_clients_slaves"}, {"number_of_cached_scripts"}, {"lazyfree_pending_objects"},
    {"mem_not_counted_for_evict", "mem_not_counted_for_eviction_bytes"},
    {"active_defrag_running"},
    {"active_defrag_hits", "defrag_hits"},
    {"active_defrag_misses", "defrag_misses"},
    {"active_defrag_key_hits", "defrag_key_hits"},
    {"active_defrag_key_misses", "defrag_key_misses"},
    {"expired_stale_perc", "expired_stale_percentage"},
    {"expired_time_cap_reached_count", "expired_time_cap_reached_total"},
    {"pubsub_channels"}, {"pubsub_patterns"}, {"slave_expires_tracked_keys"},
    {"tracking_total_keys"}, {"tracking_total_items"}, {"tracking_total_prefixes"},
    {"latest_fork_usec", "latest_fork_seconds", US_PER_SECOND},
    {"migrate_cached_sockets", "migrate_cached_sockets_total"},
    {"loading", "loading_dump_file"},
    {"rdb_changes_since_last_save"}, {"rdb_bgsave_in_progress"}, {"rdb_last_bgsave_status"},
    {"rdb_last_save_time", "rdb_last_save_timestamp_seconds"},
    {"rdb_last_bgsave_time_sec", "rdb_last_bgsave_duration_sec"},
    {"rdb_current_bgsave_time_sec", "rdb_current_bgsave_duration_sec"},
    {"rdb_last_cow_size", "rdb_last_cow_size_bytes"},
    {"aof_enabled"}, {"aof_rewrite_in_progress"}, {"aof_rewrite_scheduled"},
    {"aof_last_bgrewrite_status"}, {"aof_last_write_status"}, {"aof_delayed_fsync"},
    {"aof_last_rewrite_time_sec", "aof_last_rewrite_duration_sec"},
    {"aof_current_rewrite_time_sec", "aof_current_rewrite_duration_sec"},
    {"aof_last_cow_size", "aof_last_cow_size_bytes"},
    {"aof_current_size", "aof_current_size_bytes"},
    {"aof_base_size", "aof_base_size_bytes"},
    {"connected_slaves"}, {"master_repl_offset"}, {"second_repl_offset"},
    {"repl_backlog_first_byte_offset"}, {"slave_priority"},
    {"repl_backlog_size", "replication_backlog_bytes"},
    {"repl_backlog_active", "repl_backlog_is_active"},
    {"repl_backlog_histlen", "repl_backlog_history_bytes"},
    {"sync_full", "replica_resyncs_full"},
    {"sync_partial_ok", "replica_partial_resync_accepted"},
    {"sync_partial_err", "replica_partial_resync_denied"},
};

/* These carry the primary's address. */
static const Metric link_levels[] = {
    {"master_link_status", "master_link_up"}, {"master_last_io_seconds_ago"},
    {"master_sync_in_progress"}, {"slave_repl_offset"},
};
/* clang-format on */

/* The text after `name` and its mark, up to any of `ends`. Its data is NULL if there is none. */
static Slice find_value(const char *text, char before, const char *name, char mark,
                        const char *ends) {
    size_t length = strlen(name);
    for (const char *at = text; (at = strstr(at, name)); at++) {
        if ((at == text || at[-1] == before) && at[length] == mark) {
            return (Slice){at + length + 1, strcspn(at + length + 1, ends)};
        }
    }
    return (Slice){0};
}

static Slice field_of(const char *info, const char *name) {
    return find_value(info, '\n', name, ':', "\r");
}

static void add_label(Buffer *labels, const char *name, Slice value) {
    buffer_printf(labels, "%s%s=\"", labels->length ? "," : "", name);
    for (size_t i = 0; i < value.length; i++) {
        char c = value.data[i];
        if (c == '"' || c == '\\') buffer_append_byte(labels, '\\');
        /* The format takes only UTF-8, and a script can put any bytes in an error's code. */
        buffer_append_byte(labels, (char)(c >= ' ' && c <= '~' ? c : '_'));
    }
    buffer_append_byte(labels, '"');
}

static void write_type(Buffer *out, const char *name, const char *type) {
    buffer_printf(out, "# TYPE redis_%s %s\n", name, type);
}

static void write_sample(Buffer *out, const char *name, const Buffer *labels, double value) {
    buffer_printf(out, "redis_%s", name);
    if (labels) buffer_printf(out, "{%.*s}", SLICE_PRINT(buffer_slice(labels)));
    buffer_printf(out, " %.15g\n", value);
}

static void write_labelled(Buffer *out, const char *name, const char *label, Slice text,
                           double value) {
    Buffer labels = {0};
    add_label(&labels, label, text);
    write_sample(out, name, &labels, value);
    buffer_free(&labels);
}

static void write_level(Buffer *out, const char *name, const Buffer *labels, double value) {
    write_type(out, name, "gauge");
    write_sample(out, name, labels, value);
}

static double number_of(Slice text) {
    double value;
    return parse_double(text, &value)
               ? value
               : slice_is(text, "ok") || slice_is(text, "up") || slice_is(text, "online");
}

static void write_fields(Buffer *out, const char *info, const Metric *metrics, size_t count,
                         const char *type, const Buffer *labels) {
    for (const Metric *metric = metrics; metric < metrics + count; metric++) {
        Slice text = field_of(info, metric->field);
        if (!text.data) continue;
        const char *name = metric->name ? metric->name : metric->field;
        write_type(out, name, type);
        write_sample(out, name, labels, number_of(text) / MAX(metric->divisor, 1));
    }
}

static void write_instance(Buffer *out, const char *info) {
    static const char *const names[] = {"maxmemory_policy", "os",   "process_id", "redis_mode",
                                        "redis_version",    "role", "run_id",     "tcp_port"};
    Buffer labels = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        add_label(&labels, names[i], field_of(info, names[i]));
    write_level(out, "instance_info", &labels, 1);
    labels.length = 0;
    add_label(&labels, "master_host", field_of(info, "master_host"));
    add_label(&labels, "master_port", field_of(info, "master_port"));
    write_fields(out, info, link_levels, COUNT_OF(link_levels), "gauge", &labels);
    buffer_free(&labels);

    const CommandLog *slow = &command_logs[COMMAND_LOG_SLOW];
    const CommandLogEntry *last =
        slow->count ? CONTAINER_OF(slow->entries.previous, CommandLogEntry, node) : NULL;
    int64_t now = clock_now() / MS_PER_SECOND;
    write_level(out, "up", NULL, 1);
    write_level(out, "start_time_seconds", NULL,
                (double)now - number_of(field_of(info, "uptime_in_seconds")));
    write_level(out, "config_io_threads", NULL, (double)executor_count());
    write_level(out, "slowlog_length", NULL, (double)slow->count);
    write_level(out, "slowlog_last_id", NULL, last ? (double)last->id : 0);
    write_level(out, "last_slow_execution_duration_seconds", NULL,
                last ? (double)last->measure / US_PER_SECOND : 0);
}

static void write_replicas(Buffer *out, const char *info, const char *metric, const char *part) {
    write_type(out, metric, "gauge");
    Buffer name = {0}, labels = {0};
    for (int i = 0;; i++) {
        name.length = labels.length = 0;
        buffer_printf(&name, "slave%d", i);
        const char *line = field_of(info, buffer_text(&name)).data;
        if (!line) break;
        add_label(&labels, "slave_ip", find_value(line, ',', "ip", '=', ",\r"));
        add_label(&labels, "slave_port", find_value(line, ',', "port", '=', ",\r"));
        add_label(&labels, "slave_state", find_value(line, ',', "state", '=', ",\r"));
        write_sample(out, metric, &labels, number_of(find_value(line, ',', part, '=', ",\r")));
    }
    buffer_free(&name);
    buffer_free(&labels);
}

/* The samples of a metric must stand together, so each pass writes one. */
static void write_commands(Buffer *out) {
    static const char *const names[] = {"commands_total", "commands_duration_seconds_total",
                                        "commands_rejected_calls_total",
                                        "commands_failed_calls_total"};
    for (size_t pass = 0; pass < COUNT_OF(names); pass++) {
        write_type(out, names[pass], "counter");
        for (size_t id = 0; id < command_count(); id++) {
            CommandTotals totals = stats_totals(command_at(id));
            double values[] = {(double)totals.calls, totals.microseconds / US_PER_SECOND,
                               (double)totals.rejected, (double)totals.failed};
            if (!totals.calls && !totals.rejected) continue;
            write_labelled(out, names[pass], "cmd", slice_of(command_at(id)->name), values[pass]);
        }
    }
}

static void write_latencies(Buffer *out) {
    write_type(out, "latency_percentiles_usec", "summary");
    const Percentiles *wanted = &general_settings.percentiles;
    Buffer labels = {0};
    Histogram histogram;
    for (size_t id = 0; id < command_count(); id++) {
        CommandTotals totals = stats_totals(command_at(id));
        if (!totals.calls) continue;
        Slice name = slice_of(command_at(id)->name);
        stats_histogram(command_at(id), &histogram);
        for (size_t i = 0; histogram.total && i < wanted->count; i++) {
            labels.length = 0;
            add_label(&labels, "cmd", name);
            add_label(&labels, "quantile", DOUBLE_TEXT(wanted->values[i]));
            double ns = (double)histogram_percentile(&histogram, wanted->values[i]);
            write_sample(out, "latency_percentiles_usec", &labels, ns / NS_PER_US);
        }
        write_labelled(out, "latency_percentiles_usec_sum", "cmd", name, totals.microseconds);
        write_labelled(out, "latency_percentiles_usec_count", "cmd", name, (double)totals.calls);
    }
    buffer_free(&labels);
}

static void write_errors(Buffer *out) {
    write_type(out, "errors_total", "counter");
    Map errors = {0};
    stats_errors(&errors);
    TableWalk walk = map_walk(&errors);
    for (const ErrorCount *error; (error = table_next(&walk));) {
        write_labelled(out, "errors_total", "err", error->code.name, (double)error->count);
    }
    map_free(&errors, NULL);
}

static void write_databases(Buffer *out) {
    static const char *const names[] = {"db_keys", "db_keys_expiring", "db_avg_ttl_seconds"};
    Buffer label = {0};
    for (size_t pass = 0; pass < COUNT_OF(names); pass++) {
        write_type(out, names[pass], "gauge");
        for (int db = 0; db < database_count(); db++) {
            DatabaseTotals totals = database_totals(db);
            double values[] = {(double)totals.keys, (double)totals.with_deadline,
                               (double)totals.average_ttl / MS_PER_SECOND};
            label.length = 0;
            buffer_printf(&label, "db%d", db);
            write_labelled(out, names[pass], "db", buffer_slice(&label), values[pass]);
        }
    }
    buffer_free(&label);
}

void exposition_write(Buffer *out) {
    Buffer text = {0};
    engine_hooks.write_info(&text, NULL, 0);
    const char *info = buffer_text(&text);
    write_instance(out, info);
    write_fields(out, info, counters, COUNT_OF(counters), "counter", NULL);
    write_fields(out, info, levels, COUNT_OF(levels), "gauge", NULL);
    write_replicas(out, info, "connected_slave_offset_bytes", "offset");
    write_replicas(out, info, "connected_slave_lag_seconds", "lag");
    write_commands(out);
    write_latencies(out);
    write_errors(out);
    write_databases(out);
    buffer_free(&text);
}
