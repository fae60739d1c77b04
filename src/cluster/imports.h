/* The target's side of an atomic migration. The source is a client whose commands are applied and
 * journalled, in slots that stay hidden until they are this node's. The journal also gets the
 * import's beginning and end, by which a replica, or a restart, hides and reveals the same slots.
 * Only a primary ever decides that an import has ended. */
#pragma once

#include "client/client.h"
#include "cluster/moves.h"

/* Before the data is loaded. */
void imports_init(void);

/* These need the exclusive gate. */

/* Each takes over the move. The second is for one that a primary or a file tells of. */
void import_start(Move *move, Client *source);
void import_follow(Move *move);
void import_follow_to_end(Move *move, MoveState state, Slice message);

/* An unfinished one, or NULL. */
Move *import_named(Slice name);
Move *import_sent_by(const Client *client);

/* The source has taken a step for which the import must be in state `from`. Returns false if it has
 * failed instead, which the next review will see. `answer` may be NULL. */
bool import_advance(Move *move, MoveState from, MoveState to, const char *answer);

/* Ends those that have come to their end. It needs the bus's lock too. */
void imports_review(const View *view);

/* As ReplicationHooks, for a client with CLIENT_BRINGS_SLOTS. */
void imports_note_error(const Call *call, Slice message);
void imports_forget_client(const Client *client);

/* On worker 0, inside the gate, which it may close. */
void imports_tick(void);
