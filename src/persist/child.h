/* The one forked child, which works on the data as it was at the fork. It has a single thread, and
 * must take no lock: it may allocate, log, read the keyspace and write to the descriptors that it
 * keeps. It dies with the server. */
#pragma once

#include <sys/types.h>

#include "base/compiler.h"

typedef enum ChildOutcome { CHILD_SUCCEEDED, CHILD_FAILED, CHILD_CANCELLED } ChildOutcome;

typedef struct ChildEnd {
    ChildOutcome outcome;
    pid_t pid;
    int64_t duration_ms;
    size_t copied_bytes; /* the memory that it had stopped sharing with the server */
} ChildEnd;

typedef struct ChildJob {
    const char *name;                  /* for the log and the process list: "brisk-save" */
    bool (*run)(void);                 /* in the child */
    void (*done)(const ChildEnd *end); /* in the server, behind the exclusive gate, on any worker */
} ChildJob;

/* Behind the exclusive gate, while there is no child. The job must outlive the child, which closes
 * every descriptor but the standard three and `kept`. False, after logging why, if the fork failed;
 * then `done` is not called. */
bool child_start(const ChildJob *job, const int *kept, size_t kept_count);

/* Behind the exclusive gate: kills the child, if there is one, and calls its `done`. */
void child_cancel(void);

/* The rest are for inside the gate. */

/* The running child's, or NULL. */
const ChildJob *child_job(void);

/* Has it exited? Then child_collect(), behind the exclusive gate, calls its `done`. The persistence
 * service does this on every tick. */
bool child_has_exited(void);
void child_collect(void);

/* All zero while there is no child. Times are monotonic milliseconds. */
typedef struct ChildProgress {
    int64_t started_at, measured_at;
    size_t keys_done, keys_total;
    size_t copied_bytes, copied_peak;
} ChildProgress;

ChildProgress child_progress(void);

/* For the child, now and then. In the server it does nothing. */
void child_report(size_t keys_done);
