#include "call/lockplan.h"

#include "base/chaos.h"

void lockplan_add_partition(LockPlan *plan, unsigned partition) {
    *(Claim *)buffer_reserve(&plan->claims, sizeof(Claim)) = (Claim)partition;
    plan->claims.length += sizeof(Claim);
}

static void add_key(Slice key, unsigned use, void *plan) {
    lockplan_add_partition(plan, partition_of(key_hash(key)));
}

/* Arguments that hide their keys are an error, but only the handler knows what it does first. */
void lockplan_add(LockPlan *plan, const Command *command, const Slice *argv, size_t argc) {
    plan->exclusive = plan->exclusive || command_needs_gate(command, argv, argc) ||
                      !command_visit_keys(command, argv, argc, add_key, plan);
}

void lockplan_add_plan(LockPlan *plan, const LockPlan *other) {
    plan->exclusive = plan->exclusive || other->exclusive;
    buffer_append(&plan->claims, buffer_slice(&other->claims));
}

bool lockplan_lock(LockPlan *plan, unsigned access) {
    if (chaos_removes(CHAOS_PLAN_LOCKS)) return true;
    Claim *claims = lockplan_claims(plan);
    size_t count = lockplan_count(plan);
    for (size_t i = 0; i < count; i++) claims[i] = (Claim)(claim_partition(claims[i]) | access);
    return partitions_lock_all(claims, count);
}

void lockplan_reset(LockPlan *plan) {
    plan->exclusive = false;
    buffer_reset(&plan->claims);
}

void lockplan_free(LockPlan *plan) {
    buffer_free(&plan->claims);
}
