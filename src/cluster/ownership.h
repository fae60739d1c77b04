/* Who owns each slot, and whom this node follows. A slot goes to the claim with the higher epoch.
 */
#pragma once

#include "cluster/machine.h"

/* By an operator's word. `owner` may be NULL. */
void ownership_assign(Membership *self, unsigned slot, Node *owner);
void ownership_set_transit(Membership *self, unsigned slot, Transit transit);

/* CLUSTER SETSLOT NODE, on a primary or on its replica. */
void ownership_hand_slot(Membership *self, unsigned slot, Node *owner);

/* Takes an epoch above all others, without asking anybody. False if it has the highest already. */
bool ownership_bump_epoch(Membership *self);

/* For a primary that has imported these slots: takes them in a new epoch, and tells everybody. */
void ownership_claim_imported(Membership *self, const SlotSet *slots);

void ownership_follow(Membership *self, Node *primary);

/* A replica takes its primary's place and slots, in the epoch that it has set for itself. */
void ownership_take_over(Membership *self);

/* A replica becomes the empty primary of a new shard. */
void ownership_leave_shard(Membership *self);

/* The role, shard, epoch and slots in a PING, PONG or MEET. */
void ownership_hear_ping(Membership *self, Node *sender, const Message *message);
void ownership_hear_update(Membership *self, const Message *message);

/* A node that has one of the message's slots in a later epoch than the message's, or NULL. */
const Node *ownership_find_rival(const Membership *self, const Node *claimant,
                                 const Message *message);

/* Once a second: a spare replica moves to a primary that has none. */
void ownership_review_orphans(Membership *self);
