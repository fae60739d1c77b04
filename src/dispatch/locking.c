#include "dispatch/locking.h"

#include "notify/waiters.h"
#include "notify/watch.h"
#include "session/transaction.h"

/* TO_READ, unless reading has effects of its own: a tracking client's keys are remembered, and the
 * event of a miss must follow that of the key's expiry. */
static unsigned least_access(const Client *client) {
    return client->tracker || (data_settings.events & EVENT_MISS) ? TO_WRITE : TO_READ;
}

static Claim claim_of(const Call *call, unsigned least) {
    return (Claim)(partition_of(call->probe.ref.hash) | (call->command->access & least));
}

/* With its partition held: might it have to serve a waiter whose other keys it does not hold? */
static bool meets_wide_waiters(const Call *call) {
    return (call->command->flags & CMD_WRITE) &&
           waiters_reach_beyond(call->probe.name, call->probe.ref.hash);
}

static bool has_waiters(const LockPlan *plan) {
    for (size_t i = 0; i < lockplan_count(plan); i++) {
        if (waiters_are_in(claim_partition(lockplan_claims(plan)[i]))) return true;
    }
    return false;
}

static void note_if_written(Slice name, unsigned use, void *names) {
    if (!(use & USE_RO)) slice_list_append(names, name);
}

static void note_if_added_to(Slice name, unsigned use, void *names) {
    if (use & USE_INSERT) slice_list_append(names, name);
}

/* A command that may wait wakes nobody by what it takes. */
static void note_written_keys(const Command *command, const Slice *argv, size_t argc, void *names) {
    if (!(command->flags & CMD_WRITE)) return;
    KeyVisit note = command->flags & CMD_BLOCKING ? note_if_added_to : note_if_written;
    command_visit_keys(command, argv, argc, note, names);
}

static NOINLINE void widen_for_waiters(const Call *call, LockPlan *plan) {
    SliceList names = {0};
    if (call->command->flags & CMD_RUNS_TRANSACTION) {
        transaction_visit(call->client->transaction, note_written_keys, &names);
    } else {
        note_written_keys(call->command, call->argv, call->argc, &names);
    }
    waiters_widen_plan(plan, names.items, names.count);
    slice_list_free(&names);
}

static bool lock_by_plan(const Call *call) {
    const Transaction *transaction = call->client->transaction;
    unsigned flags = call->command->flags;
    LockPlan *plan = &this_executor->plan;
    lockplan_reset(plan);
    if ((flags & CMD_RUNS_TRANSACTION) && transaction) {
        lockplan_add_plan(plan, &transaction->plan);
        flags = transaction->any_flags;
        watch_add_partitions(call->client, plan);
    }
    lockplan_add(plan, call->command, call->argv, call->argc);
    if (plan->exclusive) return false;
    lockplan_lock(plan, call->command->access & least_access(call->client));
    if ((flags & CMD_WRITE) && keyspace_has_listeners() && has_waiters(plan)) {
        widen_for_waiters(call, plan);
    }
    return true;
}

static bool lock_one_key(const Call *call) {
    if (chaos_removes(CHAOS_KEY_LOCK)) return true;
    partition_lock(claim_of(call, least_access(call->client)));
    if (LIKELY(!keyspace_has_listeners()) || !meets_wide_waiters(call)) return true;
    LockPlan *plan = &this_executor->plan;
    lockplan_reset(plan);
    lockplan_add_partition(plan, partition_of(call->probe.ref.hash));
    waiters_widen_plan(plan, &call->probe.name, 1);
    return true;
}

bool call_lock(const Call *call) {
    switch (call->command->lock_mode) {
    case LOCK_ONE_KEY: return lock_one_key(call);
    case LOCK_KEYS: return lock_by_plan(call);
    default: return false;
    }
}

Call *streak_lock(Call *first, const Call *end) {
    Claim claims[WINDOW_CALLS];
    unsigned states = first->client->states, least = least_access(first->client);
    size_t count = 0;
    for (const Call *call = first; call < end && !call->command->ends_streak; call++) {
        if (UNLIKELY((call->client->states ^ states) & ~(unsigned)CLIENT_RESTRICTED)) break;
        claims[count] = claim_of(call, least);
        partition_prefetch(claims[count++]);
    }
    if (!chaos_removes(CHAOS_STREAK_LOCKS)) count = partitions_lock_leading(claims, count);
    for (size_t i = 0; UNLIKELY(keyspace_has_listeners()) && i < count; i++) {
        if (meets_wide_waiters(first + i)) return first + i;
    }
    return first + count;
}
