/* The keys that a script may touch. By default that is any. Under parallel-scripts it is those with
 * the hash tag of a declared one, a key without a tag being its own; in cluster mode it may be
 * those of one slot. The rules are the same for any number of workers. */
#pragma once

#include "script/context.h"

/* Before its locks, unless keys are PLACED_BY_KEY. */
void confinement_begin(ScriptRun *run);

/* With its declared keys held. Returns false after replying. */
bool confinement_admit_script(ScriptRun *run);

/* For a run that `is_confined`: before a command's keys are locked, and after. Each returns true,
 * or the result of call_reject(). */
bool confinement_admit_tags(ScriptRun *run, Call *call);
bool confinement_admit_slots(ScriptRun *run, Call *call);

static inline bool confinement_excludes_slot(const ScriptRun *run, unsigned slot) {
    return run->keeps_to_slot && run->slot >= 0 && (unsigned)run->slot != slot;
}

/* Are the partitions of its declared keys all that it can touch? */
static inline bool confinement_is_total(const ScriptRun *run) {
    return run->keeps_to_tags || (run->keeps_to_slot && run->key_count);
}

/* Does this text plainly call a command that needs the gate closed? */
bool source_needs_gate(Slice source);
