/* Running commands. One sequence runs them all: admit, lock, invoke, record, notify. A client's
 * command, a queued one, a script's and a woken waiter's differ in which steps are left to others.
 *
 * Consecutive commands of one key each that the window's clearance covers make a streak. It takes
 * all its partitions at the start and keeps them to the end, so its keys can be prefetched, and its
 * writes can enter the journal together. */
#pragma once

#include "dispatch/window.h"

/* From outside the gate: runs the window and empties it. Each command that is dealt with moves its
 * client's input cursor past it; those of a client that has stalled stay unread. */
void dispatch_window(Window *window);

/* The same for a primary's writes whose partitions are all held; see dispatch/lanes.h. */
void dispatch_lane(Window *window);

/* These run a command inside another, whose locks cover it and whose records its writes join. The
 * first is for one that its caller has admitted; the second checks a transaction's rights anew. */
void dispatch_nested(Call *call);
void dispatch_queued(Call *call);

/* As dispatch_nested(), for a caller that keeps the statistics itself. */
void dispatch_uncounted(Call *call);

/* Ends a scope, before it unlocks: journals its records, and serves the waiters of its keys. */
void dispatch_finish(Scope *scope);
