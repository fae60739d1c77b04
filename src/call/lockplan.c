#include "call/lockplan.h"

#include "base/hashing.h"

static void add_key(Slice key, unsigned use, void *partitions) {
    partition_set_add(partitions, partition_of(hash_bytes(key)));
}

/* Arguments that hide their keys are an error, but only the handler knows what it does first. */
void lockplan_add(LockPlan *plan, const Command *command, const Slice *argv, size_t argc) {
    plan->exclusive = plan->exclusive || (command->flags & (CMD_EXCLUSIVE | CMD_LOCKS_ITSELF)) ||
                      (command->needs_exclusive && command->needs_exclusive(argv, argc)) ||
                      !command_visit_keys(command, argv, argc, add_key, &plan->partitions);
}
