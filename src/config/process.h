/* Settings: how the process meets whatever starts it. */
#pragma once

#include "base/compiler.h"

typedef enum Supervisor {
    SUPERVISOR_UPSTART,
    SUPERVISOR_SYSTEMD,
    SUPERVISOR_DETECT,
    SUPERVISOR_NONE,
} Supervisor;

/* What a signal does. These are the options of SHUTDOWN. */
enum SignalOptions {
    SIGNAL_SAVE = 1 << 0,
    SIGNAL_NOSAVE = 1 << 1,
    SIGNAL_NOW = 1 << 2,
    SIGNAL_FORCE = 1 << 3,
    SIGNAL_SAFE = 1 << 4,
    SIGNAL_FAILOVER = 1 << 5,
};

typedef struct ProcessSettings {
    bool daemonize;
    char *pid_file;
    int supervisor;                      /* a Supervisor */
    unsigned on_interrupt, on_terminate; /* SignalOptions */
    bool poses_as_redis;
    char *hash_seed;
    char *locale;
} ProcessSettings;

extern ProcessSettings process_settings;

/* For any thread: the text with the name that clients expect the server to give itself. */
#define WITH_SERVER_NAME(before, after)                                                            \
    (PEEK(process_settings.poses_as_redis) ? before "Redis" after : before "Valkey" after)
