#include "config/network.h"

#include <inttypes.h>

#include "base/integer.h"
#include "config/setting.h"

NetworkSettings network_settings;

static const char *const class_names[CLIENT_CLASSES] = {"normal", "slave", "pubsub"};

static ClientClass class_named(Slice name) {
    ClientClass class = CLASS_NORMAL;
    while (class < CLIENT_CLASSES && !slice_is(name, class_names[class])) class ++;
    return slice_is(name, "replica") ? CLASS_REPLICA : class;
}

/* Classes that are not named keep their limits. */
static const char *parse_output_limits(const char *text) {
    OutputLimit limits[CLIENT_CLASSES];
    memcpy(limits, network_settings.output_limits, sizeof limits);
    for (Slice name, hard, soft, seconds; setting_next_word(&text, &name);) {
        if (!setting_next_word(&text, &hard) || !setting_next_word(&text, &soft) ||
            !setting_next_word(&text, &seconds)) {
            return "Wrong number of arguments in buffer limit configuration.";
        }
        ClientClass class = class_named(name);
        if (class == CLIENT_CLASSES) {
            return "Invalid client class specified in buffer limit configuration.";
        }
        OutputLimit *limit = &limits[class];
        if (!setting_parse_bytes(hard, &limit->hard) || !setting_parse_bytes(soft, &limit->soft) ||
            !parse_int64(seconds, &limit->soft_seconds) || limit->soft_seconds < 0) {
            return "Error in hard, soft or soft_seconds setting in buffer limit configuration.";
        }
    }
    for (size_t i = 0; i < CLIENT_CLASSES; i++) {
        POKE(network_settings.output_limits[i].hard, limits[i].hard);
        POKE(network_settings.output_limits[i].soft, limits[i].soft);
        POKE(network_settings.output_limits[i].soft_seconds, limits[i].soft_seconds);
    }
    return NULL;
}

static void print_output_limits(Buffer *out) {
    for (size_t i = 0; i < CLIENT_CLASSES; i++) {
        const OutputLimit *limit = &network_settings.output_limits[i];
        buffer_printf(out, "%s%s %" PRId64 " %" PRId64 " %" PRId64, i ? " " : "", class_names[i],
                      limit->hard, limit->soft, limit->soft_seconds);
    }
}

static const Setting rows[] = {
    {"port", "6379", INTEGER(network_settings.port, 0, 65535), "The TCP port; 0 for none."},
    {"metrics-port", "0", INTEGER(network_settings.metrics_port, 0, 65535),
     "The port for /metrics, /healthz and /readyz, over HTTP without a password; 0 for none."},
    {"bind", "* -::*", TEXT(network_settings.bind),
     "The addresses to listen on. One that starts with - may be unavailable.", SETTING_WORDS},
    {"bind-source-addr", "", TEXT(network_settings.source_address),
     "The IP address to connect to other servers from, where it can be used."},
    {"socket-mark-id", "0", INTEGER(network_settings.socket_mark, 0, UINT32_MAX),
     "The firewall mark of the listeners and their connections; 0 for none.", SETTING_IMMUTABLE},
    {"unixsocket", "", TEXT(network_settings.unix_socket),
     "The path of a Unix socket to listen on.", SETTING_IMMUTABLE},
    {"unixsocketperm", "0", OCTAL(network_settings.unix_socket_permissions, 0777),
     "That socket's permissions; 0 leaves them to the umask.", SETTING_IMMUTABLE},
    {"unixsocketgroup", "", TEXT(network_settings.unix_socket_group), "That socket's group.",
     SETTING_IMMUTABLE},
    {"protected-mode", "yes", FLAG(network_settings.protected_mode),
     "Serve only loopback and Unix-socket clients while no password is set."},
    {"tcp-backlog", "511", INTEGER(network_settings.tcp_backlog, 0, INT32_MAX),
     "Connections that may wait to be accepted.", SETTING_IMMUTABLE},
    {"tcp-keepalive", "300", INTEGER(network_settings.tcp_keepalive, 0, INT32_MAX),
     "Seconds of silence before a new connection's peer is probed; 0 for never."},
    {"timeout", "0", INTEGER(network_settings.timeout, 0, INT32_MAX),
     "Seconds after which an idle client is closed; 0 for never."},
    {"maxclients", "10000", INTEGER(network_settings.max_clients, 1, UINT32_MAX),
     "The most clients at once."},
    {"proto-max-bulk-len", "512mb", BYTES(network_settings.max_bulk_length, MIB, INT64_MAX),
     "The longest argument, and the longest string."},
    {"client-query-buffer-limit", "1gb", BYTES(network_settings.query_buffer_limit, MIB, INT64_MAX),
     "The most input that a client may have waiting, its open transaction included."},
    {"client-output-buffer-limit", "normal 0 0 0 replica 256mb 64mb 60 pubsub 32mb 8mb 60",
     CUSTOM(network_settings.output_limits, parse_output_limits, print_output_limits),
     "For each class of client: unsent bytes that close it at once, bytes that close it after a "
     "while, and that while in seconds.",
     SETTING_WORDS},
    {"io-threads", "0", INTEGER(network_settings.workers, 0, MOST_WORKERS),
     "The number of workers; 0 for the usable cores, at most 8.", SETTING_IMMUTABLE},
    {"io-backend", "auto", CHOICE(network_settings.backend, "auto", "io_uring", "epoll"),
     "How sockets are driven; auto is io_uring where the kernel allows it.", SETTING_IMMUTABLE},
};
SETTING_TOPIC(rows);
