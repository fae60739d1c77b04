/* Judges a simulated cluster by what its members send and do. It keeps its own records, and reads
 * votes off the wire without the codec. A violation goes to world_fail(). */
#pragma once

#include "world.h"

Referee *referee_new(void);
void referee_free(Referee *referee);

void referee_watch_sending(Member *sender, Slice message);

/* No node votes twice in an epoch. */
void referee_watch_arrival(const Member *sender, const Member *recipient, Slice message);

/* After each turn: no two win the same slot in one epoch. */
void referee_watch_role(Member *member);

/* Just after CLUSTER FAILOVER TAKEOVER. It makes a voter that nobody has voted for, and with a few
 * of those each side of a partition has a quorum. So later victories are no longer compared. */
void referee_note_takeover(Member *member);

size_t referee_elections(const Referee *referee);

/* Whether all live members agree on one live owner for each slot and on each other's roles, and
 * serve. If not, `complaint` is replaced with what is amiss. */
bool referee_finds_order(const World *world, Buffer *complaint);
