#include "config/persistence.h"

#include <inttypes.h>

#include "base/integer.h"
#include "base/memory.h"
#include "config/setting.h"

PersistenceSettings persistence_settings;

static const char *parse_save_rules(const char *text) {
    SaveRules rules = {0};
    for (Slice seconds, changes; setting_next_word(&text, &seconds);) {
        if (rules.count == MOST_SAVE_RULES) return "at most 32 rules can be given";
        SaveRule *rule = &rules.items[rules.count++];
        if (!parse_int64(seconds, &rule->seconds) || !setting_next_word(&text, &changes) ||
            !parse_int64(changes, &rule->changes) || rule->seconds < 1 || rule->changes < 0) {
            return "Invalid save parameters";
        }
    }
    persistence_settings.save_rules = rules;
    return NULL;
}

static void print_save_rules(Buffer *out) {
    const SaveRules *rules = &persistence_settings.save_rules;
    for (size_t i = 0; i < rules->count; i++) {
        buffer_printf(out, "%s%" PRId64 " %" PRId64, i ? " " : "", rules->items[i].seconds,
                      rules->items[i].changes);
    }
}

static const char *parse_dump_name(const char *text) {
    if (!*text) return "dbfilename can't be empty";
    if (strpbrk(text, "/\\")) return "dbfilename can't be a path, just a filename";
    mem_free(persistence_settings.dump_name);
    persistence_settings.dump_name = mem_copy_text(slice_of(text));
    return NULL;
}

static void print_dump_name(Buffer *out) {
    buffer_append(out, slice_of(persistence_settings.dump_name));
}

static bool incremental_sync;
static int sanitizing, version_check;

static const Setting rows[] = {
    {"save", "3600 1 300 100 60 10000",
     CUSTOM(persistence_settings.save_rules, parse_save_rules, print_save_rules),
     "Pairs of seconds and changes: save when both have passed. Empty for never, and not at "
     "shutdown either.",
     SETTING_WORDS | SETTING_ADDS_UP},
    {"dbfilename", "dump.rdb",
     CUSTOM(persistence_settings.dump_name, parse_dump_name, print_dump_name),
     "The name of the dump, in the working directory.", SETTING_PROTECTED},
    {"rdbcompression", "yes", FLAG(persistence_settings.compression),
     "Compress long strings in snapshots."},
    {"rdbchecksum", "yes", FLAG(persistence_settings.checksum),
     "Write a checksum at the end of a snapshot, and verify it on loading.", SETTING_IMMUTABLE},
    {"stop-writes-on-bgsave-error", "yes", FLAG(persistence_settings.stop_writes_on_error),
     "Refuse writes while there are save rules and the last background save has failed."},
    {"rdb-del-sync-files", "no", FLAG(persistence_settings.delete_sync_files),
     "A replica with no save rules and no append-only file deletes the snapshot that it was sent."},
    {"rdb-save-incremental-fsync", "yes", FLAG(incremental_sync),
     "A dump always goes to the disk as it is written.", SETTING_NO_EFFECT},
    {"sanitize-dump-payload", "no", CHOICE(sanitizing, "no", "yes", "clients"),
     "Dumps and payloads are always validated in full.", SETTING_NO_EFFECT},
    {"rdb-version-check", "strict", CHOICE(version_check, "strict", "relaxed"),
     "An unknown version is always refused.", SETTING_NO_EFFECT},
};
SETTING_TOPIC(rows);
