/* Statistics for each command and each error code, kept by each worker and summed on demand.
 *
 * Calls are counted exactly. A constant-time command is timed for its first few calls after each
 * tick, so a rare one always is, and then one time in 64 at random strides, so a repeating
 * pipeline can't alias. A sample stands for the calls since the one before. */
#pragma once

#include "call/command.h"
#include "executor/executor.h"
#include "resp/output.h"
#include "stats/histogram.h"

enum { MEAN_STRIDE = 64 };

typedef struct CommandStats {
    uint64_t calls;
    uint64_t next_timed;  /* the count at which a call is next timed */
    uint64_t represented; /* calls up to here have a sample that stands for them */
    uint64_t exact_until; /* calls up to here are all timed */
    uint64_t sampled_calls, sampled_ns;
    _Atomic uint64_t rejected, failed;
    Histogram *_Atomic histogram;
} CommandStats;

/* Once there are commands and executors. */
void stats_init(void);

static inline CommandStats *stats_of(const Command *command) {
    return &this_executor->stats[command->id];
}

/* Counts a call that was timed, and chooses the next. Returns one over the chance that it had. */
unsigned stats_add_timed(const Command *command, int64_t duration_ns);

/* The same for one that was timed for its size. */
void stats_add_out_of_turn(const Command *command, int64_t duration_ns);

/* How many of its next calls are all to be timed, which may be UINT64_MAX. */
uint64_t stats_exact_calls_left(const Command *command);

/* How many calls to pass over before the next sample. */
unsigned stats_draw_gap(void);

/* Behind the exclusive gate. */
void stats_time_every_call(bool on);

/* Has this worker time the next few calls of every command. */
void stats_restart_sampling(Executor *executor);

/* As the reply writer's error hook. */
void stats_count_error(Reply *reply, Slice message);

/* Reading, inside the gate. The other workers go on counting meanwhile. */

typedef struct CommandTotals {
    uint64_t calls, rejected, failed;
    double microseconds; /* extrapolated from the samples */
} CommandTotals;

CommandTotals stats_totals(const Command *command);
void stats_histogram(const Command *command, Histogram *sum);

/* The first id from this one on whose totals are not all zero, or command_count(). */
size_t stats_next_used(size_t id);

/* Fills in a duration for each percentile. False if no call was measured. */
bool stats_percentiles(const Command *command, const double *wanted, size_t count, uint64_t *ns);

typedef struct ErrorCount {
    MapEntry code;
    uint64_t count;
} ErrorCount;

/* Fills an empty map with ErrorCount records. */
void stats_errors(Map *sum);

/* CONFIG RESETSTAT, behind the exclusive gate. */
void stats_reset(void);

/* How many commands all workers have run. This one needs no gate. */
uint64_t stats_commands_processed(void);
