/* How a script stays atomic while other workers run.
 *
 * It may touch any key and can't be rolled back, so it starts as weakly isolated as its past
 * allows, and starts again with more for as long as it has left no trace. Past that point it waits
 * for what it needs, which only the token's holder may do, or it seizes the gate. */
#pragma once

#include "script/context.h"

/* For a scope that did not begin exclusive. Takes the locks that a run starts with, and its time.
 * False if its command is to be abandoned. `attempt` counts from zero. */
bool isolation_begin(ScriptRun *run, unsigned attempt);

/* Before the next attempt: lets go of everything. */
void isolation_give_up(ScriptRun *run);

/* After the last, before its reply. The dispatcher unlocks. */
void isolation_conclude(ScriptRun *run);

/* Locks for a command that is otherwise admitted. False if the run is to start again, or after a
 * refusal in the call's reply. */
bool isolation_extend(ScriptRun *run, Call *call);

/* True if that would have nothing to do, as for most commands on a key that was declared or met
 * before. The hash is left for the handler. */
static ALWAYS_INLINE bool isolation_covers(const ScriptRun *run, Call *call) {
    const Command *command = call->command;
    if (command->lock_mode != LOCK_ONE_KEY) return false;
    call->probe.name = call->argv[command->first_key];
    call->probe.ref.hash = key_hash(call->probe.name);
    unsigned partition = partition_of(call->probe.ref.hash);
    bool is_recent = partition + 1 == run->recent_partition;
    if (run->isolation != ISOLATION_TENTATIVE) {
        return !keyspace_has_listeners() && (is_recent || partition_is_held((Claim)partition));
    }
    return is_recent && command->access == TO_READ && !scope_is_ahead(call->scope);
}

/* For a tentative run that is about to leave a trace: has it start again as one that may. */
void isolation_strengthen(ScriptRun *run);

/* For a run that has lasted so long that others must be answered. Returns true once this worker
 * holds the gate. Otherwise the run is to start again, or to ask again later. */
bool isolation_take_gate(ScriptRun *run);

/* For the watchdog, at each look. It may have the run start again. */
void isolation_review(ScriptRun *run, int64_t elapsed_ms);
