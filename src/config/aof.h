/* Settings: the append-only file. */
#pragma once

#include "base/compiler.h"

typedef enum AofSync { AOF_SYNC_EVERY_SECOND, AOF_SYNC_ALWAYS, AOF_SYNC_NEVER } AofSync;

typedef enum FailedReplay {
    FAILED_REPLAY_IS_LOGGED,
    FAILED_REPLAY_STOPS,
    FAILED_REPLAY_STOPS_REPLICA,
} FailedReplay;

typedef struct AofSettings {
    bool enabled;
    int sync; /* an AofSync */
    char *directory, *name;
    int64_t rewrite_growth_percent, rewrite_smallest_size;
    bool load_truncated;
    int on_failed_replay; /* a FailedReplay */
    bool no_sync_during_rewrite;
    bool timestamps;
} AofSettings;

extern AofSettings aof_settings;
