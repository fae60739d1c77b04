#include "persist/aof_tail.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/counters.h"
#include "base/thread.h"
#include "config/aof.h"
#include "journal/journal.h"
#include "persist/hooks.h"

enum { SLOW_SYNC_MS = 2000 };

_Atomic bool tail_is_watched;

/* Offsets are the journal's. The mutex is held while writing, but not while syncing. */
static struct {
    pthread_mutex_t mutex;
    pthread_cond_t sync_ended;
    int fd;
    JournalCursor cursor;
    Buffer unwritten;
    uint64_t size;
    uint64_t written, synced;
    bool syncing;
    int write_error, sync_error;
    int earlier_error; /* of a part that has been closed */
    int64_t stamped_second;
    uint64_t slow_syncs;
} tail = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, .fd = -1};

/* What is read without the mutex. The offsets stand still while there is an error. */
static struct {
    _Atomic uint64_t written, synced;
    _Atomic uint64_t durable; /* synced, in a file that is complete */
    _Atomic bool complete, syncs_paused;
} known CACHE_ALIGNED;

static void lock(void) {
    pthread_mutex_lock(&tail.mutex);
}

static void unlock(void) {
    pthread_mutex_unlock(&tail.mutex);
}

/* For changing the descriptor, which a sync uses without the mutex. */
static void lock_between_syncs(void) {
    lock();
    while (tail.syncing) pthread_cond_wait(&tail.sync_ended, &tail.mutex);
}

static int lasting_error(void) {
    return tail.sync_error ? tail.sync_error : tail.earlier_error;
}

static int any_error(void) {
    return tail.write_error ? tail.write_error : lasting_error();
}

static void publish(void) {
    if (any_error()) return;
    known.written = tail.written;
    known.synced = tail.synced;
    if (!known.complete || known.durable == tail.synced) return;
    known.durable = tail.synced;
    if (persistence_hooks.synced) persistence_hooks.synced();
}

/* Writing. */

/* It reads to the journal's end, so it never stops inside a record or transaction. */
static void gather(void) {
    if (tail.cursor.offset == journal_offset(FOR_FILE)) return;
    int64_t second = clock_unix_seconds();
    if (PEEK(aof_settings.timestamps) && second > tail.stamped_second) {
        tail.stamped_second = second;
        buffer_printf(&tail.unwritten, "#TS:%" PRId64 "\r\n", second);
    }
    Blob *holder;
    for (Slice bytes; (bytes = journal_read(&tail.cursor, SIZE_MAX, &holder)).length;) {
        buffer_append(&tail.unwritten, bytes);
        /* At once: the write may take long, and the memory limit must not be charged meanwhile. */
        gauge_set(GAUGE_AOF_BUFFER_BYTES, (int64_t)tail.unwritten.capacity);
    }
}

/* Returns an errno, or zero. */
static int append(Slice bytes) {
    for (size_t done = 0; done < bytes.length;) {
        ssize_t written =
            pwrite(tail.fd, bytes.data + done, bytes.length - done, (off_t)(tail.size + done));
        if (written >= 0) {
            done += (size_t)written;
        } else if (errno != EINTR) {
            int error = errno;
            /* If the torn end can't be cut, the next try writes over it. */
            return done && ftruncate(tail.fd, (off_t)tail.size) != 0 ? errno : error;
        }
    }
    return 0;
}

static void write_out(void) {
    if (tail.fd < 0 || tail.write_error) return;
    gather();
    tail.write_error = append(buffer_slice(&tail.unwritten));
    if (!tail.write_error) {
        tail.size += tail.unwritten.length;
        tail.written = tail.cursor.offset;
        buffer_reset(&tail.unwritten);
    }
    gauge_set(GAUGE_AOF_BUFFER_BYTES, (int64_t)tail.unwritten.capacity);
    publish();
}

/* Syncing. */

/* Those who arrive during one sync share the next. */
static void sync_up_to(uint64_t wanted) {
    while (tail.syncing && tail.synced < wanted) pthread_cond_wait(&tail.sync_ended, &tail.mutex);
    if (tail.synced >= wanted) return;
    write_out();
    if (tail.fd < 0 || tail.sync_error || tail.synced == tail.written) return;
    uint64_t written = tail.written;
    tail.syncing = true;
    unlock();
    int64_t started = clock_monotonic_ms();
    int error = fdatasync(tail.fd) == 0 ? 0 : errno;
    bool slow = clock_monotonic_ms() - started > SLOW_SYNC_MS;
    lock();
    tail.syncing = false;
    tail.slow_syncs += slow;
    if (error) {
        tail.sync_error = error;
    } else {
        tail.synced = written;
    }
    publish();
    pthread_cond_broadcast(&tail.sync_ended);
}

static bool syncs(AofSync when) {
    return PEEK(aof_settings.sync) == (int)when && !known.syncs_paused;
}

static void *sync_every_second(void *unused) {
    for (;;) {
        int64_t started = clock_monotonic_ms();
        if (syncs(AOF_SYNC_EVERY_SECOND)) tail_sync();
        int64_t rest_ms = started + MS_PER_SECOND - clock_monotonic_ms();
        if (rest_ms <= 0) continue;
        nanosleep(&(struct timespec){rest_ms / MS_PER_SECOND, rest_ms % MS_PER_SECOND * NS_PER_MS},
                  NULL);
    }
    return unused;
}

static void start_syncing_thread(void) {
    static bool started;
    if (started) return;
    started = true;
    thread_start("brisk-sync", sync_every_second);
}

bool tail_commit(void) {
    uint64_t wanted = journal_offset(FOR_FILE);
    bool with_sync = syncs(AOF_SYNC_ALWAYS);
    _Atomic uint64_t *reached = with_sync ? &known.synced : &known.written;
    if (*reached >= wanted) return true;
    lock();
    if (with_sync) {
        sync_up_to(wanted);
    } else if (tail.written < wanted) {
        write_out();
    }
    bool committed = *reached >= wanted || !any_error();
    unlock();
    return committed;
}

bool tail_sync(void) {
    lock();
    sync_up_to(journal_offset(FOR_FILE));
    int error = tail.write_error ? tail.write_error : tail.sync_error;
    unlock();
    errno = error;
    return !error;
}

void tail_retry(void) {
    lock();
    if (tail.write_error) {
        tail.write_error = 0;
        write_out();
    }
    unlock();
}

void tail_pause_syncs(bool paused) {
    known.syncs_paused = paused;
}

TailStatus tail_status(void) {
    lock();
    bool open = tail.fd >= 0;
    TailStatus status = {
        .open = open,
        .error = any_error(),
        .needs_base = lasting_error() != 0,
        .syncing = tail.syncing,
        .size = tail.size,
        .unwritten =
            open ? tail.unwritten.length + journal_offset(FOR_FILE) - tail.cursor.offset : 0,
        .slow_syncs = tail.slow_syncs,
    };
    unlock();
    return status;
}

uint64_t aof_synced_offset(void) {
    return known.durable;
}

bool aof_is_complete(void) {
    return known.complete;
}

/* Changing parts. */

void tail_open(int fd, uint64_t size) {
    start_syncing_thread();
    lock_between_syncs();
    if (tail.fd >= 0) {
        close(tail.fd);
    } else {
        journal_open(&tail.cursor, FOR_FILE);
    }
    journal_forget_db(FOR_FILE);
    tail.fd = fd;
    tail.size = size;
    tail.written = tail.synced = tail.cursor.offset;
    tail.stamped_second = 0;
    tail_is_watched = true;
    publish();
    unlock();
}

bool tail_is_at(const char *path) {
    struct stat ours, theirs;
    return tail.fd >= 0 && fstat(tail.fd, &ours) == 0 && stat(path, &theirs) == 0 &&
           ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

void tail_set_complete(void) {
    lock();
    tail.earlier_error = 0;
    known.durable = tail.synced;
    known.complete = true;
    publish();
    unlock();
    if (persistence_hooks.synced) persistence_hooks.synced();
}

void tail_spoil(int error) {
    lock_between_syncs();
    tail.sync_error = error;
    unlock();
}

void tail_close(void) {
    lock_between_syncs();
    if (tail.fd >= 0) close(tail.fd);
    tail.fd = -1;
    tail.size = 0;
    journal_close(&tail.cursor);
    buffer_free(&tail.unwritten);
    gauge_set(GAUGE_AOF_BUFFER_BYTES, 0);
    tail.earlier_error = any_error();
    tail.write_error = tail.sync_error = 0;
    tail_is_watched = tail.earlier_error != 0;
    bool was_complete = atomic_exchange(&known.complete, false);
    unlock();
    if (was_complete && persistence_hooks.synced) persistence_hooks.synced();
}

void tail_forget_error(void) {
    lock();
    tail.earlier_error = 0;
    tail_is_watched = tail.fd >= 0;
    unlock();
}
