/* The messages that a member sends. A link that is NULL is sent nothing. */
#pragma once

#include "cluster/machine.h"

/* A PING, PONG or MEET, with gossip. */
void outbox_ping(Membership *self, BusLink *link, MessageType type);

/* A PONG to every node, or to those of this node's shard. */
void outbox_announce(Membership *self);
void outbox_announce_in_shard(Membership *self);

/* One that has no body. */
void outbox_signal(Membership *self, BusLink *link, MessageType type);

void outbox_request_votes(Membership *self, bool forced);
void outbox_declare_failed(Membership *self, const Node *node);

/* Tells of the slots and epoch of `owner`. */
void outbox_update(Membership *self, BusLink *link, const Node *owner);

/* MESSAGE_PUBLISH goes to every node, and MESSAGE_SHARD_PUBLISH to those of this shard. */
void outbox_publish(Membership *self, MessageType type, Slice channel, Slice payload);
