#include "config/replication.h"

#include "base/integer.h"
#include "base/memory.h"
#include "config/setting.h"

enum { SMALLEST_BACKLOG = 16 * 1024 };

ReplicationSettings replication_settings;

void replication_settings_name_primary(Slice host, int port) {
    char *former = replication_settings.primary_host;
    replication_settings.primary_host = host.data ? mem_copy_text(host) : NULL;
    replication_settings.primary_port = port;
    mem_free(former);
}

static const char *parse_primary(const char *text) {
    Slice host = {0}, port_text, extra;
    int64_t port = 0;
    if (!setting_next_word(&text, &host)) {
        host = (Slice){0};
    } else if (!setting_next_word(&text, &port_text) || setting_next_word(&text, &extra)) {
        return "a host and a port are needed";
    } else if (slice_is(host, "no") && slice_is(port_text, "one")) {
        host = (Slice){0};
    } else if (!parse_int64(port_text, &port) || port < 0 || port > HIGHEST_PORT) {
        return "Invalid master port";
    }
    replication_settings_name_primary(host, (int)port);
    return NULL;
}

static void print_primary(Buffer *out) {
    if (!replication_settings.primary_host) return;
    buffer_printf(out, "%s %d", replication_settings.primary_host,
                  replication_settings.primary_port);
}

static const char *parse_backlog_size(const char *text) {
    int64_t size;
    if (!setting_parse_bytes(slice_of(text), &size)) return "argument must be a memory value";
    if (size < 1) return "argument must be between 1 and 9223372036854775807 inclusive";
    POKE(replication_settings.backlog_size, MAX(size, SMALLEST_BACKLOG));
    return NULL;
}

static void print_backlog_size(Buffer *out) {
    buffer_append(out, INTEGER_TEXT(replication_settings.backlog_size));
}

#define FIELD(name) replication_settings.name

/* clang-format off */
static const Setting rows[] = {
    {"replicaof", "", CUSTOM(FIELD(primary_host), parse_primary, print_primary),
     "The host and port of the primary to follow. At run time, use REPLICAOF.",
     SETTING_IMMUTABLE | SETTING_WORDS, "slaveof"},
    {"primaryuser", "", TEXT(FIELD(primary_user)),
     "The user that a replica logs in as.", SETTING_SECRET, "masteruser"},
    {"primaryauth", "", TEXT(FIELD(primary_password)),
     "The password that a replica logs in with.", SETTING_SECRET, "masterauth"},
    {"replica-read-only", "yes", FLAG(FIELD(read_only)),
     "A replica refuses its clients' writes.", .alias = "slave-read-only"},
    {"replica-serve-stale-data", "yes", FLAG(FIELD(serve_stale_data)),
     "A replica answers while its link is down.", .alias = "slave-serve-stale-data"},
    {"replica-priority", "100", INTEGER(FIELD(priority), 0, INT32_MAX),
     "Sentinel promotes the replica with the lowest, and never one with zero.",
     .alias = "slave-priority"},
    {"replica-announced", "yes", FLAG(FIELD(announced)),
     "Sentinel tells its clients of this replica."},
    {"replica-announce-ip", "", TEXT(FIELD(announce_ip)),
     "The address that the primary lists this replica under.", .alias = "slave-announce-ip"},
    {"replica-announce-port", "0", INTEGER(FIELD(announce_port), 0, HIGHEST_PORT),
     "The port that the primary lists this replica under.", .alias = "slave-announce-port"},
    {"repl-diskless-load", "disabled",
     CHOICE(FIELD(diskless_load), "disabled", "on-empty-db", "swapdb", "flush-before-load"),
     "Load a primary's snapshot straight from the socket, not from a verified file."},
    {"repl-timeout", "60", INTEGER(FIELD(timeout), 1, INT32_MAX),
     "Seconds of silence after which either end gives a link up."},
    {"repl-ping-replica-period", "10", INTEGER(FIELD(ping_period), 1, INT32_MAX),
     "Seconds between a primary's pings.", .alias = "repl-ping-slave-period"},
    {"repl-backlog-size", "10mb", CUSTOM(FIELD(backlog_size), parse_backlog_size, print_backlog_size),
     "How much of the stream is kept for replicas that come back."},
    {"repl-backlog-ttl", "3600", INTEGER(FIELD(backlog_ttl), 0, INT64_MAX),
     "Seconds for which a primary without replicas keeps its backlog. Zero is forever."},
    {"repl-diskless-sync", "yes", FLAG(FIELD(diskless_sync)),
     "Send a snapshot as it is made, not from a file."},
    {"repl-diskless-sync-delay", "5", INTEGER(FIELD(diskless_delay), 0, INT32_MAX),
     "Seconds to wait for more replicas to share a diskless snapshot."},
    {"repl-diskless-sync-max-replicas", "0", INTEGER(FIELD(diskless_most_replicas), 0, INT32_MAX),
     "End that wait once so many have come. Zero is no such number."},
    {"min-replicas-to-write", "0", INTEGER(FIELD(fewest_replicas), 0, INT32_MAX),
     "A primary refuses writes while fewer replicas keep up.", .alias = "min-slaves-to-write"},
    {"min-replicas-max-lag", "10", INTEGER(FIELD(most_lag), 0, INT32_MAX),
     "A replica keeps up if it has acknowledged within so many seconds.",
     .alias = "min-slaves-max-lag"},
    {"shutdown-timeout", "10", INTEGER(FIELD(shutdown_timeout), 0, INT32_MAX),
     "Seconds that a shutdown waits for replicas to catch up."},
};
/* clang-format on */
SETTING_TOPIC(rows);
