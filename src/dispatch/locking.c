#include "dispatch/locking.h"

#include "config/scripting.h"
#include "dispatch/frozen.h"
#include "notify/waiters.h"
#include "notify/watch.h"
#include "session/transaction.h"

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

static NOINLINE bool widen_for_waiters(const Call *call, LockPlan *plan) {
    SliceList names = {0};
    if (call->command->flags & CMD_RUNS_TRANSACTION) {
        transaction_visit(call->client->transaction, note_written_keys, &names);
    } else {
        note_written_keys(call->command, call->argv, call->argc, &names);
    }
    bool held = waiters_widen_plan(plan, names.items, names.count);
    slice_list_free(&names);
    return held;
}

/* Scripts. */

_Thread_local bool script_streak_is_open;

static bool widen_for_any_key(const LockPlan *plan, bool (*take)(Claim)) {
    Widening widening = {take};
    for (size_t i = 0; UNLIKELY(keyspace_has_listeners()) && i < lockplan_count(plan); i++) {
        unsigned partition = claim_partition(lockplan_claims(plan)[i]);
        if (waiters_are_in(partition) && !waiters_widen_for_partition(&widening, partition)) {
            partitions_unlock();
            return false;
        }
    }
    return true;
}

/* One that does not roam takes the token only to wait: for a waiter's keys, or one that does. */
bool lock_for_script(Scope *scope, LockPlan *plan, bool roams) {
    if (!roams) {
        if (!lockplan_lock(plan, TO_WRITE)) return false;
        if (widen_for_any_key(plan, partition_try_lock)) {
            scope_set_time(scope, clock_now());
            if (LIKELY(!scope_is_ahead(scope))) return true;
            partitions_unlock();
        }
    }
    script_streak_is_open = false;
    if (!partitions_lock_with_token(lockplan_claims(plan), lockplan_count(plan)) ||
        !widen_for_any_key(plan, partition_lock)) {
        return false;
    }
    scope->roams = roams;
    scope_set_time(scope, roams ? token_freeze_time() : clock_now());
    return true;
}

/* A monitor shows a script's commands together. A primary's scripts are bound by no rule on keys.
 */
static bool script_may_share(const Call *call) {
    return !(server_states & SERVER_MONITORED) && !client_is(call->client, CLIENT_PRIMARY);
}

/* Commands. */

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
    if (UNLIKELY(flags & CMD_RUNS_SCRIPT)) {
        return script_may_share(call) &&
               lock_for_script(call->scope, plan, !scripting_settings.parallel);
    }
    if (!lockplan_lock(plan, call->command->access & least_access(call->client))) return false;
    bool may_wake = (flags & CMD_WRITE) && keyspace_has_listeners() && has_waiters(plan);
    return !may_wake || widen_for_waiters(call, plan);
}

static bool lock_one_key(const Call *call) {
    if (chaos_removes(CHAOS_KEY_LOCK)) return true;
    if (!partition_lock(claim_of(call, least_access(call->client)))) return false;
    if (LIKELY(!keyspace_has_listeners()) || !meets_wide_waiters(call)) return true;
    LockPlan *plan = &this_executor->plan;
    lockplan_reset(plan);
    lockplan_add_partition(plan, partition_of(call->probe.ref.hash));
    return waiters_widen_plan(plan, &call->probe.name, 1);
}

static bool lock_keys(const Call *call) {
    switch (call->command->lock_mode) {
    case LOCK_ONE_KEY: return lock_one_key(call);
    case LOCK_KEYS: return lock_by_plan(call);
    default: return false;
    }
}

bool call_lock(const Call *call) {
    Scope *scope = call->scope;
    if (call->command->lock_mode == LOCK_SCRIPT) return script_may_share(call);
    while (lock_keys(call)) {
        if (UNLIKELY(scope->roams)) return true;
        scope_set_time(scope, clock_now());
        if (LIKELY(!scope_is_ahead(scope)) || !frozen_time_forbids(call)) return true;
        partitions_unlock();
        if (!token_take()) break;
        partitions_unlock();
    }
    return false;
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
