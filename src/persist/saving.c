#include "persist/saving.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/counters.h"
#include "base/log.h"
#include "config/persistence.h"
#include "config/process.h"
#include "config/setting.h"
#include "keyspace/key.h"
#include "persist/disk_guard.h"
#include "persist/hooks.h"
#include "persist/live_snapshot.h"
#include "persist/loading.h"

#define ERROR_CANNOT_SAVE                                                                          \
    WITH_SERVER_NAME("MISCONF ",                                                                   \
                     " is configured to save RDB snapshots, but it's currently unable to persist " \
                     "to disk. Writes are refused until a save succeeds "                          \
                     "(stop-writes-on-bgsave-error option). The log has the reason.")

enum { RETRY_SECONDS = 5 };

static struct {
    SnapshotLabels labels;
    uint64_t changes_saved, changes_being_saved; /* values of COUNT_CHANGES */
    int64_t last_success, last_attempt;          /* Unix seconds */
    uint64_t attempts;
    bool scheduled;

    /* Of the last save in the background: */
    bool failed;
    int64_t seconds_taken;
    size_t copied_bytes;
} dump = {.seconds_taken = -1};

static int64_t unix_seconds(void) {
    return clock_advance() / MS_PER_SECOND;
}

static uint64_t unsaved_changes(void) {
    return counter_total(COUNT_CHANGES) - dump.changes_saved;
}

void saving_forget_changes(void) {
    dump.changes_saved = counter_total(COUNT_CHANGES);
}

int64_t saving_last_success(void) {
    return dump.last_success;
}

static const char *update_guard(void) {
    bool refuses = dump.failed && persistence_settings.stop_writes_on_error &&
                   persistence_settings.save_rules.count;
    disk_guard_set(DISK_SNAPSHOT, refuses ? ERROR_CANNOT_SAVE : NULL);
    return NULL;
}

static void begin_save(void) {
    dump.labels = (SnapshotLabels){0};
    if (persistence_hooks.locate) dump.labels.replication = persistence_hooks.locate();
    dump.changes_being_saved = counter_total(COUNT_CHANGES);
    dump.last_attempt = unix_seconds();
    dump.attempts++;
}

static void note_outcome(bool saved) {
    if (saved) {
        dump.changes_saved = dump.changes_being_saved;
        dump.last_success = unix_seconds();
        log_notice("Saved %s", persistence_settings.dump_name);
    }
    dump.failed = !saved;
    update_guard();
}

static void background_save_done(const SnapshotEnd *end) {
    dump.seconds_taken = end->duration_ms / MS_PER_SECOND;
    dump.copied_bytes = end->copied_bytes;
    if (end->outcome == SNAPSHOT_FAILED) log_warning("The background save failed");
    if (end->outcome != SNAPSHOT_CANCELLED) note_outcome(end->outcome == SNAPSHOT_SUCCEEDED);
}

static const SnapshotJob background_save = {"brisk-save", background_save_done};

bool saving_is_in_background(void) {
    return live_snapshot_job() == &background_save;
}

bool saving_save(void) {
    /* Its older snapshot would otherwise replace this one. */
    if (saving_is_in_background()) live_snapshot_cancel();
    begin_save();
    if (!snapshot_write_file(persistence_settings.dump_name, &dump.labels)) return false;
    note_outcome(true);
    return true;
}

bool saving_save_in_background(void) {
    begin_save();
    Outlet *file = outlet_to_file(persistence_settings.dump_name, SNAPSHOT_TEMPORARY_TAG);
    bool started = live_snapshot_start(&background_save, &dump.labels, file);
    if (started) {
        dump.scheduled = false;
    } else {
        note_outcome(false);
    }
    return started;
}

void saving_schedule(bool scheduled) {
    dump.scheduled = scheduled;
}

bool saving_is_scheduled(void) {
    return dump.scheduled;
}

bool saving_is_due(void) {
    int64_t now = clock_now() / MS_PER_SECOND;
    if (live_snapshot_job() || loading_is_active()) return false;
    if (dump.failed && now - dump.last_attempt <= RETRY_SECONDS) return false;
    const SaveRules *rules = &persistence_settings.save_rules;
    /* After a failure writes may be refused, so waiting for more of them would never end. */
    if (dump.failed && rules->count) return true;
    for (const SaveRule *rule = rules->items; rule < rules->items + rules->count; rule++) {
        if (now - dump.last_success > rule->seconds &&
            unsaved_changes() >= (uint64_t)rule->changes) {
            return true;
        }
    }
    return dump.scheduled;
}

void saving_after_flush(void) {
    if (saving_is_in_background()) live_snapshot_cancel();
    if (persistence_settings.save_rules.count && !loading_is_active()) saving_save();
}

static bool load_dump(Buffer *error) {
    /* A client may change the setting while the load lends it the gate. */
    char *name = mem_copy_text(slice_of(persistence_settings.dump_name));
    SnapshotLoad load = {name, .keep_expired = expiry_holds != 0};
    int64_t started = clock_monotonic_ms();
    int fd = open(name, O_RDONLY | O_CLOEXEC);
    struct stat status;
    bool loaded = fd >= 0 && fstat(fd, &status) == 0;
    if (loaded) {
        log_notice("Loading %s", name);
        loading_begin((uint64_t)status.st_size);
        loaded = snapshot_load_file(fd, &load, error);
        loading_end();
    } else {
        buffer_printf(error, "%s: %s", name, strerror(errno));
    }
    if (loaded) {
        saving_forget_changes();
        log_notice("Loaded %zu keys in %.3f seconds; %zu more had expired", load.keys_loaded,
                   (double)(clock_monotonic_ms() - started) / MS_PER_SECOND, load.keys_expired);
    }
    if (fd >= 0) close(fd);
    mem_free(name);
    return loaded;
}

bool saving_start(void) {
    dump.last_success = unix_seconds();
    setting_on_change(&persistence_settings.save_rules, update_guard);
    setting_on_change(&persistence_settings.stop_writes_on_error, update_guard);
    setting_on_change(&process_settings.poses_as_redis, update_guard);
    if (aof_replaces_dump()) return true;
    if (access(persistence_settings.dump_name, F_OK) != 0 && errno == ENOENT) return true;
    Buffer error = {0};
    bool loaded = load_dump(&error);
    if (!loaded) log_warning("Can't load %s", buffer_text(&error));
    buffer_free(&error);
    return loaded;
}

bool snapshot_reload(Buffer *error) {
    if (loading_is_active()) {
        buffer_append(error, S("a load is in progress"));
    } else if (!saving_save()) {
        buffer_append(error, S("the save failed; the log has the reason"));
    } else {
        return load_dump(error);
    }
    return false;
}

SaveStatus saving_status(void) {
    return (SaveStatus){
        .unsaved_changes = unsaved_changes(),
        .attempts = dump.attempts,
        .failed = dump.failed,
        .seconds_taken = dump.seconds_taken,
        .copied_bytes = dump.copied_bytes,
    };
}
