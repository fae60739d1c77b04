#include "dispatch/locking.h"

#include "notify/waiters.h"
#include "notify/watch.h"
#include "session/transaction.h"

static unsigned partition_of_call(const Call *call) {
    return partition_of(call->probe.ref.hash);
}

/* With its partition held: might it have to serve a waiter whose other keys it does not hold? */
static bool meets_wide_waiters(const Call *call) {
    return UNLIKELY(wide_waiters[partition_of_call(call)]) && (call->command->flags & CMD_WRITE);
}

static bool has_wide_waiters(const PartitionSet *set) {
    for (unsigned word = 0; word < COUNT_OF(set->bits); word++) {
        for (uint64_t bits = set->bits[word]; bits; bits &= bits - 1) {
            if (wide_waiters[word * 64 + (unsigned)__builtin_ctzll(bits)]) return true;
        }
    }
    return false;
}

static bool lock_by_plan(const Call *call, LockPlan *plan) {
    const Transaction *transaction = call->client->transaction;
    unsigned flags = call->command->flags;
    *plan = (LockPlan){0};
    if ((flags & CMD_RUNS_TRANSACTION) && transaction) {
        *plan = transaction->plan;
        flags = transaction->any_flags;
        watch_add_partitions(call->client, &plan->partitions);
    }
    lockplan_add(plan, call->command, call->argv, call->argc);
    if (plan->exclusive) return false;
    partition_set_lock(&plan->partitions);
    bool confined = !(flags & CMD_WRITE) || !gauge_value(GAUGE_BLOCKING_KEYS) ||
                    !has_wide_waiters(&plan->partitions);
    if (!confined) partition_set_unlock(&plan->partitions);
    return confined;
}

static bool lock_one_key(const Call *call) {
    Lock *lock = partition_lock(partition_of_call(call));
    if (chaos_removes(CHAOS_KEY_LOCK)) return true;
    lock_acquire(lock);
    if (LIKELY(!meets_wide_waiters(call))) return true;
    lock_release(lock);
    return false;
}

bool call_lock(const Call *call, LockPlan *held) {
    switch (call->command->lock_mode) {
    case LOCK_NOTHING: return true;
    case LOCK_ONE_KEY: return lock_one_key(call);
    case LOCK_KEYS: return lock_by_plan(call, held);
    default: return false;
    }
}

void call_unlock(const Call *call, const LockPlan *held) {
    if (call->command->lock_mode == LOCK_KEYS) {
        partition_set_unlock(&held->partitions);
    } else if (call->command->lock_mode == LOCK_ONE_KEY && !chaos_removes(CHAOS_KEY_LOCK)) {
        lock_release(partition_lock(partition_of_call(call)));
    }
}

static bool is_among(const Lock *lock, const StreakLocks *locks) {
    size_t count = locks->count;
    while (count && locks->held[count - 1] != lock) count--;
    return count;
}

Call *streak_lock(Call *first, const Call *end, StreakLocks *locks) {
    locks->count = 0;
    Call *call = first;
    for (; call < end && !call->command->ends_streak; call++) {
        if (UNLIKELY((call->client->states ^ first->client->states) & ~(unsigned)CLIENT_RESTRICTED))
            break;
        if (chaos_removes(CHAOS_STREAK_LOCKS)) continue;
        Lock *lock = partition_lock(partition_of_call(call));
        if (call == first) lock_acquire(lock);
        if (call == first || LIKELY(lock_try(lock))) {
            locks->held[locks->count++] = lock;
        } else if (!is_among(lock, locks)) {
            break;
        }
        if (meets_wide_waiters(call)) break;
    }
    return call;
}

void streak_unlock(const StreakLocks *locks) {
    locks_release(locks->held, locks->count);
}
