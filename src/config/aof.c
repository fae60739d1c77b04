#include "config/aof.h"

#include "base/memory.h"
#include "config/setting.h"

AofSettings aof_settings;

static const char *store_name(char **name, const char *text) {
    mem_free(*name);
    *name = mem_copy_text(slice_of(text));
    return NULL;
}

static const char *parse_directory(const char *text) {
    if (!*text) return "appenddirname can't be empty";
    if (strpbrk(text, "/\\")) return "appenddirname can't be a path, just a dirname";
    return store_name(&aof_settings.directory, text);
}

static void print_directory(Buffer *out) {
    buffer_append(out, slice_of(aof_settings.directory));
}

static const char *parse_name(const char *text) {
    if (!*text) return "appendfilename can't be empty";
    if (strpbrk(text, "/\\")) return "appendfilename can't be a path, just a filename";
    return store_name(&aof_settings.name, text);
}

static void print_name(Buffer *out) {
    buffer_append(out, slice_of(aof_settings.name));
}

static bool snapshot_base, incremental_sync;

static const Setting rows[] = {
    {"appendonly", "no", FLAG(aof_settings.enabled),
     "Log every write to the append-only file, and load that instead of the dump."},
    {"appendfsync", "everysec", CHOICE(aof_settings.sync, "everysec", "always", "no"),
     "When the file is synced: once a second, before each reply, or as the kernel sees fit."},
    {"appenddirname", "appendonlydir",
     CUSTOM(aof_settings.directory, parse_directory, print_directory),
     "The folder of its parts, in the working directory.", SETTING_IMMUTABLE},
    {"appendfilename", "appendonly.aof", CUSTOM(aof_settings.name, parse_name, print_name),
     "What the names of its parts start with.", SETTING_IMMUTABLE},
    {"auto-aof-rewrite-percentage", "100",
     INTEGER(aof_settings.rewrite_growth_percent, 0, INT32_MAX),
     "Rewrite the file once it has grown by this much since the last rewrite; 0 for never."},
    {"auto-aof-rewrite-min-size", "64mb", BYTES(aof_settings.rewrite_smallest_size, 0, INT64_MAX),
     "Growth starts a rewrite only above this size."},
    {"aof-load-truncated", "yes", FLAG(aof_settings.load_truncated),
     "Cut a torn last record or transaction, instead of refusing to start."},
    {"propagation-error-behavior", "ignore",
     CHOICE(aof_settings.on_failed_replay, "ignore", "panic", "panic-on-replicas"),
     "With panic, a command of the append-only file that fails stops the start. One from a "
     "primary always stops the link."},
    {"no-appendfsync-on-rewrite", "no", FLAG(aof_settings.no_sync_during_rewrite),
     "Don't sync while a snapshot is being written in the background."},
    {"aof-timestamp-enabled", "no", FLAG(aof_settings.timestamps),
     "Note the time in the file, at most once a second."},
    {"aof-use-rdb-preamble", "yes", FLAG(snapshot_base),
     "A rewrite's base is always a snapshot. Both kinds are read.", SETTING_NO_EFFECT},
    {"aof-rewrite-incremental-fsync", "yes", FLAG(incremental_sync),
     "A base always goes to the disk as it is written.", SETTING_NO_EFFECT},
};
SETTING_TOPIC(rows);
