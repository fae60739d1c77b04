/* Settings: snapshots. */
#pragma once

#include "base/compiler.h"

/* Save once so many changes are waiting and the last save is so old. */
typedef struct SaveRule {
    int64_t seconds, changes;
} SaveRule;

enum { MOST_SAVE_RULES = 32 };

typedef struct SaveRules {
    SaveRule items[MOST_SAVE_RULES];
    size_t count;
} SaveRules;

typedef struct PersistenceSettings {
    SaveRules save_rules;
    char *dump_name;
    bool compression, checksum;
    bool stop_writes_on_error;
    bool delete_sync_files;
} PersistenceSettings;

extern PersistenceSettings persistence_settings;
