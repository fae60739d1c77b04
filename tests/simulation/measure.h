/* The bus's traffic and the time to fail over, in a calm cluster with the default settings in which
 * each primary has a replica. */
#pragma once

#include "world.h"

typedef struct Measures {
    double messages, bytes; /* that a node sends in a second */
    /* Seconds until every node sends clients to the new primary. */
    double manual_failover;
    double failover; /* from a kill; zero where the survivors are no quorum */
} Measures;

World *measure_new_world(uint64_t seed, size_t count);
Measures measure(World *world);
