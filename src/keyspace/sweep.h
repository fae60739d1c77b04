/* Active expiry: finds and deletes what has expired though nobody asks for it, and finishes the
 * resizes of tables that are no longer written. Each worker sweeps its share of the partitions.
 *
 * A shard is passed over until its earliest deadline is due, and then only its marked keys are
 * read, so keys that expire later or never cost next to nothing. */
#pragma once

#include "base/buffer.h"
#include "keyspace/scope.h"

typedef struct Sweeper {
    unsigned first, stride; /* its partitions */
    int db;
    unsigned partition;
    double stale_share; /* of the keys that it read lately, how many had expired */
    SliceList due;
} Sweeper;

/* DEBUG SET-ACTIVE-EXPIRE clears it. */
extern bool sweep_enabled;

/* Sweeps for a millisecond at most, inside the gate. Returns true if it is finding so much that it
 * should be called again soon. */
bool sweep(Sweeper *sweeper, Scope *scope);
