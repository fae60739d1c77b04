/* Settings: replication, in both roles. */
#pragma once

#include "base/slice.h"

enum { HIGHEST_PORT = 65535 };

typedef enum DisklessLoad {
    LOAD_FROM_DISK,
    LOAD_DISKLESS_IF_EMPTY,
    LOAD_DISKLESS_ASIDE,
    LOAD_DISKLESS_FLUSHING,
} DisklessLoad;

/* Times are seconds. */
typedef struct ReplicationSettings {
    char *primary_host; /* NULL on a primary */
    int primary_port;
    char *primary_user, *primary_password;
    bool read_only, serve_stale_data, announced;
    int64_t priority;
    char *announce_ip;
    int64_t announce_port;
    int diskless_load; /* a DisklessLoad */

    int64_t timeout, ping_period;
    int64_t backlog_size, backlog_ttl;
    bool diskless_sync;
    int64_t diskless_delay, diskless_most_replicas;
    int64_t fewest_replicas, most_lag;
    int64_t shutdown_timeout;
} ReplicationSettings;

extern ReplicationSettings replication_settings;

/* Changes `replicaof`, and nothing else. A host whose data is NULL is none. */
void replication_settings_name_primary(Slice host, int port);
