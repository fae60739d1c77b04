/* When the append-only file is loaded, started, stopped and rewritten. */
#include "persist/aof.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/log.h"
#include "call/call.h"
#include "config/aof.h"
#include "config/setting.h"
#include "persist/aof_guard.h"
#include "persist/aof_replay.h"
#include "persist/aof_rewrite.h"
#include "persist/live_snapshot.h"
#include "persist/loading.h"
#include "persist/saving.h"
#include "stats/commands.h"

/* At the start. Up to Redis 6 it was a single file, in the working directory. */
static enum { FOUND_NOTHING, FOUND_PARTS, FOUND_SINGLE_FILE } found;

static bool started, suspended;
static bool asked_to_rewrite;

bool aof_is_on(void) {
    return PEEK(aof_settings.enabled);
}

static bool is_wanted(void) {
    return started && aof_settings.enabled && !suspended;
}

static bool needs_base(void) {
    return is_wanted() && (!aof_is_complete() || tail_status().needs_base);
}

uint64_t aof_size(void) {
    return rewrite_history()->settled_size + tail_status().size;
}

/* Rewriting. */

/* A base must not hold half of a transaction, a script or a load. */
static bool is_between_commands(void) {
    const Call *call = this_executor->call;
    return started && !loading_is_active() &&
           !(call && (call->flags & (CALL_IN_TRANSACTION | CALL_IN_SCRIPT)));
}

static bool can_rewrite(void) {
    return !live_snapshot_job() && !suspended && is_between_commands();
}

RewriteStart aof_rewrite(void) {
    asked_to_rewrite = !can_rewrite();
    if (asked_to_rewrite) return REWRITE_SCHEDULED;
    return rewrite_in_background(is_wanted()) ? REWRITE_STARTED : REWRITE_FAILED;
}

static bool has_outgrown_base(void) {
    if (!aof_is_complete() || !aof_settings.rewrite_growth_percent || tail_status().error) {
        return false;
    }
    double size = (double)aof_size();
    double allowed = (double)rewrite_history()->size_after *
                     (1 + (double)aof_settings.rewrite_growth_percent / 100);
    return size > (double)aof_settings.rewrite_smallest_size && size >= allowed;
}

bool aof_rewrite_is_scheduled(void) {
    return !rewrite_is_running() && (asked_to_rewrite || needs_base());
}

bool aof_rewrite_is_due(void) {
    if (!can_rewrite()) return false;
    return asked_to_rewrite || ((needs_base() || has_outgrown_base()) && !rewrite_is_resting());
}

/* Turning it on and off. */

static void stop(void) {
    if (rewrite_is_running()) live_snapshot_cancel();
    asked_to_rewrite = false;
    if (!tail_sync()) log_warning("The append-only file ends early: %s", strerror(errno));
    tail_close();
    tail_forget_error();
    aof_guard_update();
}

static const char *apply_setting(void) {
    if (!is_wanted()) {
        stop();
    } else if (!tail_status().open) {
        /* One that began while the file was off has no part to follow its base. */
        if (rewrite_is_running()) live_snapshot_cancel();
        if (aof_rewrite() == REWRITE_FAILED) {
            return "Unable to turn on AOF. Check server logs.";
        }
    }
    return NULL;
}

void aof_suspend(void) {
    suspended = true;
    stop();
}

void aof_resume(void) {
    suspended = false;
    if (is_wanted()) apply_setting();
}

bool aof_finish(void) {
    if (!is_wanted()) return true;
    if (rewrite_is_running()) live_snapshot_cancel();
    tail_retry();
    if (aof_is_complete() && tail_sync()) return true;
    if (is_between_commands()) return rewrite_now(true);
    log_warning("The append-only file needs a new base, which can't be written during a script");
    return false;
}

/* The start. */

bool aof_replaces_dump(void) {
    if (!aof_settings.enabled) return false;
    Manifest manifest = manifest_new(NULL);
    /* If the manifest has gone missing, starting afresh would write over the parts. */
    if (manifest_exists(&manifest) || manifest_folder_has_base(&manifest)) {
        found = FOUND_PARTS;
    } else if (access(aof_settings.name, F_OK) == 0) {
        found = FOUND_SINGLE_FILE;
    }
    manifest_free(&manifest);
    return found != FOUND_NOTHING;
}

static bool load(Manifest *manifest, bool is_single_file) {
    int64_t began = clock_monotonic_ms();
    Buffer error = {0};
    if (is_single_file) manifest_add(manifest, &(Part){aof_settings.name, 1, PART_BASE});
    bool loaded =
        (is_single_file || manifest_read(manifest, &error)) && aof_replay(manifest, &error);
    if (loaded) {
        stats_reset();
        saving_forget_changes();
        log_notice("Loaded the append-only file in %.3f seconds",
                   (double)(clock_monotonic_ms() - began) / MS_PER_SECOND);
    } else {
        log_warning("Can't load %s", buffer_text(&error));
    }
    buffer_free(&error);
    return loaded;
}

/* Makes it the base. It has both names until the manifest is saved, so a kill loses nothing. */
static bool adopt_single_file(Manifest *manifest) {
    Part *base = &manifest->parts[0];
    mem_free(base->path);
    base->path = manifest_path_of(manifest, slice_of(aof_settings.name));
    if (!manifest_make_directory(manifest) || link(aof_settings.name, base->path) != 0) {
        log_warning("Leaving %s where it is, no longer used: %s", aof_settings.name,
                    strerror(errno));
        return rewrite_now(true);
    }
    if (!rewrite_carry_on(manifest)) return false;
    unlink(aof_settings.name);
    log_notice("Moved %s into %s", aof_settings.name, aof_settings.directory);
    return true;
}

static bool load_and_carry_on(void) {
    Manifest manifest = manifest_new(NULL);
    bool is_single_file = found == FOUND_SINGLE_FILE;
    bool running = load(&manifest, is_single_file);
    /* A client may have changed the setting meanwhile. */
    if (running && aof_settings.enabled) {
        running = is_single_file ? adopt_single_file(&manifest) : rewrite_carry_on(&manifest);
    }
    manifest_free(&manifest);
    return running;
}

bool aof_start(void) {
    /* A limit on file sizes should fail the write, as a full disk does, and not end the process. */
    signal(SIGXFSZ, SIG_IGN);
    started =
        found != FOUND_NOTHING ? load_and_carry_on() : !aof_settings.enabled || rewrite_now(true);
    setting_on_change(&aof_settings.enabled, apply_setting);
    return started;
}
