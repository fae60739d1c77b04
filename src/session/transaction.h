/* MULTI and EXEC. Queued commands are kept as RESP, which is also how they replicate. */
#pragma once

#include "call/call.h"
#include "call/lockplan.h"
#include "client/client.h"

typedef struct Transaction {
    Buffer queue;
    size_t count;
    unsigned any_flags, all_flags; /* of the queued commands */
    bool spoiled;                  /* one was refused */
    int slot;                      /* of their keys, in cluster mode */
    LockPlan plan;
} Transaction;

void transaction_begin(Client *client);
void transaction_queue(const Call *call);

/* Ends the transaction, if any, and the watches. The caller holds no partition. */
void transaction_discard(Client *client);

/* Answers EXEC, whose locks are the plan's and those of the watched keys. `run` is given each
 * queued command. */
typedef void (*QueuedRun)(Call *call);
void transaction_commit(Call *call, QueuedRun run);

typedef void (*QueuedVisit)(const Command *command, const Slice *argv, size_t argc, void *context);
void transaction_visit(const Transaction *transaction, QueuedVisit visit, void *context);

/* For a visit: the database after a queued SELECT, which is still `db` if that will fail. */
int transaction_db_after_select(const Slice *argv, int db);

/* EXEC's flags as the queued commands make them. */
unsigned transaction_flags(const Client *client, unsigned own_flags);

static inline size_t transaction_bytes(const Client *client) {
    return PEEK(client->queued_bytes);
}
