/* Snapshots for the replicas that wait for one. One scan fills a tap for each of them, or one file
 * without a name, and their workers send it on from there. */
#pragma once

#include "repl/replicas.h"

/* Inside the gate: is a snapshot being taken for replicas? */
bool full_sync_is_running(void);

/* These need the exclusive gate. */

/* Could it load a snapshot of the data as it is now? */
bool full_sync_suits(const Replica *replica);

/* Starts a snapshot if one is wanted and due, and no other is being taken. Stops one that nobody
 * awaits. */
void full_sync_review(void);
