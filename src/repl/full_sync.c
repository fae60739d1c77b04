#include "repl/full_sync.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/random.h"
#include "config/replication.h"
#include "persist/file.h"
#include "persist/live_snapshot.h"
#include "repl/history.h"
#include "repl/hooks.h"
#include "repl/upstream.h"

/* The snapshot's outlet. It has taps, or else a file. */
typedef struct Delivery {
    Outlet outlet;
    int file;
    char mark[REPLICATION_ID_LENGTH + 1];
    size_t tap_count;
    Tap *taps[];
} Delivery;

/* The server's own descriptor of that file; -1 if it is diskless. */
static int snapshot_file = -1;

bool full_sync_suits(const Replica *replica) {
    return replica->reads_valkey_format || !replica->uses_psync ||
           replica->wants != SNAPSHOT_OF_ALL || !snapshot_needs_valkey_format();
}

/* On the snapshot's thread. A replica that has gone takes only its own tap out. */

static bool write_to_taps(Delivery *delivery, Slice bytes) {
    Blob *piece = blob_exempt(blob_new(bytes.length));
    slice_copy(piece->data, bytes);
    bool is_read = false;
    for (size_t i = 0; i < delivery->tap_count; i++) is_read |= tap_put(delivery->taps[i], piece);
    blob_release(piece);
    errno = EPIPE;
    return is_read;
}

static bool deliver(Outlet *outlet, Slice bytes) {
    Delivery *delivery = (Delivery *)outlet;
    return delivery->tap_count ? write_to_taps(delivery, bytes)
                               : file_write_all(delivery->file, bytes);
}

/* The scan keeps to the pace of the slowest. */
static bool is_congested(Outlet *outlet) {
    Delivery *delivery = (Delivery *)outlet;
    for (size_t i = 0; i < delivery->tap_count; i++) {
        if (tap_is_congested(delivery->taps[i])) return true;
    }
    return false;
}

static bool finish(Outlet *outlet) {
    Delivery *delivery = (Delivery *)outlet;
    if (delivery->tap_count && !write_to_taps(delivery, slice_of(delivery->mark))) return false;
    for (size_t i = 0; i < delivery->tap_count; i++) tap_finish(delivery->taps[i]);
    return true;
}

static void free_delivery(Outlet *outlet) {
    Delivery *delivery = (Delivery *)outlet;
    for (size_t i = 0; i < delivery->tap_count; i++) tap_close_writing(delivery->taps[i]);
    if (delivery->file >= 0) close(delivery->file);
    mem_free(delivery);
}

/* Behind the exclusive gate. */

static void send_file(Replica *replica, int file) {
    replica->source = fcntl(file, F_DUPFD_CLOEXEC, 0);
    replica->source_at = 0;
    if (replica->source < 0) {
        replica_dismiss(replica, strerror(errno));
        return;
    }
    buffer_printf(&replica->words, "$%" PRId64 "\r\n", (int64_t)lseek(file, 0, SEEK_END));
    replica->state = REPLICA_TRANSFERRING;
    replica_nudge(replica);
}

static void conclude(const SnapshotEnd *end) {
    FOR_EACH_REPLICA (replica) {
        if (!replica->in_snapshot) continue;
        replica->in_snapshot = false;
        if (end->outcome != SNAPSHOT_SUCCEEDED && replica->applied < 0) {
            replica_dismiss(replica, "its snapshot could not be made");
        } else if (replica->state == REPLICA_SAVING) {
            send_file(replica, snapshot_file);
        }
    }
    if (snapshot_file >= 0) close(snapshot_file);
    snapshot_file = -1;
}

static const SnapshotJob job = {"brisk-sync", conclude};

bool full_sync_is_running(void) {
    return live_snapshot_job() == &job;
}

static bool open_file(Delivery *delivery) {
    char name[] = "temp-sync-XXXXXX";
    snapshot_file = mkostemp(name, O_CLOEXEC);
    if (snapshot_file >= 0) {
        unlink(name);
        delivery->file = fcntl(snapshot_file, F_DUPFD_CLOEXEC, 0);
    }
    if (delivery->file < 0) log_warning("Can't make a file for replicas: %s", strerror(errno));
    return delivery->file >= 0;
}

static void enrol(Replica *replica, const ReplicationPoint *point, Delivery *delivery) {
    bool diskless = delivery->file < 0;
    if (replica->uses_psync) {
        buffer_printf(&replica->words, "+FULLRESYNC %s %" PRIu64 "\r\n", point->id, point->offset);
    }
    if (diskless) {
        buffer_printf(&replica->words, "$EOF:%s\r\n", delivery->mark);
        replica->tap = delivery->taps[delivery->tap_count++] = tap_new();
    }
    if (!replica->snapshot_only) journal_open(&replica->cursor, FOR_REPLICAS);
    replica->state = diskless ? REPLICA_TRANSFERRING : REPLICA_SAVING;
    replica_nudge(replica);
}

static void start(size_t waiting, SnapshotExtent extent, bool diskless) {
    Buffer open_slots = {0};
    if (open_slot_hooks.describe) open_slot_hooks.describe(&open_slots);
    SnapshotLabels labels = {history_locate(upstream_db()), .extent = extent,
                             .open_slots = buffer_slice(&open_slots)};
    Delivery *delivery = mem_alloc(sizeof *delivery + waiting * sizeof(void *));
    *delivery = (Delivery){{deliver, is_congested, finish, NULL, free_delivery}, .file = -1};
    random_secure_hex(delivery->mark, REPLICATION_ID_LENGTH);
    bool ready = diskless || open_file(delivery);
    FOR_EACH_REPLICA (replica) {
        if (replica->state != REPLICA_WAITING || replica->wants != extent) continue;
        replica->in_snapshot = true;
        if (ready) enrol(replica, &labels.replication, delivery);
    }
    if (!ready) free_delivery(&delivery->outlet);
    if (!ready || !live_snapshot_start(&job, &labels, &delivery->outlet)) {
        conclude(&(SnapshotEnd){SNAPSHOT_FAILED});
    }
    buffer_free(&open_slots);
}

void full_sync_review(void) {
    size_t waiting = 0, served = 0;
    int64_t now = clock_monotonic_ms(), longest_wait = 0;
    bool diskless = replication_settings.diskless_sync;
    SnapshotExtent extent = SNAPSHOT_OF_ALL;
    FOR_EACH_REPLICA (replica) {
        served += replica->in_snapshot;
        if (replica->state != REPLICA_WAITING) continue;
        /* Those that want another extent than the first wait for the next snapshot. */
        if (!waiting) extent = replica->wants;
        if (replica->wants != extent) continue;
        waiting++;
        diskless &= replica->reads_marks;
        longest_wait = MAX(longest_wait, now - replica->attached_at);
    }
    if (full_sync_is_running() && !served) live_snapshot_cancel();
    if (!waiting || live_snapshot_job()) return;
    size_t enough = (size_t)replication_settings.diskless_most_replicas;
    if (!diskless || (enough && waiting >= enough) ||
        longest_wait >= replication_settings.diskless_delay * MS_PER_SECOND) {
        start(waiting, extent, diskless);
    }
}
