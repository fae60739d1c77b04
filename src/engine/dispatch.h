/* Running commands: locks, statistics, and what follows a write.
 *
 * There is one path for reads and writes alike. One test sends a command down an out-of-line,
 * observed path when its client or the server is in any special state.
 *
 * Consecutive commands of one key each on the fast path make a streak. It takes all its partitions
 * at the start and keeps them to the end, so its keys can be prefetched, and its writes can enter
 * the journal together. */
#pragma once

#include "engine/window.h"

/* Connects the keyspace and the reply writer to the engine. */
void dispatch_init(void);

/* From outside the gate: runs the window and empties it. Each command that is dealt with moves its
 * client's input cursor past it; those of a client that has stalled stay unread. */
void dispatch_window(Window *window);

/* Runs a command that has been admitted, inside another whose locks cover it: a transaction's or a
 * script's. Its writes join the scope's records. */
void dispatch_nested(Call *call);

/* Runs a blocked command again, for engine/blocking.c. */
void dispatch_retry(Call *call);

/* Ends a scope, before it unlocks: journals its records, and serves the waiters of its keys. */
void dispatch_finish(Scope *scope);
