/* Whether a command's keys are served here, in cluster mode.
 *
 * Routes change only behind the exclusive gate, so most calls need one test of their slot's state.
 * In an open slot the answer also depends on which keys are present. Such a call is judged when it
 * is admitted, so that its errors come in Valkey's order, and again once it holds the slot's lock.
 * A primary's commands are never redirected. */
#pragma once

#include "dispatch/routes.h"

/* Might the call run with no more ado? `flags` are its command's, or those that it stands for. */
static ALWAYS_INLINE bool routing_clears_slot(const Client *client, unsigned slot, unsigned flags) {
    SlotState state = slot_states[slot];
    return LIKELY(state == SLOT_SERVED) || (client->states & CLIENT_PRIMARY) ||
           (state == SLOT_FOLLOWED && (client->traits & CLIENT_READS_REPLICA) &&
            !(flags & CMD_WRITE));
}

/* These two are for a client's own command, holding no partition, and set the client's `slot`. The
 * first leaves a call that it does not clear to the second, which returns false after replying. */
bool routing_clears(const Call *call);
bool routing_admit(Call *call, unsigned flags);

/* For a call that was admitted and now has its locks. */
Redirect routing_review(const Call *call);

/* Holding no partition: replies, and ends or spoils the client's transaction. */
void routing_refuse(Call *call, Redirect redirect);

/* For a command that has been admitted and is about to be queued. */
void routing_queue(const Call *call);

/* After a client's command has run: adds its request and its reply to its slot's statistics. */
void routing_count(const Call *call, size_t reply_bytes);

/* After a command of a client with CLIENT_ASKING has been dealt with in any way. */
void routing_end_asking(const Call *call);

/* At a script's start, with CMD_WRITE among `flags` if it has declared that it may write. The
 * caller holds the slot of its keys, or nothing. Returns false after replying. */
bool routing_admit_script(Call *call, unsigned flags);

/* For a command in a script, with its keys' partitions held. `*slot` is the one that the script is
 * confined to, from its client's `slot` on; pass NULL if it may use several. Returns true, or the
 * result of call_reject(). */
bool routing_admit_in_script(Call *call, int *slot);
