/* What is published crosses the bus: to every node, or for a shard channel to those of the shard.
 */
#pragma once

#include "cluster/wire.h"
#include "notify/pubsub.h"

/* Inside the gate, without the bus's lock. */
void relay_send(TopicKind kind, Slice channel, Slice payload);

/* For the bus: hands a message to worker 0, which publishes it here. */
void relay_receive(const Message *message);
bool relay_is_congested(void);
