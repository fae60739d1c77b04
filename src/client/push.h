/* Messages that clients did not ask for: published ones, invalidations, MONITOR's lines. */
#pragma once

#include "client/client.h"

/* Takes the lock that gives all messages one order, and keeps it until the scope ends, so that
 * those of one command or transaction are never interleaved with another's. */
void push_lock_order(Scope *scope);
void push_unlock_order(Scope *scope);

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
