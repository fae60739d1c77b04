/* How a host drives one member of a cluster. It sets the time, makes any number of the calls below
 * or of those in roster.h, ownership.h and election.h, and then settles. What was sent meanwhile
 * should leave only after that, when the view has been saved. */
#pragma once

#include "cluster/machine.h"

enum { MEMBERSHIP_TICK_MS = 100 };

/* A host's two clocks. Either may jump either way. */
typedef struct HostTime {
    int64_t monotonic_ms, unix_ms;
} HostTime;

/* Starts with a zeroed Membership that has its host and settings, and perhaps a loaded view.
 * Otherwise it becomes a new primary. The seed decides every id and delay. */
void membership_start(Membership *self, uint64_t seed, HostTime time);

/* Just before the first tick, which may be long after the start. */
void membership_join(Membership *self);

/* Closes no link. */
void membership_free(Membership *self);

void membership_set_time(Membership *self, HostTime time);

/* What this node says of itself. An empty IP address is learnt from other nodes. */
void membership_describe_myself(Membership *self, const NodeAddress *address, NodeProfile profile,
                                bool stands_for_election);

/* A zeroed link that another node has dialled. */
void membership_accept(Membership *self, BusLink *link);

/* The host has closed it. */
void membership_lose_link(Membership *self, BusLink *link);

/* One whole message. A malformed one has its link closed, as may any other. */
void membership_receive(Membership *self, BusLink *link, Slice bytes);

/* Every MEMBERSHIP_TICK_MS. */
void membership_tick(Membership *self);

/* Takes the steps that follow from the calls before it, and saves the view if that has changed. */
void membership_settle(Membership *self);

/* Once the host has acted on `changes`: tells the others of a new role or slot, so that nobody is
 * sent here too early. The next tick does so anyway. */
void membership_announce(Membership *self);
