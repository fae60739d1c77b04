#include "script/isolation.h"

#include "client/pause.h"
#include "client/push.h"
#include "dispatch/deferral.h"
#include "dispatch/dispatch.h"
#include "dispatch/frozen.h"
#include "dispatch/locking.h"
#include "dispatch/reject.h"
#include "notify/waiters.h"
#include "script/confinement.h"
#include "script/tally.h"
#include "stats/key_profile.h"

enum {
    MOST_TENTATIVE_ATTEMPTS = 3,
    RUNS_REMEMBERED = 8, /* after one that could not stay tentative */
    LONG_RUN_MS = 2,
};

/* Choosing. */

/* The weakest under which it may write. */
static Isolation firm_isolation(const ScriptRun *run) {
    return confinement_is_total(run) && !run->routine->is_shared ? ISOLATION_DECLARED
                                                                 : ISOLATION_TOKEN;
}

/* Even reads leave traces for some clients, and in a function's locals. */
static bool may_be_tentative(const ScriptRun *run) {
    const Client *client = run->call->client;
    return !run->routine->is_shared && !run->routine->firm_runs_left &&
           key_profile_state != PROFILE_RUNNING && !client_is(client, CLIENT_SUBSCRIBED) &&
           least_access(client) == TO_READ;
}

static Isolation first_isolation(const ScriptRun *run) {
    Isolation firm = firm_isolation(run);
    if (firm == ISOLATION_DECLARED && run->routine->needs_gate) return ISOLATION_EXCLUSIVE;
    return may_be_tentative(run) ? ISOLATION_TENTATIVE : firm;
}

static void start_again(ScriptRun *run, Isolation isolation) {
    counter_add(COUNT_SCRIPT_RESTARTS, !run->restarts);
    run->restarts = true;
    run->next_isolation = MAX(run->next_isolation, isolation);
}

void isolation_strengthen(ScriptRun *run) {
    run->routine->firm_runs_left = RUNS_REMEMBERED;
    start_again(run, firm_isolation(run));
}

/* Beginning and ending. */

static void plan_declared_keys(const ScriptRun *run, LockPlan *plan) {
    lockplan_reset(plan);
    for (size_t i = 0; i < run->key_count; i++) {
        lockplan_add_partition(plan, partition_of(key_hash(run_keys(run)[i])));
    }
}

static bool begin_tentatively(ScriptRun *run, LockPlan *plan) {
    if (lockplan_count(plan) && !lockplan_lock(plan, TO_READ)) return false;
    scope_set_time(run->call->scope, clock_now());
    return true;
}

static bool begin_firmly(ScriptRun *run, LockPlan *plan) {
    Call *call = run->call;
    if (!lock_for_script(call->scope, plan, run->isolation == ISOLATION_TOKEN)) return false;
    if (deferral_is_possible() && deferral_applies(call)) {
        pause_defer(call->client);
        return false;
    }
    push_catch_up(call->client);
    return true;
}

/* The plan keeps the partitions that earlier attempts found busy, and waits for them first. */
bool isolation_begin(ScriptRun *run, unsigned attempt) {
    Scope *scope = run->call->scope;
    LockPlan *plan = &this_executor->plan;
    if (run->call->flags & CALL_IN_TRANSACTION) {
        run->isolation = scope->roams ? ISOLATION_TOKEN : ISOLATION_DECLARED;
        if (scope->roams) push_yield_order(scope);
        return true;
    }
    if (scope->exclusive) { /* the attempt before has seized the gate */
        scope_set_time(scope, clock_now());
        return true;
    }
    if (attempt == 0) {
        run->isolation = first_isolation(run);
        plan_declared_keys(run, plan);
    } else if (attempt >= MOST_TENTATIVE_ATTEMPTS) {
        run->isolation = MAX(run->isolation, firm_isolation(run));
    }
    if (run->isolation != ISOLATION_TOKEN) script_streak_end(scope);
    if (run->isolation == ISOLATION_TENTATIVE) return begin_tentatively(run, plan);
    return run->isolation != ISOLATION_EXCLUSIVE && begin_firmly(run, plan);
}

static void stop_being_long(ScriptRun *run) {
    if (UNLIKELY(run->is_long)) locks_note_long_holder(false);
}

/* It may have deleted expired keys, which is no less right for its starting again. */
void isolation_give_up(ScriptRun *run) {
    Scope *scope = run->call->scope;
    stop_being_long(run);
    scope->tentative = false;
    tally_discard();
    audit_end(scope);
    if (scope->effects) dispatch_finish(scope);
    scope_unlock_keys(scope);
    audit_begin(scope);
}

static void stop_being_tentative(ScriptRun *run) {
    run->call->scope->tentative = false;
    tally_commit(run->call->client);
}

void isolation_conclude(ScriptRun *run) {
    Routine *routine = run->routine;
    stop_being_long(run);
    if (run->isolation == ISOLATION_TENTATIVE) {
        stop_being_tentative(run);
        return;
    }
    if (run->isolation == ISOLATION_TOKEN && !(run->call->flags & CALL_NESTED)) {
        push_catch_up(run->call->client);
    }
    if (routine->is_shared) return;
    if (run->wrote) {
        routine->firm_runs_left = RUNS_REMEMBERED;
    } else if (routine->firm_runs_left) {
        routine->firm_runs_left--;
    }
}

/* The gate. */

/* Others may now end their subscriptions, so what they are owed is sent first. */
static COLD void stand_aside(const ScriptRun *run) {
    push_send_postponed(run->call->scope);
    push_yield_order(run->call->scope);
    executor_stand_aside();
}

/* While another script stands aside half done, this one must go on respecting its locks. */
static bool seize(ScriptRun *run) {
    Scope *scope = run->call->scope;
    push_yield_order(scope);
    if (this_executor->gate == GATE_CLOSED) return true;
    if (!executor_seize()) return false;
    /* It could no longer start again on meeting a key that has expired since its time. */
    if (run->isolation == ISOLATION_TENTATIVE && expiry_has_been_seen_since(scope->now))
        return false;
    push_send_postponed(scope);
    scope->roams = false;
    push_yield_order(scope);
    if (run->isolation == ISOLATION_TENTATIVE) stop_being_tentative(run);
    run->recent_partition = 0;
    run->isolation = scope->exclusive ? ISOLATION_EXCLUSIVE : ISOLATION_DECLARED;
    return true;
}

bool isolation_take_gate(ScriptRun *run) {
    if (run->isolation == ISOLATION_EXCLUSIVE) return true;
    if (run->isolation == ISOLATION_TENTATIVE) {
        /* With the token it makes nobody stand aside who might need the whole server. */
        if (!token_try() || !seize(run)) start_again(run, ISOLATION_EXCLUSIVE);
        return !run->restarts;
    }
    if (seize(run)) return true;
    stand_aside(run);
    return false;
}

void isolation_review(ScriptRun *run, int64_t elapsed_ms) {
    if (run->isolation == ISOLATION_EXCLUSIVE) return;
    if (!run->is_long && elapsed_ms >= LONG_RUN_MS) {
        run->is_long = true;
        locks_note_long_holder(true);
    }
    if (run->isolation == ISOLATION_TENTATIVE && locks_are_interrupted()) {
        start_again(run, ISOLATION_EXCLUSIVE);
    }
}

static COLD bool refuse_beside_another(Call *call) {
    return call_reject(call, "ERR The '%s' command needs what another running script holds",
                       call->command->name);
}

static COLD bool extend_to_everything(ScriptRun *run, Call *call) {
    if (!run->routine->is_shared) run->routine->needs_gate = true;
    if (run->isolation != ISOLATION_TENTATIVE) {
        while (!seize(run) && run->isolation == ISOLATION_TOKEN) stand_aside(run);
        return run->isolation == ISOLATION_EXCLUSIVE || refuse_beside_another(call);
    }
    isolation_strengthen(run);
    if (run->next_isolation == ISOLATION_DECLARED) start_again(run, ISOLATION_EXCLUSIVE);
    return false;
}

/* Partitions. */

typedef struct Extension {
    ScriptRun *run;
    Call *call;
    bool failed;
} Extension;

static bool take_to_write(const Command *command, Slice name, unsigned partition) {
    return partition_lock((Claim)partition) &&
           (LIKELY(!keyspace_has_listeners()) || !(command->flags & CMD_WRITE) ||
            waiters_widen_for_key(&(Widening){partition_lock}, name));
}

/* Whoever used the partition before may have been later in time, and seen keys expire. */
static bool take_to_read(ScriptRun *run, unsigned partition) {
    if (LIKELY(partition_is_held((Claim)(partition | TO_READ)))) return true;
    if (chaos_removes(CHAOS_SCRIPT_RESTART)) return true;
    bool taken = partition_try_lock((Claim)(partition | TO_READ));
    if (LIKELY(taken && !expiry_has_been_seen_since(run->call->scope->now))) return true;
    lockplan_add_partition(&this_executor->plan, partition);
    start_again(run, ISOLATION_TENTATIVE);
    return false;
}

static void take_key(Slice name, unsigned use, void *context) {
    Extension *extension = context;
    ScriptRun *run = extension->run;
    Probe *probe = &extension->call->probe;
    uint64_t hash = name.data == probe->name.data ? probe->ref.hash : key_hash(name);
    unsigned partition = partition_of(hash);
    if (!probe->name.data) *probe = (Probe){name, {.hash = hash}};
    /* A key of another slot will be refused. */
    if (extension->failed || confinement_excludes_slot(run, partition)) return;
    if (run->isolation == ISOLATION_TENTATIVE) {
        extension->failed = !take_to_read(run, partition);
    } else if (run->isolation == ISOLATION_DECLARED) {
        extension->failed = !partition_try_lock((Claim)partition);
    } else if (!chaos_removes(CHAOS_SCRIPT_LOCKS)) {
        while (!take_to_write(extension->call->command, name, partition)) stand_aside(run);
    }
    if (!extension->failed) run->recent_partition = partition + 1;
}

static bool leaves_no_trace(const Command *command) {
    enum { TRACES = CMD_WRITE | CMD_MAY_REPLICATE | CMD_BLOCKING | CMD_PUBSUB | CMD_ADMIN };
    return !(command->flags & TRACES) &&
           (command->lock_mode == LOCK_NOTHING || command->access == TO_READ);
}

bool isolation_extend(ScriptRun *run, Call *call) {
    const Command *command = call->command;
    bool tentative = run->isolation == ISOLATION_TENTATIVE;
    if (UNLIKELY(command_needs_gate(command, call->argv, call->argc))) {
        return extend_to_everything(run, call);
    }
    if (tentative && UNLIKELY(!leaves_no_trace(command))) {
        isolation_strengthen(run);
        return false;
    }
    Extension extension = {run, call};
    if (LIKELY(command->lock_mode == LOCK_ONE_KEY)) {
        take_key(call->argv[command->first_key], 0, &extension);
    } else if (!command_visit_keys(command, call->argv, call->argc, take_key, &extension)) {
        /* Only the handler knows what it does before it finds fault with its arguments. */
        if (!extension.failed) return extend_to_everything(run, call);
    }
    if (UNLIKELY(extension.failed)) return !tentative && refuse_beside_another(call);
    if (tentative && UNLIKELY(scope_is_ahead(call->scope)) && frozen_time_forbids(call)) {
        start_again(run, firm_isolation(run));
        return false;
    }
    return true;
}
