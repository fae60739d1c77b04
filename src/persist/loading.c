#include "persist/loading.h"

#include <inttypes.h>
#include <pthread.h>

#include "base/log.h"
#include "config/process.h"
#include "dispatch/admission.h"

#define ERROR_LOADING WITH_SERVER_NAME("LOADING ", " is loading the dataset in memory")

enum { SERVING_INTERVAL_MS = 4, LOGGING_INTERVAL_MS = 2000 };

static struct {
    bool active, async;
    uint64_t total_bytes, loaded_bytes;
    int64_t started_unix_seconds;
    int64_t started_at, next_serving, next_logging; /* monotonic milliseconds */
} load;

static pthread_rwlock_t settings_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

static unsigned concerns(void) {
    return load.async ? CMD_NO_ASYNC_LOADING : CMD_EVERY;
}

static bool admit(Call *call, unsigned flags) {
    /* An asynchronous load never lends the gate, so it is a script that does. */
    if (load.async && server_is_busy() && !(call->command->flags & CMD_ALLOW_BUSY)) {
        return call_reject(call, "%s", executor_busy_refusal());
    }
    bool allowed = load.async ? !(flags & CMD_NO_ASYNC_LOADING) : flags & CMD_LOADING;
    return allowed || call_reject(call, "%s", ERROR_LOADING);
}

static const Guard guard = {concerns, admit};

void loading_begin(uint64_t total_bytes) {
    CHECK(!load.active);
    load.active = true;
    load.total_bytes = total_bytes;
    load.loaded_bytes = 0;
    load.started_unix_seconds = clock_unix_us() / US_PER_SECOND;
    load.started_at = clock_monotonic_ms();
    load.next_serving = load.started_at + SERVING_INTERVAL_MS;
    load.next_logging = load.started_at + LOGGING_INTERVAL_MS;
    expiry_holds |= HOLD_LOADING;
    admission_set_guard(GUARD_LOADING, &guard);
}

void loading_begin_async(uint64_t total_bytes) {
    loading_begin(total_bytes);
    load.async = true;
}

void loading_end(void) {
    load.active = load.async = false;
    expiry_holds &= ~(unsigned)HOLD_LOADING;
    admission_set_guard(GUARD_LOADING, NULL);
}

bool loading_is_active(void) {
    return load.active && !load.async;
}

bool loading_is_async(void) {
    return load.async;
}

void loading_hold_settings(void) {
    pthread_rwlock_rdlock(&settings_lock);
}

void loading_release_settings(void) {
    pthread_rwlock_unlock(&settings_lock);
}

void loading_pause_readers(void) {
    pthread_rwlock_wrlock(&settings_lock);
}

void loading_resume_readers(void) {
    pthread_rwlock_unlock(&settings_lock);
}

static double share_loaded(void) {
    return load.total_bytes ? (double)load.loaded_bytes / (double)load.total_bytes : 0;
}

static void log_progress(void) {
    if (load.total_bytes) {
        log_notice("Loading: %.0f%% of %" PRIu64 " MiB", 100 * share_loaded(),
                   load.total_bytes / MIB);
    } else {
        log_notice("Loading: %" PRIu64 " MiB so far", load.loaded_bytes / MIB);
    }
}

void loading_report(uint64_t loaded_bytes) {
    load.loaded_bytes = loaded_bytes;
    int64_t now = clock_monotonic_ms();
    if (now < load.next_logging) return;
    load.next_logging = now + LOGGING_INTERVAL_MS;
    log_progress();
}

void loading_advance(uint64_t bytes) {
    if (!loading_is_active()) return;
    loading_report(load.loaded_bytes + bytes);
    if (clock_monotonic_ms() >= load.next_serving) {
        executor_serve_while_busy(ERROR_LOADING);
        load.next_serving = clock_monotonic_ms() + SERVING_INTERVAL_MS;
    }
}

LoadProgress loading_progress(void) {
    double share = share_loaded();
    double elapsed = (double)(clock_monotonic_ms() - load.started_at) / MS_PER_SECOND;
    return (LoadProgress){
        .started_unix_seconds = load.started_unix_seconds,
        .total_bytes = load.total_bytes,
        .loaded_bytes = load.loaded_bytes,
        .share = share,
        .seconds_left = share > 0 && share <= 1 ? elapsed * (1 - share) / share : 1,
    };
}
