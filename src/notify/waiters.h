/* Commands that wait for keys. Waiters queue under each key, first come first served. Whoever
 * writes the key runs their commands again, after its own command, transaction or script and before
 * it unlocks, and posts them the replies. So a handler needs no second half: it serves what it
 * finds, and calls call_wait() if that is nothing.
 *
 * On such a retry (CALL_RETRY) the handler runs on the writer's thread, and must not change the
 * client. The claim on a waiter is guarded by the partitions of its keys.
 *
 * So a writer must hold all the keys of those whom it may wake, and locks them before it writes.
 * An atomic claim on the waiter would not do: two writers to different keys could then each serve
 * one of two waiters, where a serial server lets the first serve both. */
#pragma once

#include "call/call.h"
#include "call/lockplan.h"

typedef struct Wait {
    const Slice *keys; /* all among the command's declared keys */
    size_t key_count;
    ObjectType type;    /* a key wakes it by holding this type */
    int64_t timeout_ms; /* zero for none */
    bool wakes_on_loss; /* and also by being deleted or given another type */
    bool null_string;   /* where it may not block, it answers a null string, not a null array */
    const Slice *destination; /* among its arguments: a further key, which it then writes */
    /* The arguments to retry with, if not its own: XREAD's with "$" made an ID. */
    const Slice *argv;
    size_t argc;
} Wait;

/* Everything is copied. Inside a transaction or script it replies as a timeout would. */
void call_wait(Call *call, const Wait *wait);

/* As the keyspace's hooks. */
void waiters_key_changed(const Key *key);
void waiters_database_replaced(Scope *scope, int db);

/* Has `run` retry the waiters of the keys written so far. Returns false if there were no such keys.
 */
typedef void (*WaiterRun)(Call *call);
bool waiters_serve(Scope *scope, WaiterRun run);

/* Locking for a write. Each of these is about a key or partition that is held for writing. */

/* Does anybody wait for a key there? */
bool waiters_are_in(unsigned partition);

/* Do this key's waiters need more than its partition? */
bool waiters_reach_beyond(Slice name, uint64_t hash);

/* It lasts while the caller lets go of nothing. Start with `Widening widening = {take};`. */
typedef struct Widening {
    bool (*take)(Claim claim); /* adds to what this thread holds, as partition_try_lock() does */
    Claim refused;             /* by `take`, after a false return */
    uint64_t secured;          /* the signature of the latest waiter whose keys were all taken */
} Widening;

/* Take what serving the waiters needs, and what serving the waiters of their destinations does. */
bool waiters_widen_for_key(Widening *widening, Slice name);
bool waiters_widen_for_partition(Widening *widening, unsigned partition);

/* The same for a caller that holds just the plan, and has yet to do anything. It may let go of all
 * and lock again, and returns with all that is needed; or false with nothing, if it was
 * interrupted. */
MUST_CHECK bool waiters_widen_plan(LockPlan *plan, const Slice *names, size_t count);
