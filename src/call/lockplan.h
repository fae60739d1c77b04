/* What a command or a whole transaction must lock. */
#pragma once

#include "call/command.h"
#include "keyspace/partition.h"

/* Zeroed, it locks nothing. */
typedef struct LockPlan {
    bool exclusive;
    PartitionSet partitions;
} LockPlan;

void lockplan_add(LockPlan *plan, const Command *command, const Slice *argv, size_t argc);
