#include "server/info.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/random.h"
#include "base/version.h"
#include "call/call.h"
#include "client/pause.h"
#include "config/file.h"
#include "config/general.h"
#include "report/census.h"
#include "server/listeners.h"

enum { RUN_ID_DIGITS = 40, SECONDS_PER_DAY = 86400 };

static int64_t started_at;
static char run_id[RUN_ID_DIGITS + 1];
static char executable[PATH_MAX];

void info_number(Buffer *out, const char *name, int64_t value) {
    buffer_printf(out, "%s:%" PRId64 "\r\n", name, value);
}

void info_text(Buffer *out, const char *name, const char *text) {
    buffer_printf(out, "%s:", name);
    for (; *text; text++) buffer_append_byte(out, (char)(strchr("\r\n", *text) ? ' ' : *text));
    buffer_append(out, S("\r\n"));
}

static void write_server(Buffer *out) {
    struct utsname system;
    uname(&system);
    int64_t uptime = (clock_monotonic_ms() - started_at) / MS_PER_SECOND;
    info_text(out, "redis_version", REDIS_COMPATIBLE_VERSION);
    info_text(out, "server_name", "brisk");
    info_text(out, "brisk_version", BRISK_VERSION);
    info_text(out, "valkey_version", VALKEY_COMPATIBLE_VERSION);
    info_text(out, "redis_mode", "standalone");
    info_text(out, "server_mode", "standalone");
    buffer_printf(out, "os:%s %s %s\r\n", system.sysname, system.release, system.machine);
    info_number(out, "arch_bits", sizeof(void *) * CHAR_BIT);
    info_text(out, "monotonic_clock", "POSIX clock_gettime");
    info_text(out, "multiplexing_api", loop_backend_name(this_executor->loop));
    buffer_printf(out, "gcc_version:%d.%d.%d\r\n", __GNUC__, __GNUC_MINOR__, __GNUC_PATCHLEVEL__);
    info_number(out, "process_id", getpid());
    info_text(out, "process_supervised", "no");
    info_text(out, "run_id", run_id);
    info_number(out, "tcp_port", network_settings.port);
    info_number(out, "server_time_usec", clock_unix_us());
    info_number(out, "uptime_in_seconds", uptime);
    info_number(out, "uptime_in_days", uptime / SECONDS_PER_DAY);
    info_number(out, "hz", ticks_a_second());
    info_number(out, "configured_hz", general_settings.hz);
    info_number(out, "clients_hz", 1);
    info_number(out, "lru_clock", usage_clock(clock_now()));
    info_text(out, "executable", executable);
    info_text(out, "config_file", config_file_path());
    info_number(out, "io_threads_active", executor_count() > 1);
    info_text(out, "availability_zone", general_settings.availability_zone);
    listeners_describe(out);
}

static void write_clients(Buffer *out) {
    static const char *const reasons[] = {"client_pause", "shutdown_in_progress",
                                          "failover_in_progress"};
    static const char *const reaches[] = {"none", "write", "all"};
    ClientCensus census = clients_census();
    Pause pause = pause_current();
    info_number(out, "connected_clients", census.connected);
    info_number(out, "cluster_connections", 0);
    info_number(out, "maxclients", network_settings.max_clients);
    info_number(out, "client_recent_max_input_buffer", (int64_t)census.largest_input);
    info_number(out, "client_recent_max_output_buffer", (int64_t)census.largest_output);
    info_number(out, "blocked_clients", census.blocked);
    info_number(out, "tracking_clients", census.tracking);
    info_number(out, "pubsub_clients", census.subscribed);
    info_number(out, "watching_clients", census.watching);
    info_number(out, "clients_in_timeout_table", census.with_timeout);
    info_number(out, "total_watched_keys", gauge_value(GAUGE_WATCHED_KEYS));
    info_number(out, "total_blocking_keys", gauge_value(GAUGE_BLOCKING_KEYS));
    info_text(out, "paused_reason", pause.reach ? reasons[pause.reason] : "none");
    info_text(out, "paused_actions", reaches[pause.reach]);
    info_number(out, "paused_timeout_milliseconds", MAX(pause.until - clock_monotonic_ms(), 0));
}

static void write_seconds(Buffer *out, const char *name, struct timeval time) {
    buffer_printf(out, "%s:%ld.%06ld\r\n", name, time.tv_sec, time.tv_usec);
}

/* The "main thread" is the worker that answers. */
static void write_cpu(Buffer *out) {
    struct rusage process, children, thread;
    getrusage(RUSAGE_SELF, &process);
    getrusage(RUSAGE_CHILDREN, &children);
    getrusage(RUSAGE_THREAD, &thread);
    int64_t active_us = (int64_t)thread_counters[COUNT_LOOP_BUSY_NS] / NS_PER_US;
    write_seconds(out, "used_cpu_sys", process.ru_stime);
    write_seconds(out, "used_cpu_user", process.ru_utime);
    write_seconds(out, "used_cpu_sys_children", children.ru_stime);
    write_seconds(out, "used_cpu_user_children", children.ru_utime);
    write_seconds(out, "used_cpu_sys_main_thread", thread.ru_stime);
    write_seconds(out, "used_cpu_user_main_thread", thread.ru_utime);
    write_seconds(out, "used_active_time_main_thread",
                  (struct timeval){active_us / US_PER_SECOND, active_us % US_PER_SECOND});
}

static void write_cluster(Buffer *out) {
    info_number(out, "cluster_enabled", 0);
}

static void write_keyspace(Buffer *out) {
    for (int db = 0; db < database_count(); db++) {
        DatabaseTotals totals = database_totals(db);
        if (!totals.keys) continue;
        buffer_printf(
            out, "db%d:keys=%zu,expires=%zu,avg_ttl=%" PRId64 ",keys_with_volatile_items=%zu\r\n",
            db, totals.keys, totals.with_deadline, totals.average_ttl, totals.with_timers);
    }
}

typedef struct Section {
    const char *name, *title;
    bool by_default;
    void (*write)(Buffer *out);
} Section;

static const Section sections[] = {
    {"server", "Server", true, write_server},
    {"tls", "TLS", false},
    {"clients", "Clients", true, write_clients},
    {"memory", "Memory", true, info_write_memory},
    {"persistence", "Persistence", true, info_write_persistence},
    {"stats", "Stats", true, info_write_stats},
    {"replication", "Replication", true, info_write_replication},
    {"cpu", "CPU", true, write_cpu},
    {"modules", "Modules", true},
    {"commandstats", "Commandstats", false, info_write_commandstats},
    {"errorstats", "Errorstats", true, info_write_errorstats},
    {"latencystats", "Latencystats", false, info_write_latencystats},
    {"cluster", "Cluster", true, write_cluster},
    {"keyspace", "Keyspace", true, write_keyspace},
};

static bool is_wanted(const Section *section, const Slice *names, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (slice_is(names[i], section->name) || slice_is(names[i], "all") ||
            slice_is(names[i], "everything") ||
            (section->by_default && slice_is(names[i], "default"))) {
            return true;
        }
    }
    return !count && section->by_default;
}

static void write_info(Buffer *out, const Slice *names, size_t count) {
    for (const Section *section = sections; section < sections + COUNT_OF(sections); section++) {
        if (!is_wanted(section, names, count)) continue;
        buffer_printf(out, "%s# %s\r\n", out->length ? "\r\n" : "", section->title);
        if (section->write) section->write(out);
    }
}

void info_init(void) {
    started_at = clock_monotonic_ms();
    random_secure_hex(run_id, RUN_ID_DIGITS);
    if (readlink("/proc/self/exe", executable, sizeof executable - 1) < 0) executable[0] = '\0';
    engine_hooks.write_info = write_info;
}
