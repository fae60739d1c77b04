/* Settings: where the server listens, its workers, and the limits on a connection. */
#pragma once

#include "base/compiler.h"

enum { MOST_WORKERS = 256 };

typedef enum ClientClass { CLASS_NORMAL, CLASS_REPLICA, CLASS_PUBSUB, CLIENT_CLASSES } ClientClass;

typedef struct OutputLimit {
    int64_t hard, soft, soft_seconds;
} OutputLimit;

typedef struct NetworkSettings {
    int64_t port, metrics_port;
    char *bind, *source_address;
    int64_t socket_mark;
    char *unix_socket;
    int64_t unix_socket_permissions;
    char *unix_socket_group;
    bool protected_mode;
    int64_t tcp_backlog;
    int64_t tcp_keepalive;
    int64_t timeout;
    int64_t max_clients;
    int64_t max_bulk_length;
    int64_t query_buffer_limit;
    OutputLimit output_limits[CLIENT_CLASSES];
    int64_t workers;
    int backend; /* a LoopBackend */
} NetworkSettings;

extern NetworkSettings network_settings;
