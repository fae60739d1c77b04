/* What the keyspace knows of the command, transaction or script that is running. */
#pragma once

#include "base/chaos.h"
#include "base/check.h"
#include "base/clock.h"
#include "journal/batch.h"
#include "keyspace/locks.h"
#include "keyspace/usage.h"

enum ScopeTraits {
    SCOPE_NO_TOUCH = 1 << 0, /* reading a key is not using it */
    /* Nothing expires, and a deadline in the past is stored as any other: whoever sends the writes
     * decides when a key has expired. */
    SCOPE_NO_EXPIRY = 1 << 1,
    SCOPE_REPLAY = 1 << 2, /* it repeats what a primary or a file accepted, whatever the limits */
};

/* What is left to do when it ends, so that the dispatcher has one word to test. */
enum ScopeEffects {
    EFFECT_CHANGED = 1 << 0,    /* the current command wrote, and the journal is being read */
    EFFECT_RECORDED = 1 << 1,   /* the batch has records */
    EFFECT_KEYS_READY = 1 << 2, /* a key that has waiters was written */
    EFFECT_PUBLISHING = 1 << 3, /* it holds the lock that orders messages */
    EFFECT_UNHEARD = 1 << 4,    /* it has published while nobody was subscribed to anything */
    EFFECT_POSTPONED = 1 << 5, /* it has yielded the order of pushes, and has yet to send its own */
};

typedef struct Scope {
    int64_t now; /* frozen while it runs */
    int db;
    unsigned traits;
    unsigned effects;
    uint32_t usage_clock; /* of `now`, as is the next */
    uint16_t usage_minute;
    bool exclusive;   /* no other worker is running, so it needs no lock */
    bool began_full;  /* there was no room at its start, by which its commands are judged */
    bool tentative;   /* its script may start again, so its errors are neither counted nor logged */
    bool roams;       /* its script has the token, and may wait for any partition */
    uint8_t withheld; /* the audiences that a script keeps the current command from */
    JournalBatch batch;
    Buffer looked_past; /* expired keys that it could only read; see scope_unlock_keys() */
    Buffer postponed;   /* letters; see client/push.h */
} Scope;

static inline void scope_set_time(Scope *scope, int64_t now) {
    scope->now = now;
    scope->usage_clock = usage_clock(now);
    scope->usage_minute = usage_minute(now);
}

/* With its keys held: is its time later than that of the token's script? See dispatch/frozen.h. */
static inline bool scope_is_ahead(const Scope *scope) {
    atomic_thread_fence(memory_order_acquire);
    return token_time < scope->now;
}

/* Sets the latest time at which it is not. */
static inline void scope_catch_up(Scope *scope) {
    int64_t now = clock_now();
    atomic_thread_fence(memory_order_acquire);
    int64_t frozen = token_time;
    scope_set_time(scope, MIN(now, frozen));
}

/* Records a write that is no client's command, such as the deletion of an expired key. No script
 * can withhold it. */
static inline void scope_record(Scope *scope, int db, const Slice *argv, size_t argc) {
    if (!journal_is_read()) return;
    batch_add_command(&scope->batch, db, FOR_ALL, argv, argc);
    scope->effects |= EFFECT_RECORDED;
}

/* `access` is TO_READ or TO_WRITE. */
static inline bool scope_holds(const Scope *scope, uint64_t hash, unsigned access) {
    return scope->exclusive || partition_is_held((Claim)(partition_of(hash) | access));
}

/* Without its lock, the moment before a key is used is the one at which a stumble tears a command.
 */
static inline void scope_assert_holds(const Scope *scope, uint64_t hash, unsigned access) {
    if (chaos_removes_any()) chaos_stumble();
    ASSERT(scope_holds(scope, hash, access) || chaos_removes_any());
}

/* For work that visits partitions one at a time, and holds no other. `claim` is a Claim. They fail
 * as partition_lock() and partition_lock_or_skip() do. */
MUST_CHECK static inline bool scope_lock(const Scope *scope, unsigned claim) {
    return scope->exclusive || partition_lock((Claim)claim);
}

MUST_CHECK static inline bool scope_lock_or_skip(const Scope *scope, unsigned claim) {
    return scope->exclusive || partition_lock_or_skip((Claim)claim);
}

static inline void scope_unlock(const Scope *scope) {
    if (!scope->exclusive) partitions_unlock();
}
