/* The one snapshot that is being taken while the server goes on.
 *
 * Its instant is fixed behind the exclusive gate. The worker that started it then scans the
 * keyspace in short slices between its clients' turns, which needs no lock where commands need
 * none, and any worker adds the keys that it is about to change (keyspace/capture.h). A thread
 * writes the result (persist/spool.h). */
#pragma once

#include "persist/outlet.h"
#include "persist/snapshot.h"

typedef enum SnapshotOutcome {
    SNAPSHOT_SUCCEEDED,
    SNAPSHOT_FAILED,
    SNAPSHOT_CANCELLED
} SnapshotOutcome;

typedef struct SnapshotEnd {
    SnapshotOutcome outcome;
    int64_t duration_ms;
    size_t copied_bytes; /* the most that waited to be written */
} SnapshotEnd;

typedef struct SnapshotJob {
    const char *name;                     /* of its thread, and for the log: "brisk-save" */
    void (*done)(const SnapshotEnd *end); /* behind the exclusive gate, on any worker */
    /* Optional. It is then of these partitions alone, as commands (persist/key_commands.h). */
    bool (*wants)(unsigned partition);
} SnapshotJob;

/* Behind the exclusive gate, between commands, while none is running. It takes over the outlet.
 * False, after logging why, if it could not start; then `done` is not called. */
bool live_snapshot_start(const SnapshotJob *job, const SnapshotLabels *labels, Outlet *outlet);

/* Behind the exclusive gate: stops the one that is running, if any, and calls its `done`. */
void live_snapshot_cancel(void);

/* The rest are for inside the gate. */

/* The running one's, or NULL. */
const SnapshotJob *live_snapshot_job(void);

/* All zero while none is running. */
typedef struct SnapshotProgress {
    int64_t started_at; /* monotonic milliseconds */
    size_t keys_done, keys_total;
    size_t copied_bytes, copied_peak;
} SnapshotProgress;

SnapshotProgress live_snapshot_progress(void);
