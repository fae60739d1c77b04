/* The thread that writes a snapshot in the background, and the queue in front of it. Workers add
 * keys that they have encoded, or lend it large values to encode. It takes the checksum, and does
 * all the waiting for the disk.
 *
 * The queue is bounded by those who fill it, who ask first. A congested outlet holds up only the
 * scan: as soon as a client might have to wait for it, it is written to regardless. */
#pragma once

#include "keyspace/loan.h"
#include "persist/outlet.h"
#include "persist/records.h"

typedef struct Spool Spool;

typedef struct SpoolPlan {
    const char *thread_name;
    Outlet *outlet; /* these three become the spool's */
    Buffer opening;
    DatabaseSize *sizes; /* of each database */
    bool with_checksum;
    /* Called on its thread, when there is room again after spool_is_within() said no, and when it
     * has an outcome. */
    void (*call)(uint64_t argument);
    uint64_t argument;
    bool as_commands; /* instead of RDB; a lent key then comes with no bytes of its own */
} SpoolPlan;

/* NULL, with errno set, if there is no thread to be had. */
Spool *spool_start(const SpoolPlan *plan);

/* Adds whole keys of one database, and leaves `bytes` empty. With a loan, they lack the last key's
 * value. */
void spool_add(Spool *spool, int db, Buffer *bytes, Loan *loan);

/* Does no more than this wait to be written, counting the values on loan? */
bool spool_is_within(Spool *spool, size_t bytes);

/* As a CaptureReceiver's. When it is over, postponed clients try again. */
bool spool_is_full(Spool *spool, unsigned times);

/* Nothing more will be added. */
void spool_seal(Spool *spool);

/* Has it finished, or failed? `*error` is then zero or the errno. */
bool spool_has_outcome(Spool *spool, int *error);

/* Gives it up, which cancels it unless it has finished. This does not wait for the thread. */
void spool_release(Spool *spool);
