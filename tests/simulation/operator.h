/* What an operator does to a simulated cluster, by the calls that the CLUSTER commands make. */
#pragma once

#include "cluster/election.h"
#include "world.h"

/* These two start every member. The first ones are primaries, and the others are dealt out to them
 * as replicas. One goes as `valkey-cli --cluster create` does. The other writes each nodes.conf,
 * which is far cheaper for hundreds of nodes. */
void operator_create(World *world, size_t primaries);
void operator_install(World *world, size_t primaries);

/* Fails the world, and says `when`, unless the referee finds order within a generous time. */
bool operator_await_order(World *world, const char *when);

/* Does nothing if the command would be refused. */
void operator_fail_over(Member *replica, FailoverManner manner);

/* The move of a slot key by key: four commands, any of which may be refused, which ends it. */
typedef struct Move {
    Member *source, *target; /* NULL once it has ended */
    unsigned slot, step;
} Move;

void operator_advance_move(Move *move);

/* The end of an atomic migration of up to `most` of the source's slots, which it adds to `moved`.
 */
void operator_migrate(Member *source, Member *target, size_t most, SlotSet *moved);

/* As `valkey-cli --cluster fix`: closes the open ones among these slots, and gives away those that
 * nobody claims. Returns whether there was any of the latter. Every member is running. */
bool operator_fix(World *world, const SlotSet *slots);
