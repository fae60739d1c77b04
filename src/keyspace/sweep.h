/* Active expiry: finds and deletes what has expired though nobody asks for it, and finishes the
 * resizes of tables that are no longer written.
 *
 * A database, and a shard in it, is passed over until its earliest deadline is due, and then only
 * marked keys are read, so keys that expire later or never cost next to nothing. The databases that
 * are due take short turns. One in which little is found then rests, and leaves the time to the
 * others. Every worker sweeps, each taking a database's next due shard. */
#pragma once

#include "base/buffer.h"
#include "keyspace/key.h"

/* Zeroed, it is ready. */
typedef struct Sweeper {
    int db;             /* whose turn is next */
    unsigned rivals;    /* how many databases were due in the last round */
    double stale_share; /* of the keys that it read lately, how many had expired */
} Sweeper;

typedef enum SweepBacklog {
    SWEEP_BACKLOG_NONE,  /* the rest can wait for the next tick */
    SWEEP_BACKLOG_SOME,  /* it should be called again soon */
    SWEEP_BACKLOG_LARGE, /* most of what it read had expired */
} SweepBacklog;

/* Sweeps for less than a millisecond, inside the gate. */
SweepBacklog sweep(Sweeper *sweeper, Scope *scope);
