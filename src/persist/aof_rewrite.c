#include "persist/aof_rewrite.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/background.h"
#include "base/clock.h"
#include "base/integer.h"
#include "base/log.h"
#include "base/memory.h"
#include "config/aof.h"
#include "persist/aof_guard.h"
#include "persist/aof_tail.h"
#include "persist/file.h"
#include "persist/live_snapshot.h"
#include "persist/snapshot.h"

/* The rest after a failure doubles, from the first to about a minute. */
enum { FIRST_REST_MS = 250, MOST_DOUBLINGS = 8 };

static struct {
    Manifest manifest;
    Part base, increment; /* the second has no path if the file is not kept open */
} rewrite;

static RewriteHistory history = {.seconds_taken = -1};
static int64_t resting_until; /* monotonic milliseconds */

static bool complain(const char *verb, const char *path) {
    log_warning("Can't %s %s: %s", verb, path, strerror(errno));
    return false;
}

static void close_file(void *fd) {
    close(*(int *)fd);
    mem_free(fd);
}

/* Freeing a large file's blocks is slow, and happens at its last close. */
static void remove_file(const char *path) {
    int *fd = NEW(int);
    *fd = open(path, O_RDONLY | O_CLOEXEC);
    if (unlink(path) != 0 && errno != ENOENT) complain("remove", path);
    if (*fd >= 0) {
        background_run(close_file, fd);
    } else {
        mem_free(fd);
    }
}

/* Returns false, leaving the part, if the manifest on disk lists it. */
static bool discard(const Manifest *manifest, const Part *part) {
    if (manifest_file_lists(manifest, part)) return false;
    remove_file(part->path);
    return true;
}

/* Removes the unfinished bases of servers that died. They are temp-<pid>.<appendfilename>. */
static void remove_leftovers(const Manifest *manifest) {
    DIR *directory = manifest_open_folder(manifest);
    if (!directory) return;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        const char *dash = strchr(entry->d_name, '-'), *dot = strchr(entry->d_name, '.');
        int64_t pid;
        if (dash && dot > dash && parse_int64((Slice){dash + 1, (size_t)(dot - dash - 1)}, &pid)) {
            new_file_remove_leftover(manifest->path, aof_settings.name, (pid_t)pid);
        }
    }
    closedir(directory);
}

static void measure(const Manifest *manifest) {
    /* In this order, as workers may be appending: the size is then never understated. */
    uint64_t open_size = tail_status().size;
    uint64_t size = manifest_size(manifest);
    history.settled_size = size - MIN(open_size, size);
}

/* Makes the part the tail, after adding it to the manifest if it is to be `listed`. */
static bool open_increment(Manifest *manifest, const Part *part, bool listed) {
    int fd = open(part->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    if (fd < 0) return complain("create", part->path);
    if (listed) manifest_add(manifest, part);
    /* The part must be sure to exist before a manifest names it. */
    if (listed && !(file_sync_directory_of(part->path) && manifest_save(manifest))) {
        int error = errno;
        complain("save", manifest->path);
        close(fd);
        if (!discard(manifest, part) && aof_is_complete()) tail_spoil(error);
        return false;
    }
    tail_open(fd, 0);
    return true;
}

static bool reopen_increment(const Part *part) {
    int fd = open(part->path, O_WRONLY | O_CLOEXEC);
    off_t size = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
    /* The last process may have died with some of it unsynced. */
    if (size >= 0 && fdatasync(fd) == 0) {
        tail_open(fd, (uint64_t)size);
        return true;
    }
    complain("append to", part->path);
    if (fd >= 0) close(fd);
    return false;
}

bool rewrite_carry_on(Manifest *manifest) {
    remove_leftovers(manifest);
    bool opened;
    if (manifest_last(manifest)->kind == PART_INCREMENT) {
        opened = reopen_increment(manifest_last(manifest));
    } else {
        Part part = manifest_next_part(manifest, PART_INCREMENT);
        opened = open_increment(manifest, &part, true);
        mem_free(part.path);
    }
    if (!opened) return false;
    tail_set_complete();
    measure(manifest);
    history.size_after = manifest_size(manifest);
    return true;
}

/* The steps of a rewrite. */

/* The manifest is read anew, since the folder may have been moved or emptied. */
static bool find_manifest(Manifest *manifest) {
    *manifest = manifest_new(NULL);
    if (!manifest_make_directory(manifest)) return complain("make the folder of", manifest->path);
    Buffer error = {0};
    bool found = !manifest_exists(manifest) || manifest_read(manifest, &error);
    if (!found) log_warning("Can't rewrite %s", buffer_text(&error));
    buffer_free(&error);
    return found;
}

static bool begin(bool keep_open) {
    Manifest *manifest = &rewrite.manifest;
    if (!find_manifest(manifest)) return false;
    rewrite.base = manifest_next_part(manifest, PART_BASE);
    if (!keep_open) return true;
    /* Only the last part may be torn, so this one is synced before another follows it. */
    const Part *last = manifest_last(manifest);
    bool carries_on = aof_is_complete() && last && tail_is_at(last->path) && tail_sync();
    if (!carries_on) tail_close();
    rewrite.increment = manifest_next_part(manifest, PART_INCREMENT);
    if (!open_increment(manifest, &rewrite.increment, carries_on)) return false;
    if (carries_on) measure(manifest);
    return true;
}

static const SnapshotLabels base_labels = {.aof_base = true};

static bool write_to_base(void *file, Slice bytes) {
    return new_file_write(file, bytes);
}

static bool write_base(void) {
    NewFile file;
    if (!new_file_open(&file, rewrite.base.path, aof_settings.name)) {
        return complain("create", rewrite.base.path);
    }
    bool written = snapshot_write((Sink){write_to_base, &file}, &base_labels);
    if (!written) new_file_abandon(&file);
    return (written && new_file_commit(&file)) || complain("write", rewrite.base.path);
}

static bool commit(void) {
    const Part *increment = rewrite.increment.path ? &rewrite.increment : NULL;
    bool completes = increment && !aof_is_complete();
    if (completes && !tail_sync()) return complain("write", increment->path);
    Manifest next = manifest_new(rewrite.manifest.path);
    manifest_add(&next, &rewrite.base);
    if (increment) manifest_add(&next, increment);
    bool saved = manifest_save(&next) || complain("save", next.path);
    if (saved) {
        for (size_t i = 0; i < rewrite.manifest.count; i++) {
            const char *path = rewrite.manifest.parts[i].path;
            if (!increment || strcmp(path, increment->path) != 0) remove_file(path);
        }
        if (completes) tail_set_complete();
        measure(&next);
        history.size_after = manifest_size(&next);
        log_notice("Rewrote the append-only file as %s", rewrite.base.path);
    }
    manifest_free(&next);
    return saved;
}

static void undo(void) {
    remove_leftovers(&rewrite.manifest);
    if (rewrite.base.path) discard(&rewrite.manifest, &rewrite.base);
    if (aof_is_complete()) return;
    tail_close();
    if (rewrite.increment.path) discard(&rewrite.manifest, &rewrite.increment);
}

static bool finish(SnapshotOutcome outcome) {
    bool committed = outcome == SNAPSHOT_SUCCEEDED && commit();
    if (committed) {
        history.failures_in_a_row = 0;
        resting_until = 0;
    } else {
        undo();
    }
    if (!committed && outcome != SNAPSHOT_CANCELLED) {
        log_warning("The rewrite of the append-only file failed");
        uint64_t doublings = MIN(history.failures_in_a_row, MOST_DOUBLINGS);
        resting_until = clock_monotonic_ms() + ((int64_t)FIRST_REST_MS << doublings);
        history.failures_in_a_row++;
    }
    manifest_free(&rewrite.manifest);
    mem_free(rewrite.base.path);
    mem_free(rewrite.increment.path);
    rewrite.base = rewrite.increment = (Part){0};
    tail_pause_syncs(false);
    aof_guard_update();
    return committed;
}

static void base_done(const SnapshotEnd *end) {
    history.seconds_taken = end->duration_ms / MS_PER_SECOND;
    history.copied_bytes = end->copied_bytes;
    finish(end->outcome);
}

static const SnapshotJob job = {"brisk-rewrite", base_done};

bool rewrite_in_background(bool keep_open) {
    history.attempts++;
    if (!begin(keep_open) ||
        !live_snapshot_start(&job, &base_labels,
                             outlet_to_file(rewrite.base.path, aof_settings.name))) {
        return finish(SNAPSHOT_FAILED);
    }
    tail_pause_syncs(aof_settings.no_sync_during_rewrite);
    return true;
}

bool rewrite_now(bool keep_open) {
    return finish(begin(keep_open) && write_base() ? SNAPSHOT_SUCCEEDED : SNAPSHOT_FAILED);
}

bool rewrite_is_running(void) {
    return live_snapshot_job() == &job;
}

bool rewrite_is_resting(void) {
    return clock_monotonic_ms() < resting_until;
}

const RewriteHistory *rewrite_history(void) {
    return &history;
}
