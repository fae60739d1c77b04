/* Settings: cluster mode. Outside it, only `enabled` has any effect. */
#pragma once

#include "base/compiler.h"

typedef enum EndpointType { ENDPOINT_IP, ENDPOINT_HOSTNAME, ENDPOINT_UNKNOWN } EndpointType;
typedef enum ConfigSaving { CONFIG_SAVED_IN_SYNC, CONFIG_SAVED_AT_BEST_EFFORT } ConfigSaving;

/* What a node says of itself. Empty or zero leaves it unsaid. The texts fit a line of nodes.conf.
 */
typedef struct Announcement {
    char *ip, *client_ipv4, *client_ipv6, *hostname, *human_name;
    int64_t port, tls_port, bus_port, client_port, client_tls_port;
} Announcement;

typedef struct ClusterSettings {
    bool enabled;
    int64_t databases;
    int64_t port; /* of the bus; zero for the client port plus 10000 */
    char *config_file;
    int config_saving; /* a ConfigSaving */
    Announcement announce;
    int endpoint_type; /* an EndpointType */

    int64_t node_timeout_ms, ping_interval_ms, gossip_percent;
    int64_t manual_failover_timeout_ms, blacklist_seconds;
    int64_t link_buffer_limit; /* zero for none */
    int64_t replica_validity_factor, migration_barrier;
    bool replica_no_failover, allow_replica_migration;
    bool require_full_coverage, allow_reads_when_down, allow_shard_channels_when_down;

    bool slot_stats;
    int64_t migration_log_length, migration_failover_bytes;
} ClusterSettings;

extern ClusterSettings cluster_settings;

/* As HELLO and INFO name it. */
static inline const char *server_mode(void) {
    return cluster_settings.enabled ? "cluster" : "standalone";
}
