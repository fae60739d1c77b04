/* The simulated bus, as TCP shows it: each direction of a link keeps its order and loses nothing,
 * until it breaks. A lost packet is a stall, and so is a partition. */
#pragma once

#include "world.h"

#define CALM ((Weather){.longest_delay = US_PER_MS})

/* For a MembershipHost. */
BusLink *network_dial(Membership *machine, const char *ip, unsigned port);
void network_send(Membership *machine, BusLink *link, Slice bytes, Blob *holder);
void network_close(Membership *machine, BusLink *link);

/* The other ends are told only if the member still has power. */
void network_close_all(Member *member);

/* The lowest of World.arrivals, when its time has come. */
void network_arrive(HeapNode *arrival);

/* Between turns: frees the connections that have ended. */
void network_collect(World *world);

bool network_passes(const Member *from, const Member *to);
