/* Commands that wait for keys. Waiters queue under each key, first come first served. Whoever
 * writes the key runs their commands again, after its own command, transaction or script and before
 * it unlocks, and posts them the replies. So a handler needs no second half: it serves what it
 * finds, and calls call_wait() if that is nothing.
 *
 * On such a retry (CALL_RETRY) the handler runs on the writer's thread, and must not change the
 * client. The claim on a waiter is guarded by the partitions of its keys. */
#pragma once

#include "call/call.h"

typedef struct Wait {
    const Slice *keys; /* all among the command's declared keys */
    size_t key_count;
    ObjectType type;    /* a key wakes it by holding this type */
    int64_t timeout_ms; /* zero for none */
    bool wakes_on_loss; /* and also by being deleted or given another type */
    bool null_string;   /* where it may not block, it answers a null string, not a null array */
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

/* Serving a waiter that names several keys takes the exclusive gate, so a writer to a partition
 * that has one runs exclusively. Read with the partition held. */
extern uint32_t wide_waiters[MOST_PARTITIONS];
