/* How nodes come to be known, change their addresses, and are forgotten. */
#pragma once

#include "cluster/machine.h"

/* Starts a handshake, unless one with that address is under way. With `introduces`, the other node
 * is asked to add this one. False if there are too many nodes. */
bool roster_meet(Membership *self, const NodeAddress *address, bool introduces);

/* The PONG on a link that was dialled. Returns the node that it is from, or NULL if that is not the
 * one that was dialled, in which case the link has been closed. */
Node *roster_hear_answer(Membership *self, BusLink *link, const Message *message);

/* The sender's address, as the message and its link give it. */
NodeAddress roster_address_of(Membership *self, const BusLink *link, const Message *message);
void roster_set_address(Membership *self, Node *node, const NodeAddress *address);

/* The gossip and the extensions of a known node. No link is closed but those of other nodes. */
void roster_hear_ping(Membership *self, Node *sender, const Message *message);

void roster_remove(Membership *self, Node *node);

/* Removes it, keeps gossip from bringing it back for a while, and tells the others. */
void roster_forget(Membership *self, Node *node);
bool roster_is_banned(const Membership *self, Slice id);
void roster_lift_old_bans(Membership *self);

/* Forgets every other node and every slot. A hard one also takes a new id, and starts the epochs
 * afresh. */
void roster_reset(Membership *self, bool hard);
