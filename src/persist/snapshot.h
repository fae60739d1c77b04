/* Snapshots: all databases and function libraries in the RDB format, whatever they are for. The
 * dump file's own life is in persist/saving.h. */
#pragma once

#include "base/buffer.h"
#include "persist/transfer.h"

enum { REPLICATION_ID_LENGTH = 40 };

/* The place in a replication stream that a snapshot stands for. */
typedef struct ReplicationPoint {
    char id[REPLICATION_ID_LENGTH + 1]; /* empty if there is none */
    uint64_t offset;
    int db; /* the one that the stream has selected */
} ReplicationPoint;

typedef enum SnapshotExtent {
    SNAPSHOT_OF_ALL,
    SNAPSHOT_OF_FUNCTIONS,
    SNAPSHOT_OF_NOTHING
} SnapshotExtent;

/* What a snapshot says of itself, in auxiliary fields. */
typedef struct SnapshotLabels {
    ReplicationPoint replication;
    bool aof_base;
    SnapshotExtent extent; /* for writing; only a whole one is labelled with its point */
    Slice open_slots;      /* for writing, to a replica: see cluster/open_slots.h */
} SnapshotLabels;

/* Writing is for behind the exclusive gate. See also persist/live_snapshot.h. */

/* Does any field have a deadline, or is a slot being imported? Then the snapshot is RDB 80, which
 * only Valkey 9 and Brisk read. Otherwise it is RDB 11. */
bool snapshot_needs_valkey_format(void);

/* False, with errno set, if the sink failed. */
bool snapshot_write(Sink sink, const SnapshotLabels *labels);

#define SNAPSHOT_TEMPORARY_TAG "rdb"

/* Replaces the file atomically. False, after logging why, leaves it as it was. */
bool snapshot_write_file(const char *path, const SnapshotLabels *labels);

/* Loading is for behind the exclusive gate, between loading_begin() and loading_end(). */

typedef struct SnapshotLoad {
    const char *name; /* of the source, for errors */
    /* For when something else will delete what has expired: a primary, or the rest of an
     * append-only file. A snapshot with a replication point is always loaded so, because the
     * deletions must go into its stream. */
    bool keep_expired;
    Buffer *surplus; /* if not NULL, gets what was read of the source beyond the snapshot */

    /* Results: */
    SnapshotLabels labels;
    uint64_t size; /* in bytes */
    size_t keys_loaded, keys_expired;
} SnapshotLoad;

/* Reads a whole snapshot aside, and only then lets it replace every database and library. That
 * reaches WATCH, tracking and blocked clients, but not the journal. On failure nothing has changed,
 * and `error` has the name, the offset and the reason. */
bool snapshot_load(Source source, SnapshotLoad *load, Buffer *error);

/* The same from the start of a file, whose position it leaves just after the snapshot. */
bool snapshot_load_file(int fd, SnapshotLoad *load, Buffer *error);

/* The counts of the last load that succeeded, for INFO. */
const SnapshotLoad *snapshot_last_load(void);

/* Do these first bytes of a file begin a snapshot? Five are enough. */
bool snapshot_has_signature(Slice start);

/* Verifies a dump without loading it, and appends lines that say what it holds or what is wrong. It
 * needs only mem_init(), hashing_init() and settings_init(), and scripting if there are libraries.
 */
bool snapshot_check(const char *path, Buffer *report);

/* The same for a snapshot at the start of an open file, leaving the position just after it. */
bool snapshot_check_file(int fd, const char *name, Buffer *report);
