/* The Server, TLS and CPU sections. */
#include <sys/resource.h>

#include "base/version.h"
#include "config/cluster.h"
#include "config/file.h"
#include "config/general.h"
#include "config/memory.h"
#include "config/network.h"
#include "config/process.h"
#include "config/setting.h"
#include "config/tls.h"
#include "keyspace/usage.h"
#include "repl/role.h"
#include "report/instance.h"
#include "report/sections/tables.h"

#define WORD_OF(number) #number
#define DOTTED(major, minor, patch) WORD_OF(major) "." WORD_OF(minor) "." WORD_OF(patch)

enum { SECONDS_PER_DAY = 86400 };

static void add_figure(Buffer *figures, Figure figure) {
    buffer_append(figures, (Slice){(const char *)&figure, sizeof figure});
}

static void report_listener(Report *report, Slice number, const char *name, const char *addresses,
                            int64_t port) {
    Buffer figures = {0};
    add_figure(&figures, (Figure){"name", STRING(name)});
    for (Slice word; setting_next_word(&addresses, &word);) {
        add_figure(&figures, (Figure){"bind", SLICE(word)});
    }
    if (port) add_figure(&figures, (Figure){"port", NUMBER(port)});
    report->render(report, &(Member){"listener", number}, (const Figure *)figures.data,
                   figures.length / sizeof(Figure));
    buffer_free(&figures);
}

static void report_listeners(Report *report) {
    const NetworkSettings *network = &network_settings;
    if (instance.listens_on_tcp)
        report_listener(report, S("0"), "tcp", network->bind, network->port);
    if (instance.listens_on_unix) report_listener(report, S("1"), "unix", network->unix_socket, 0);
    if (instance.listens_on_tls) {
        report_listener(report, S("2"), "tls", network->bind, tls_settings.port);
    }
}

static void report_identity(Report *report) {
    const Figure figures[] = {
        {NULL, STRING(memory_policy_name()), AS_LABEL("maxmemory_policy")},
        {NULL, STRING(instance.system), AS_LABEL("os")},
        {NULL, NUMBER(instance.pid), AS_LABEL("process_id")},
        {NULL, STRING(server_mode()), AS_LABEL("redis_mode")},
        {NULL, STRING(REDIS_COMPATIBLE_VERSION), AS_LABEL("redis_version")},
        {NULL, STATE(role_is_replica(), "slave", "master"), AS_LABEL("role")},
        {NULL, STRING(instance.run_id), AS_LABEL("run_id")},
        {NULL, NUMBER(network_settings.port), AS_LABEL("tcp_port")},
        {NULL, NUMBER(1), AS_GAUGE("instance_info")},
    };
    REPORT(report, figures);
}

void report_server(Report *report) {
    int64_t uptime = seconds_since(instance.started_at);
    const Figure figures[] = {
        {"redis_version", STRING(REDIS_COMPATIBLE_VERSION)},
        {"server_name", STRING("brisk")},
        {"brisk_version", STRING(BRISK_VERSION)},
        {"valkey_version", STRING(VALKEY_COMPATIBLE_VERSION)},
        {"redis_git_sha1", STRING(build_commit)},
        {"redis_git_dirty", NUMBER(build_is_dirty)},
        {"redis_build_id", STRING(instance.build_id)},
        {"redis_mode", STRING(server_mode())},
        {process_settings.poses_as_redis ? NULL : "server_mode", STRING(server_mode())},
        {"os", STRING(instance.system)},
        {"arch_bits", NUMBER(sizeof(void *) * CHAR_BIT)},
        {"monotonic_clock", STRING("POSIX clock_gettime")},
        {"multiplexing_api", STRING(loop_backend_name(this_executor->loop))},
        {"gcc_version", STRING(DOTTED(__GNUC__, __GNUC_MINOR__, __GNUC_PATCHLEVEL__))},
        {"process_id", NUMBER(instance.pid), AS_GAUGE(SAME_NAME)},
        {"process_supervised", STRING("no")},
        {"run_id", STRING(instance.run_id)},
        {"tcp_port", NUMBER(network_settings.port)},
        {"server_time_usec", NUMBER(clock_unix_us())},
        {"uptime_in_seconds", NUMBER(uptime), AS_GAUGE(SAME_NAME)},
        {"uptime_in_days", NUMBER(uptime / SECONDS_PER_DAY)},
        {"hz", NUMBER(ticks_a_second())},
        {"configured_hz", NUMBER(general_settings.hz)},
        {"clients_hz", NUMBER(1)},
        {"lru_clock", NUMBER(usage_clock(clock_now()))},
        {"executable", STRING(instance.executable)},
        {"config_file", STRING(config_file_path())},
        {"io_threads_active", NUMBER(executor_count() > 1), AS_GAUGE(SAME_NAME)},
        {"availability_zone", STRING(general_settings.availability_zone)},
        {NULL, NUMBER(1), AS_GAUGE("up")},
        {NULL, NUMBER(clock_unix_seconds() - uptime), AS_GAUGE("start_time_seconds")},
        {NULL, NUMBER(executor_count()), AS_GAUGE("config_io_threads")},
    };
    report_identity(report);
    REPORT(report, figures);
    report_listeners(report);
}

static const char *serial_of(const Certificate *certificate) {
    return *certificate->serial ? certificate->serial : "none";
}

static int64_t seconds_left(const Certificate *certificate) {
    return MAX(certificate->expires_at - clock_unix_seconds(), 0);
}

void report_tls(Report *report) {
    const CertificateSet *set = &instance.certificates;
    lock_acquire(&instance.certificates_lock);
    const Figure figures[] = {
        {"tls_server_cert_serial", STRING(serial_of(&set->server))},
        {"tls_server_cert_expires_in_seconds", NUMBER(seconds_left(&set->server))},
        {"tls_client_cert_serial", STRING(serial_of(&set->client))},
        {"tls_client_cert_expires_in_seconds", NUMBER(seconds_left(&set->client))},
        {"tls_ca_cert_serial", STRING(serial_of(&set->authority))},
        {"tls_ca_cert_expires_in_seconds", NUMBER(seconds_left(&set->authority))},
    };
    REPORT(report, figures);
    lock_release(&instance.certificates_lock);
}

static Value seconds(struct timeval time) {
    return (Value)REAL((double)time.tv_sec + (double)time.tv_usec / US_PER_SECOND, 6);
}

/* The "main thread" is the worker that answers. */
void report_cpu(Report *report) {
    struct rusage process, children, thread;
    getrusage(RUSAGE_SELF, &process);
    getrusage(RUSAGE_CHILDREN, &children);
    getrusage(RUSAGE_THREAD, &thread);
    uint64_t active_us = thread_counters[COUNT_LOOP_BUSY_NS] / NS_PER_US;
    const Figure figures[] = {
        {"used_cpu_sys", seconds(process.ru_stime), AS_COUNTER("cpu_sys_seconds_total")},
        {"used_cpu_user", seconds(process.ru_utime), AS_COUNTER("cpu_user_seconds_total")},
        {"used_cpu_sys_children", seconds(children.ru_stime),
         AS_COUNTER("cpu_sys_children_seconds_total")},
        {"used_cpu_user_children", seconds(children.ru_utime),
         AS_COUNTER("cpu_user_children_seconds_total")},
        {"used_cpu_sys_main_thread", seconds(thread.ru_stime),
         AS_COUNTER("cpu_sys_main_thread_seconds_total")},
        {"used_cpu_user_main_thread", seconds(thread.ru_utime),
         AS_COUNTER("cpu_user_main_thread_seconds_total")},
        {"used_active_time_main_thread", REAL((double)active_us / US_PER_SECOND, 6)},
    };
    REPORT(report, figures);
}
