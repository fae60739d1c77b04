#include "script/tally.h"

#include "base/strain.h"
#include "dispatch/dispatch.h"
#include "dispatch/key_sampling.h"
#include "stats/commandlog.h"
#include "stats/commands.h"

enum { MOST_KINDS = 32, MOST_NOTABLE = 1024 };

typedef struct Count {
    const Command *command;
    uint64_t exact; /* so many are timed before any is passed over */
    uint64_t untimed, timed;
    int64_t timed_ns;
} Count;

/* A call that a log may want. */
typedef struct Notable {
    const Command *command;
    Slice *argv;
    size_t argc, reply_size;
    int64_t duration_ns;
} Notable;

static _Thread_local struct {
    uint64_t hits, misses;
    size_t kinds;
    unsigned gap; /* calls before the next sample */
    Buffer notables;
    Count counts[MOST_KINDS];
} tally;

static Count *count_of(const Command *command) {
    for (Count *count = tally.counts; count < tally.counts + tally.kinds; count++) {
        if (count->command == command) return count;
    }
    if (tally.kinds == MOST_KINDS) return NULL;
    tally.counts[tally.kinds] = (Count){command, stats_exact_calls_left(command)};
    return &tally.counts[tally.kinds++];
}

/* How many calls the next one stands for, or zero if it is not to be timed. */
static unsigned draw_weight(const Count *count) {
    if (count->timed < count->exact) return 1;
    if (LIKELY(tally.gap--)) return 0;
    tally.gap = stats_draw_gap();
    return MEAN_STRIDE;
}

static COLD bool note(const Call *call, int64_t duration_ns, size_t reply_size) {
    if (tally.notables.length == MOST_NOTABLE * sizeof(Notable)) return false;
    Notable notable = {call->command, mem_copy_slices(call->argv, call->argc), call->argc,
                       reply_size, duration_ns};
    buffer_append(&tally.notables, (Slice){(const char *)&notable, sizeof notable});
    return true;
}

/* Moves what a counter has gained into the tally. */
static void withhold(Counter counter, uint64_t before, uint64_t *withheld) {
    *withheld += thread_counters[counter] - before;
    POKE(thread_counters[counter], before);
}

bool tally_dispatch(Call *call) {
    Count *count = count_of(call->command);
    if (UNLIKELY(!count)) return false;
    uint64_t hits = thread_counters[COUNT_KEYSPACE_HITS];
    uint64_t misses = thread_counters[COUNT_KEYSPACE_MISSES];
    unsigned weight = draw_weight(count);
    bool timed = weight;
    int64_t started = timed ? clock_monotonic_ns() : 0;
    strained_since_ns = 0;
    dispatch_uncounted(call);
    if (!timed) started = strained_since_ns;
    int64_t duration = started ? clock_monotonic_ns() - started : 0;
    withhold(COUNT_KEYSPACE_HITS, hits, &tally.hits);
    withhold(COUNT_KEYSPACE_MISSES, misses, &tally.misses);
    if (UNLIKELY(timed)) {
        count->timed++;
        count->timed_ns += duration;
        key_sampling_timed(call, weight, false);
    } else {
        count->untimed++;
    }
    size_t reply_size = reply_unsent(call->reply);
    return LIKELY(!commandlog_may_want(call, duration, reply_size)) ||
           note(call, duration, reply_size);
}

static Notable *notables_end(void) {
    return (Notable *)tally.notables.data + tally.notables.length / sizeof(Notable);
}

void tally_commit(Client *client) {
    counter_add(COUNT_KEYSPACE_HITS, tally.hits);
    counter_add(COUNT_KEYSPACE_MISSES, tally.misses);
    for (const Count *count = tally.counts; count < tally.counts + tally.kinds; count++) {
        BUMP(stats_of(count->command)->calls, count->untimed);
        for (uint64_t i = 0; i < count->timed; i++) {
            stats_add_timed(count->command, count->timed_ns / (int64_t)count->timed);
        }
        client->command_count += count->untimed + count->timed;
    }
    for (const Notable *each = (Notable *)tally.notables.data; each && each < notables_end();
         each++) {
        Call call = {.argv = each->argv, .argc = each->argc, .command = each->command};
        commandlog_consider(&call, client_as_caller(client), each->duration_ns, each->reply_size);
    }
    tally_discard();
}

void tally_discard(void) {
    tally.hits = tally.misses = tally.kinds = 0;
    if (LIKELY(!tally.notables.data)) return;
    for (Notable *each = (Notable *)tally.notables.data; each < notables_end(); each++) {
        mem_free(each->argv);
    }
    buffer_free(&tally.notables);
}
