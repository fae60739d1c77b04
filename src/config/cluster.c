#include "config/cluster.h"

#include <arpa/inet.h>
#include <ctype.h>

#include "base/memory.h"
#include "config/replication.h"
#include "config/setting.h"

enum { LONGEST_HOSTNAME = 255 };

ClusterSettings cluster_settings;

#define FIELD(name) cluster_settings.name

/* Each of these returns NULL, or what is wrong with the text. */

static const char *fault_of_file(const char *text) {
    return *text ? NULL : "cluster-config-file can't be empty";
}

static bool splits_a_line(char byte) {
    return (uint8_t)byte <= ' ' || strchr(",=\"'\\", byte);
}

static const char *fault_of_ip(const char *text) {
    for (; *text; text++) {
        if (splits_a_line(*text) || *text == '@') return "Announced IP contained invalid character";
    }
    return NULL;
}

static const char *fault_of_ipv4(const char *text) {
    return !*text || inet_pton(AF_INET, text, &(struct in_addr){0}) ? NULL : "Invalid IPv4 address";
}

static const char *fault_of_ipv6(const char *text) {
    struct in6_addr address;
    return !*text || inet_pton(AF_INET6, text, &address) ? NULL : "Invalid IPv6 address";
}

static const char *fault_of_hostname(const char *text) {
    if (strlen(text) > LONGEST_HOSTNAME) return "Hostnames must be less than 256 characters";
    for (; *text; text++) {
        if (!isalnum((uint8_t)*text) && *text != '-' && *text != '.')
            return "Hostnames may only contain alphanumeric characters, hyphens or dots";
    }
    return NULL;
}

static const char *fault_of_human_name(const char *text) {
    for (; *text; text++) {
        if (splits_a_line(*text) || strchr("!#$%&()*+;<>?@[]^{|}~", *text))
            return "Announced human node name contained invalid character";
    }
    return NULL;
}

static const char *keep_unless(const char *fault, char **field, const char *text) {
    if (fault) return fault;
    mem_free(*field);
    *field = mem_copy_text(slice_of(text));
    return NULL;
}

#define DEFINE_CHECKED_TEXT(kind, field)                                                           \
    static const char *parse_##kind(const char *text) {                                            \
        return keep_unless(fault_of_##kind(text), &FIELD(field), text);                            \
    }                                                                                              \
    static void print_##kind(Buffer *out) {                                                        \
        buffer_append(out, slice_of(FIELD(field)));                                                \
    }

DEFINE_CHECKED_TEXT(file, config_file)
DEFINE_CHECKED_TEXT(ip, announce.ip)
DEFINE_CHECKED_TEXT(ipv4, announce.client_ipv4)
DEFINE_CHECKED_TEXT(ipv6, announce.client_ipv6)
DEFINE_CHECKED_TEXT(hostname, announce.hostname)
DEFINE_CHECKED_TEXT(human_name, announce.human_name)

/* Redis also names single statistics. Here they come all together. */
static const char *parse_slot_stats(const char *text) {
    bool wanted = false, any = false;
    for (Slice word; setting_next_word(&text, &word); any = true) {
        if (slice_is(word, "no")) continue;
        wanted = slice_is(word, "yes") || slice_is(word, "cpu") || slice_is(word, "net") ||
                 slice_is(word, "mem");
        if (!wanted) return "argument must be 'yes' or 'no'";
    }
    if (!any) return "argument must be 'yes' or 'no'";
    POKE(FIELD(slot_stats), wanted);
    return NULL;
}

static void print_slot_stats(Buffer *out) {
    buffer_append(out, FIELD(slot_stats) ? S("yes") : S("no"));
}

#define CHECKED_TEXT(kind, field) CUSTOM(FIELD(field), parse_##kind, print_##kind)
#define PORT(field) INTEGER(FIELD(field), 0, HIGHEST_PORT)

/* clang-format off */
static const Setting rows[] = {
    {"cluster-enabled", "no", FLAG(FIELD(enabled)),
     "Run as a node of a cluster.", SETTING_IMMUTABLE},
    {"cluster-databases", "1", INTEGER(FIELD(databases), 1, 65536),
     "The number of databases in cluster mode.", SETTING_IMMUTABLE},
    {"cluster-port", "0", PORT(port),
     "The TCP port of the cluster bus; 0 for the client port plus 10000.", SETTING_IMMUTABLE},
    {"cluster-config-file", "nodes.conf", CHECKED_TEXT(file, config_file),
     "Where the node keeps its view of the cluster.", SETTING_IMMUTABLE},
    {"cluster-config-save-behavior", "sync", CHOICE(FIELD(config_saving), "sync", "best-effort"),
     "Whether a node that can't save that file stops, or carries on."},

    {"cluster-announce-ip", "", CHECKED_TEXT(ip, announce.ip),
     "The address that other nodes and clients reach this node at."},
    {"cluster-announce-port", "0", PORT(announce.port), "The plain port that goes with it."},
    {"cluster-announce-tls-port", "0", PORT(announce.tls_port), "The TLS port that goes with it."},
    {"cluster-announce-bus-port", "0", PORT(announce.bus_port), "The bus port that goes with it."},
    {"cluster-announce-client-ipv4", "", CHECKED_TEXT(ipv4, announce.client_ipv4),
     "The address for clients that came over IPv4, if another."},
    {"cluster-announce-client-ipv6", "", CHECKED_TEXT(ipv6, announce.client_ipv6),
     "The address for clients that came over IPv6, if another."},
    {"cluster-announce-client-port", "0", PORT(announce.client_port),
     "The plain port for clients, if another."},
    {"cluster-announce-client-tls-port", "0", PORT(announce.client_tls_port),
     "The TLS port for clients, if another."},
    {"cluster-announce-hostname", "", CHECKED_TEXT(hostname, announce.hostname),
     "The host name that clients may reach this node by."},
    {"cluster-announce-human-nodename", "", CHECKED_TEXT(human_name, announce.human_name),
     "A name for this node in other nodes' logs."},
    {"cluster-preferred-endpoint-type", "ip",
     CHOICE(FIELD(endpoint_type), "ip", "hostname", "unknown-endpoint"),
     "What redirects and CLUSTER SLOTS name a node by."},

    {"cluster-node-timeout", "15000", INTEGER(FIELD(node_timeout_ms), 0, INT64_MAX),
     "Milliseconds of silence after which a node is suspected."},
    {"cluster-ping-interval", "0", INTEGER(FIELD(ping_interval_ms), 0, INT64_MAX),
     "The most milliseconds between pings to a node; 0 for half the node timeout."},
    {"cluster-message-gossip-perc", "10", INTEGER(FIELD(gossip_percent), 1, 100),
     "The percentage of the nodes that each ping describes."},
    {"cluster-manual-failover-timeout", "5000",
     INTEGER(FIELD(manual_failover_timeout_ms), 1, INT32_MAX),
     "Milliseconds after which CLUSTER FAILOVER is given up."},
    {"cluster-blacklist-ttl", "60", INTEGER(FIELD(blacklist_seconds), 0, INT64_MAX),
     "Seconds for which gossip can't bring back a forgotten node."},
    {"cluster-link-sendbuf-limit", "0", BYTES(FIELD(link_buffer_limit), 0, INT64_MAX),
     "The unsent bytes at which a bus link is closed."},
    {"cluster-replica-validity-factor", "10", INTEGER(FIELD(replica_validity_factor), 0, INT32_MAX),
     "A replica cut off for so many node timeouts stands in no election; 0 for no limit.",
     .alias = "cluster-slave-validity-factor"},
    {"cluster-replica-no-failover", "no", FLAG(FIELD(replica_no_failover)),
     "This replica takes over only when told to.", .alias = "cluster-slave-no-failover"},
    {"cluster-allow-replica-migration", "yes", FLAG(FIELD(allow_replica_migration)),
     "This node may move by itself to follow another primary."},
    {"cluster-migration-barrier", "1", INTEGER(FIELD(migration_barrier), 0, INT32_MAX),
     "The replicas that such a move must leave behind."},
    {"cluster-require-full-coverage", "yes", FLAG(FIELD(require_full_coverage)),
     "The cluster is down while any slot is not served."},
    {"cluster-allow-reads-when-down", "no", FLAG(FIELD(allow_reads_when_down)),
     "Serve reads while the cluster is down."},
    {"cluster-allow-pubsubshard-when-down", "yes", FLAG(FIELD(allow_shard_channels_when_down)),
     "Serve shard channels while the cluster is down."},

    {"cluster-slot-stats-enabled", "no",
     CUSTOM(FIELD(slot_stats), parse_slot_stats, print_slot_stats),
     "Count time and bytes for each slot, for CLUSTER SLOT-STATS.", SETTING_WORDS},
    {"cluster-slot-migration-log-max-len", "1000",
     INTEGER(FIELD(migration_log_length), 0, INT64_MAX),
     "The most finished slot migrations that are remembered."},
    {"slot-migration-max-failover-repl-bytes", "0",
     INTEGER(FIELD(migration_failover_bytes), -1, INT64_MAX),
     "A slot migration pauses writes once no more than this is unsent; -1 for at once."},
};
/* clang-format on */
SETTING_TOPIC(rows);
