/* What a command or a whole transaction must lock. */
#pragma once

#include "base/buffer.h"
#include "call/command.h"
#include "keyspace/locks.h"

/* Zeroed, it locks nothing. */
typedef struct LockPlan {
    bool exclusive;
    Buffer claims; /* one for each key, in no order */
} LockPlan;

void lockplan_add(LockPlan *plan, const Command *command, const Slice *argv, size_t argc);
void lockplan_add_plan(LockPlan *plan, const LockPlan *other);
void lockplan_add_partition(LockPlan *plan, unsigned partition);

static inline Claim *lockplan_claims(const LockPlan *plan) {
    return (Claim *)plan->claims.data;
}

static inline size_t lockplan_count(const LockPlan *plan) {
    return plan->claims.length / sizeof(Claim);
}

/* Holding nothing. `access` is TO_READ or TO_WRITE. False if it was interrupted. */
MUST_CHECK bool lockplan_lock(LockPlan *plan, unsigned access);

/* Empties it, and keeps its memory unless that is large. */
void lockplan_reset(LockPlan *plan);
void lockplan_free(LockPlan *plan);
