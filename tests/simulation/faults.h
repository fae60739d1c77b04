/* One seed's story: a cluster is founded and suffers faults; they end, and it must come to order;
 * then a minority of its primaries dies for good, and it must come to order again. */
#pragma once

#include "world.h"

/* `count` is the number of nodes, or zero for the seed to choose a small one. */
World *faults_new_world(uint64_t seed, size_t count);

/* Returns whether a broken-off move left a slot that the operator had to give away. */
bool faults_play(World *world);
