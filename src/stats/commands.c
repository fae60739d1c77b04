#include "stats/commands.h"

#include "base/random.h"
#include "call/call.h"
#include "config/general.h"
#include "config/network.h"

enum {
    EXACT_CALLS = 16,
    TIME_ALL_BELOW_US = 1000,
    MOST_ERROR_CODES = 128, /* scripts can invent codes without end */
    LONGEST_ERROR_CODE = 32,
};

/* For adding to a worker's map of errors, and for reading another's. */
static Lock errors_lock;

static bool times_every_call;

void stats_init(void) {
    for (size_t i = 0; i < executor_count(); i++) {
        executor_at(i)->stats = mem_alloc_exempt(command_count() * sizeof(CommandStats));
    }
}

static bool is_ever_sampled(const Command *command) {
    return command->timing == SAMPLED && !times_every_call &&
           (uint64_t)general_settings.log_threshold[COMMAND_LOG_SLOW] >= TIME_ALL_BELOW_US;
}

static bool may_sample(const Command *command, const CommandStats *stats) {
    return stats->calls >= stats->exact_until && is_ever_sampled(command);
}

uint64_t stats_exact_calls_left(const Command *command) {
    const CommandStats *stats = stats_of(command);
    return is_ever_sampled(command) ? stats->exact_until - MIN(stats->calls, stats->exact_until)
                                    : UINT64_MAX;
}

unsigned stats_draw_gap(void) {
    return (unsigned)random_below(2 * MEAN_STRIDE - 1);
}

/* Distributed as the way to the next sample is from a call chosen at random. With that, even the
 * calls just after the exact ones have one chance in MEAN_STRIDE. */
static COLD uint64_t draw_first_gap(void) {
    uint64_t gap = stats_draw_gap(), other = random_below((uint64_t)2 * MEAN_STRIDE);
    return MIN(gap, other);
}

static ALWAYS_INLINE void add_duration(CommandStats *stats, int64_t duration_ns, uint64_t weight) {
    stats->represented += weight;
    BUMP(stats->sampled_calls, weight);
    BUMP(stats->sampled_ns, weight * (uint64_t)duration_ns);
    if (!general_settings.latency_tracking) return;
    if (UNLIKELY(!stats->histogram)) stats->histogram = mem_alloc_exempt(sizeof(Histogram));
    histogram_add(stats->histogram, (uint64_t)duration_ns, weight);
}

/* It is no fair sample, so it stands for itself alone, and the turn passes to another. */
void stats_add_out_of_turn(const Command *command, int64_t duration_ns) {
    CommandStats *stats = stats_of(command);
    BUMP(stats->calls, 1);
    stats->next_timed++;
    stats->exact_until++;
    add_duration(stats, duration_ns, 1);
}

unsigned stats_add_timed(const Command *command, int64_t duration_ns) {
    CommandStats *stats = stats_of(command);
    if (UNLIKELY(stats->calls < stats->next_timed)) {
        stats_add_out_of_turn(command, duration_ns);
        return 1;
    }
    bool by_chance = may_sample(command, stats);
    BUMP(stats->calls, 1);
    stats->next_timed = stats->calls;
    if (by_chance) {
        stats->next_timed += stats_draw_gap();
    } else if (may_sample(command, stats)) {
        stats->next_timed += draw_first_gap();
    }
    add_duration(stats, duration_ns, stats->calls - stats->represented);
    return by_chance ? MEAN_STRIDE : 1;
}

void stats_time_every_call(bool on) {
    times_every_call = on;
    for (size_t i = 0; i < executor_count(); i++) stats_restart_sampling(executor_at(i));
}

void stats_restart_sampling(Executor *executor) {
    for (size_t id = 0; id < command_count(); id++) {
        CommandStats *stats = &executor->stats[id];
        stats->next_timed = stats->represented = stats->calls;
        stats->exact_until = stats->calls + EXACT_CALLS;
    }
}

static Slice error_code(Slice message) {
    const char *space = memchr(message.data, ' ', MIN(message.length, LONGEST_ERROR_CODE));
    return space ? (Slice){message.data, (size_t)(space - message.data)} : S("ERR");
}

static ErrorCount *add_error_code(Map *errors, Slice code) {
    if (map_count(errors) >= MOST_ERROR_CODES) code = S("ERRORSTATS_OVERFLOW");
    lock_acquire(&errors_lock);
    ErrorCount *error = map_obtain(errors, code, sizeof *error);
    lock_release(&errors_lock);
    return error;
}

void stats_count_error(Reply *reply, Slice message) {
    Call *call = this_executor->call;
    if (call && call->reply == reply && !(call->flags & CALL_FAILED)) {
        call->flags |= CALL_FAILED;
        stats_of(call->command)->failed++;
    }
    counter_add(COUNT_ERROR_REPLIES, 1);
    Map *errors = &this_executor->errors;
    Slice code = error_code(message);
    ErrorCount *error = map_find(errors, code);
    if (!error) error = add_error_code(errors, code);
    BUMP(error->count, 1);
}

CommandTotals stats_totals(const Command *command) {
    CommandTotals totals = {0};
    for (size_t i = 0; i < executor_count(); i++) {
        const CommandStats *stats = &executor_at(i)->stats[command->id];
        uint64_t calls = PEEK(stats->calls), sampled_calls = PEEK(stats->sampled_calls);
        totals.calls += calls;
        totals.rejected += stats->rejected;
        totals.failed += stats->failed;
        if (!sampled_calls) continue;
        double mean_ns = (double)PEEK(stats->sampled_ns) / (double)sampled_calls;
        totals.microseconds += mean_ns * (double)calls / NS_PER_US;
    }
    return totals;
}

void stats_histogram(const Command *command, Histogram *sum) {
    *sum = (Histogram){0};
    for (size_t i = 0; i < executor_count(); i++) {
        const Histogram *histogram = executor_at(i)->stats[command->id].histogram;
        if (histogram) histogram_merge(sum, histogram);
    }
}

size_t stats_next_used(size_t id) {
    size_t next = command_count();
    for (size_t i = 0; i < executor_count(); i++) {
        const CommandStats *stats = executor_at(i)->stats;
        size_t at = id;
        while (at < next && !(PEEK(stats[at].calls) | stats[at].rejected | stats[at].failed)) at++;
        next = at;
    }
    return next;
}

bool stats_percentiles(const Command *command, const double *wanted, size_t count, uint64_t *ns) {
    const Histogram *parts[MOST_WORKERS];
    size_t part_count = 0;
    for (size_t i = 0; i < executor_count(); i++) {
        const Histogram *histogram = executor_at(i)->stats[command->id].histogram;
        if (histogram && PEEK(histogram->total)) parts[part_count++] = histogram;
    }
    if (!part_count) return false;
    for (size_t i = 0; i < count; i++) ns[i] = histogram_percentile(parts, part_count, wanted[i]);
    return true;
}

void stats_errors(Map *sum) {
    lock_acquire(&errors_lock);
    for (size_t i = 0; i < executor_count(); i++) {
        TableWalk walk = map_walk(&executor_at(i)->errors);
        for (const ErrorCount *error; (error = table_next(&walk));) {
            ErrorCount *total = map_obtain(sum, error->code.name, sizeof *total);
            total->count += PEEK(error->count);
        }
    }
    lock_release(&errors_lock);
}

void stats_reset(void) {
    for (size_t i = 0; i < executor_count(); i++) {
        Executor *executor = executor_at(i);
        for (CommandStats *stats = executor->stats; stats < executor->stats + command_count();
             stats++) {
            mem_free_exempt(stats->histogram);
            stats->histogram = NULL;
            POKE(stats->calls, 0);
            stats->sampled_calls = stats->sampled_ns = 0;
            stats->rejected = 0;
            stats->failed = 0;
        }
        stats_restart_sampling(executor);
        map_free(&executor->errors, NULL);
    }
    map_free(&gate_closings, NULL);
    counters_reset();
    mem_reset_peak();
}

uint64_t stats_commands_processed(void) {
    uint64_t total = 0;
    for (size_t i = 0; i < executor_count(); i++) {
        for (size_t id = 0; id < command_count(); id++)
            total += PEEK(executor_at(i)->stats[id].calls);
    }
    return total;
}
