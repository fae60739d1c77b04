#include "stats/stalls.h"

#include "config/incidents.h"
#include "executor/executor.h"

const char *const stall_cause_names[STALL_CAUSES] = {
    [STALL_BUSY] = "busy", [STALL_COMMAND] = "command", [STALL_JOB] = "job",
    [STALL_DISK] = "disk", [STALL_LOCK] = "lock",       [STALL_GATE] = "gate",
};

/* What a worker knows of its turn. */
static _Thread_local struct {
    Suspect suspect;
    int64_t suspect_midpoint_ns;
    uint64_t lock_ns, gate_ns; /* its counters, as they stood before */
} turn;

typedef struct History {
    StallTotals totals;
    size_t kept;
    Stall ring[STALLS_KEPT_BY_CAUSE]; /* the total count is the next place */
} History;

static Lock lock;
static History histories[STALL_CAUSES];
static int64_t next_id;

/* Suspects. */

/* The longest work is the suspect, unless most of it was spent in a part that already is. */
static bool becomes_suspect(StallCause cause, int64_t duration_ns, int64_t now_ns) {
    bool encloses = turn.suspect_midpoint_ns > now_ns - duration_ns;
    if (duration_ns <= turn.suspect.duration_ns * (encloses ? 2 : 1)) return false;
    turn.suspect = (Suspect){cause, duration_ns};
    turn.suspect_midpoint_ns = now_ns - duration_ns / 2;
    return true;
}

static void note_first_key(Slice name, unsigned use, void *context) {
    Suspect *suspect = context;
    if (!suspect->has_key) excerpt_take(&suspect->key, name);
    suspect->has_key = true;
}

void stalls_suspect_command(const Call *call, const char *client_address, const char *client_name,
                            int64_t duration_ns) {
    if (!becomes_suspect(STALL_COMMAND, duration_ns, clock_monotonic_ns())) return;
    Suspect *suspect = &turn.suspect;
    suspect->command = call->command;
    suspect->db = call->scope->db;
    command_visit_keys(call->command, call->argv, call->argc, note_first_key, suspect);
    if (client_address) excerpt_take(&suspect->client_address, slice_of(client_address));
    if (client_name) excerpt_take(&suspect->client_name, slice_of(client_name));
}

static void suspect_work(StallCause cause, const char *name, int64_t started_ns) {
    int64_t now_ns = clock_monotonic_ns(), duration_ns = now_ns - started_ns;
    if (duration_ns >= SUSPECT_NS && becomes_suspect(cause, duration_ns, now_ns)) {
        turn.suspect.job = name;
    }
}

void stalls_suspect_job(const char *name, int64_t started_ns) {
    suspect_work(STALL_JOB, name, started_ns);
}

void stalls_suspect_disk(const char *name, int64_t started_ns) {
    suspect_work(STALL_DISK, name, started_ns);
}

/* Verdicts. */

/* Waits come first, because they may lie inside the suspect's time. One that explains too little is
 * still named, as the longest of many. */
static Suspect blame(int64_t duration_ns) {
    int64_t lock_ns = (int64_t)(thread_counters[COUNT_LOCK_WAIT_NS] - turn.lock_ns);
    int64_t gate_ns = (int64_t)(thread_counters[COUNT_GATE_WAIT_NS] - turn.gate_ns);
    Suspect wait = {lock_ns > gate_ns ? STALL_LOCK : STALL_GATE, MAX(lock_ns, gate_ns)};
    bool waited = wait.duration_ns > MIN(duration_ns / 2, turn.suspect.duration_ns);
    Suspect chief = waited ? wait : turn.suspect.duration_ns ? turn.suspect : (Suspect){0};
    if (chief.duration_ns < duration_ns / 4) chief.cause = STALL_BUSY;
    return chief;
}

static COLD void record(int64_t duration_ns) {
    int64_t began = clock_to_unix(clock_advance()) - duration_ns / NS_PER_MS;
    Stall stall = {0, began, duration_ns, this_executor->index, blame(duration_ns)};
    History *history = &histories[stall.suspect.cause];
    lock_acquire(&lock);
    stall.id = next_id++;
    history->ring[history->totals.count++ % STALLS_KEPT_BY_CAUSE] = stall;
    history->totals.ns += (uint64_t)duration_ns;
    history->kept = MIN(history->kept + 1, STALLS_KEPT_BY_CAUSE);
    lock_release(&lock);
}

void stalls_end_turn(int64_t duration_ns) {
    int64_t threshold_ns = PEEK(incident_settings.stall_threshold_ms) * NS_PER_MS;
    if (UNLIKELY(duration_ns >= threshold_ns) && threshold_ns) record(duration_ns);
    turn.suspect.duration_ns = 0;
    turn.lock_ns = thread_counters[COUNT_LOCK_WAIT_NS];
    turn.gate_ns = thread_counters[COUNT_GATE_WAIT_NS];
}

/* The record. */

size_t stalls_latest(Stall *stalls, size_t most) {
    size_t taken[STALL_CAUSES] = {0}, count = 0;
    lock_acquire(&lock);
    while (count < most) {
        const Stall *newest = NULL;
        for (StallCause cause = 0; cause < STALL_CAUSES; cause++) {
            const History *history = &histories[cause];
            if (taken[cause] == history->kept) continue;
            size_t place = (history->totals.count - 1 - taken[cause]) % STALLS_KEPT_BY_CAUSE;
            if (!newest || history->ring[place].id > newest->id) newest = &history->ring[place];
        }
        if (!newest) break;
        taken[newest->suspect.cause]++;
        stalls[count++] = *newest;
    }
    lock_release(&lock);
    return count;
}

void stalls_forget(void) {
    lock_acquire(&lock);
    for (StallCause cause = 0; cause < STALL_CAUSES; cause++) histories[cause].kept = 0;
    lock_release(&lock);
}

StallTotals stalls_totals(StallCause cause) {
    lock_acquire(&lock);
    StallTotals totals = histories[cause].totals;
    lock_release(&lock);
    return totals;
}
