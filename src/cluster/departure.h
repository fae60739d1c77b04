/* What a node of a cluster may do before it stops. Behind the exclusive gate, in any mode. */
#pragma once

#include "executor/executor.h"

/* The ShutdownOptions that concern only a cluster. */
enum { SHUTDOWN_SAFE = SHUTDOWN_ABORT << 1, SHUTDOWN_FAILOVER = SHUTDOWN_SAFE << 1 };

/* Is it a primary with slots, which the cluster would miss? */
bool departure_is_unsafe(void);

/* Tells a replica that has every write to take over, through the stream. False if there is none. */
bool departure_name_successor(void);
