/* The partitions that a client's command, or a streak of them, holds while it runs. */
#pragma once

#include "call/lockplan.h"
#include "dispatch/window.h"

/* For a scope that is not exclusive. Returns false, holding nothing, if the call must run
 * exclusively. A lock is never upgraded. */
bool call_lock(const Call *call, LockPlan *held);
void call_unlock(const Call *call, const LockPlan *held);

typedef struct StreakLocks {
    Lock *held[WINDOW_CALLS];
    size_t count;
} StreakLocks;

/* Locks for as many of these calls as have one key each and can be had at once, and returns where
 * they end, which may be at `first`. Only the first partition is waited for, so the order can't
 * cause a deadlock. */
Call *streak_lock(Call *first, const Call *end, StreakLocks *locks);
void streak_unlock(const StreakLocks *locks);
