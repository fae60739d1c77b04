/* Messages that clients did not ask for: published ones, invalidations, MONITOR's lines. */
#pragma once

#include "client/client.h"

/* Takes the lock that gives all messages one order, and keeps it until the scope ends, so that
 * those of one command or transaction are never interleaved with another's. */
void push_lock_order(Scope *scope);
void push_unlock_order(Scope *scope);

/* A scope that roams can't keep that lock, for which others wait with partitions in hand. It yields
 * the lock after each command, and its letters are postponed until it sends them all at once.
 * Meanwhile subscriptions stand still, so that they go to those who were counted. */
void push_yield_order(Scope *scope);
void push_send_postponed(Scope *scope);

/* Holding nothing: takes the lock in order to change subscriptions. False if it was interrupted. */
MUST_CHECK bool push_lock_order_to_subscribe(Scope *scope);

/* With that lock held: posts a letter, or postpones it. */
void push_post(ClientAddress to, LetterReader reader, Slice content);

/* With its command's locks held: what was posted under them must reach it before the reply does. */
static inline void push_catch_up(const Client *client) {
    if (client_is(client, CLIENT_SUBSCRIBED | CLIENT_TRACKING | CLIENT_MONITOR)) {
        mailbox_read(&this_executor->letters);
    }
}

/* A message on its way to any number of clients. It is RESP3; a leading '>' becomes '*' for a
 * RESP2 client. A large one is shared instead of copied. Start with `Push push = {bytes};`. */
typedef struct Push {
    Slice bytes;
    Blob *shared;
} Push;

/* With that lock held, to a client that can only close with it or behind the exclusive gate. */
void push_send(Push *push, Client *to);
void push_done(Push *push);

/* For a letter's reader that writes to a client. NULL if the client has gone or takes no pushes,
 * or if it is in the middle of a reply, in which case the letter has been posted again. */
Client *push_recipient(LetterReader reader, uint64_t id, Slice content);
