/* Stalls: turns in which a worker kept its clients waiting beyond a threshold, and why.
 *
 * Work that was timed anyway, and proved slow, makes itself a suspect. A worker remembers only the
 * chief suspect of its turn, and writes nothing that is shared unless that turn was too long. */
#pragma once

#include "base/clock.h"
#include "base/excerpt.h"
#include "call/call.h"

typedef enum StallCause {
    STALL_BUSY, /* no one thing: many short ones, or the system took the core away */
    STALL_COMMAND,
    STALL_JOB,
    STALL_DISK,
    STALL_LOCK,
    STALL_GATE,
    STALL_CAUSES,
} StallCause;

extern const char *const stall_cause_names[STALL_CAUSES];

/* Shorter work is never a suspect. */
enum { SUSPECT_NS = NS_PER_MS / 4 };

/* These are for work that has just ended. Names of jobs must be constants, and a client's may be
 * NULL. */
COLD void stalls_suspect_command(const Call *call, const char *client_address,
                                 const char *client_name, int64_t duration_ns);
void stalls_suspect_job(const char *name, int64_t started_ns);
void stalls_suspect_disk(const char *name, int64_t started_ns);

/* Outside the gate, after each turn. */
void stalls_end_turn(int64_t duration_ns);

typedef struct Suspect {
    StallCause cause;
    int64_t duration_ns;
    const char *job;        /* or NULL */
    const Command *command; /* or NULL; the rest is a command's */
    bool has_key;
    int db;
    Excerpt key, client_address, client_name;
} Suspect;

typedef struct Stall {
    int64_t id, unix_ms, duration_ns;
    size_t worker;
    Suspect suspect;
} Stall;

/* Each cause keeps its own, so that a flood of one kind leaves the others to be found. */
enum { STALLS_KEPT_BY_CAUSE = 32, STALLS_KEPT = STALLS_KEPT_BY_CAUSE * STALL_CAUSES };

/* The rest are for any thread. */

/* Newest first. Returns how many. */
size_t stalls_latest(Stall *stalls, size_t most);
void stalls_forget(void);

/* Since the server started. */
typedef struct StallTotals {
    uint64_t count, ns;
} StallTotals;

StallTotals stalls_totals(StallCause cause);
