/* The partitions' locks, for a server with several workers.
 *
 * A writer takes the partition's lock. A reader writes nothing that is shared: it lists its
 * partitions in cache lines of its own, and then sees that their locks are free. A writer looks at
 * every other worker's list after locking, so of any two that meet, at least one sees the other.
 *
 * Nobody waits while holding a partition, but the one thread that has the token; so there is no
 * order to keep, and no deadlock. What a thread holds is on record here, and is released together.
 */
#pragma once

#include "keyspace/partition.h"

#define MUST_CHECK __attribute__((warn_unused_result))

/* A partition's number, and whether it is wanted only for reading. */
typedef uint16_t Claim;

enum { TO_WRITE = 0, TO_READ = 0x8000 };

static inline unsigned claim_partition(Claim claim) {
    return claim & ~(unsigned)TO_READ;
}

void locks_init(size_t workers);

/* On each worker's own thread. One that holds nothing may also join another that is waiting for it,
 * to work under that one's locks; it then takes and releases none. */
void locks_join(size_t worker);

/* Starts loading a lock that will soon be wanted. */
void partition_prefetch(Claim claim);

/* Adds to what this thread holds, if that takes no waiting. */
bool partition_try_lock(Claim claim);

/* Waits. The caller holds nothing, or has the token and only writes. Like every wait here it can be
 * interrupted, and then returns false, having taken nothing. */
MUST_CHECK bool partition_lock(Claim claim);

/* For work that can be left for later: the same, but it waits for no script that has run long. */
MUST_CHECK bool partition_lock_or_skip(Claim claim);

/* Holding nothing: takes them all. One that keeps losing takes the token, so it can't starve. */
MUST_CHECK bool partitions_lock_all(const Claim *claims, size_t count);

/* Holding nothing, or the token: takes that if need be, and then all of them to write. */
MUST_CHECK bool partitions_lock_with_token(const Claim *claims, size_t count);

/* Holding nothing: waits for the first, and takes as many of those after it as it can have at once.
 * Returns how many it has, which is none if it was interrupted. */
size_t partitions_lock_leading(const Claim *claims, size_t count);

/* Holding nothing: takes those that it can read at once, and clears `free` for the others. */
enum { MOST_READ_AT_ONCE = 124 };
void partitions_read_if_free(const Claim *claims, size_t count, bool *free);

/* The token. Whoever waits for it holds nothing. */
MUST_CHECK bool token_take(void);
bool token_try(void);

/* The time of the script that has the token, or INT64_MAX. It may yet reach any key, so until it
 * ends nothing may be seen to expire that is alive at that time. */
extern _Atomic int64_t token_time;

/* For the token's holder: sets that until the token is released, and returns the script's time. */
int64_t token_freeze_time(void);

/* For a script that holds partitions: says that it has run long, or that it has then ended. */
void locks_note_long_holder(bool running);

/* For one that is closing the gate, where those who wait for its partitions must go: while this is
 * on, all waits end. */
void locks_interrupt(bool on);
bool locks_are_interrupted(void);

/* Releases all that this thread holds, the token too. */
void partitions_unlock(void);

/* Does this thread hold that much? A writer may also read. */
bool partition_is_held(Claim claim);
