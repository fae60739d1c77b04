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
#include "persist/child.h"
#include "persist/file.h"
#include "repl/history.h"
#include "repl/upstream.h"

enum { PIPE_BYTES = 1024 * 1024 };

static struct {
    SnapshotLabels labels;
    bool diskless;
    int *outlets; /* the pipes, or the one file */
    size_t outlet_count;
    char mark[REPLICATION_ID_LENGTH + 1];
} snapshot;

bool full_sync_suits(const Replica *replica) {
    return replica->reads_valkey_format || !replica->uses_psync ||
           replica->wants != SNAPSHOT_OF_ALL || !snapshot_needs_valkey_format();
}

/* In the child. A replica that has gone takes only its own pipe out. */
static bool write_to_outlets(void *unused, Slice bytes) {
    for (size_t i = snapshot.outlet_count; i-- > 0;) {
        if (file_write_all(snapshot.outlets[i], bytes)) continue;
        snapshot.outlets[i] = snapshot.outlets[--snapshot.outlet_count];
    }
    return snapshot.outlet_count > 0;
}

static bool write_snapshot(void) {
    bool written = snapshot_write((Sink){write_to_outlets}, &snapshot.labels) &&
                   (!snapshot.diskless || write_to_outlets(NULL, slice_of(snapshot.mark)));
    if (!written) log_warning("Can't write the snapshot for replicas: %s", strerror(errno));
    for (size_t i = 0; i < snapshot.outlet_count; i++) close(snapshot.outlets[i]);
    return written;
}

static void close_outlets(void) {
    while (snapshot.outlet_count) close(snapshot.outlets[--snapshot.outlet_count]);
    mem_free(snapshot.outlets);
    snapshot.outlets = NULL;
}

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

static void conclude(const ChildEnd *end) {
    FOR_EACH_REPLICA (replica) {
        if (!replica->served_by_child) continue;
        replica->served_by_child = false;
        if (end->outcome != CHILD_SUCCEEDED && replica->applied < 0) {
            replica_dismiss(replica, "its snapshot could not be made");
        } else if (replica->state == REPLICA_SAVING) {
            send_file(replica, snapshot.outlets[0]);
        }
    }
    close_outlets();
}

static const ChildJob job = {"brisk-sync", write_snapshot, conclude};

static bool open_file(void) {
    char name[] = "temp-sync-XXXXXX";
    int file = mkostemp(name, O_CLOEXEC);
    if (file < 0) return false;
    unlink(name);
    snapshot.outlets[snapshot.outlet_count++] = file;
    return true;
}

static bool open_pipe(Replica *replica) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) return false;
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    fcntl(ends[0], F_SETPIPE_SZ, PIPE_BYTES); /* if refused, the transfer is only slower */
    replica->source = ends[0];
    replica->source_at = -1;
    snapshot.outlets[snapshot.outlet_count++] = ends[1];
    return true;
}

static void enrol(Replica *replica) {
    if (snapshot.diskless ? !open_pipe(replica) : !snapshot.outlet_count && !open_file()) {
        replica_dismiss(replica, strerror(errno));
        return;
    }
    const ReplicationPoint *point = &snapshot.labels.replication;
    if (replica->uses_psync) {
        buffer_printf(&replica->words, "+FULLRESYNC %s %" PRIu64 "\r\n", point->id, point->offset);
    }
    if (snapshot.diskless) buffer_printf(&replica->words, "$EOF:%s\r\n", snapshot.mark);
    if (!replica->snapshot_only) journal_open(&replica->cursor, FOR_REPLICAS);
    replica->state = snapshot.diskless ? REPLICA_TRANSFERRING : REPLICA_SAVING;
    replica->served_by_child = true;
    replica_nudge(replica);
}

static void start(size_t waiting, SnapshotExtent extent, bool diskless) {
    snapshot.labels = (SnapshotLabels){history_locate(upstream_db()), .extent = extent};
    snapshot.diskless = diskless;
    snapshot.outlets = mem_alloc(waiting * sizeof(int));
    random_secure_hex(snapshot.mark, REPLICATION_ID_LENGTH);
    FOR_EACH_REPLICA (replica) {
        if (replica->state == REPLICA_WAITING && replica->wants == extent) enrol(replica);
    }
    if (!snapshot.outlet_count || !child_start(&job, snapshot.outlets, snapshot.outlet_count)) {
        conclude(&(ChildEnd){CHILD_FAILED});
    } else if (diskless) {
        close_outlets();
    }
}

void full_sync_review(void) {
    size_t waiting = 0, served = 0;
    int64_t now = clock_monotonic_ms(), longest_wait = 0;
    bool diskless = replication_settings.diskless_sync;
    SnapshotExtent extent = SNAPSHOT_OF_ALL;
    FOR_EACH_REPLICA (replica) {
        served += replica->served_by_child;
        if (replica->state != REPLICA_WAITING) continue;
        /* Those that want another extent than the first wait for the next snapshot. */
        if (!waiting) extent = replica->wants;
        if (replica->wants != extent) continue;
        waiting++;
        diskless &= replica->reads_marks;
        longest_wait = MAX(longest_wait, now - replica->attached_at);
    }
    if (child_job() == &job) child_collect();
    if (child_job() == &job && !served) child_cancel();
    if (!waiting || child_job()) return;
    size_t enough = (size_t)replication_settings.diskless_most_replicas;
    if (!diskless || (enough && waiting >= enough) ||
        longest_wait >= replication_settings.diskless_delay * MS_PER_SECOND) {
        start(waiting, extent, diskless);
    }
}
