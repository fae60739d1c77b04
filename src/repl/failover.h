/* The state of a FAILOVER: writes are paused until a replica has all of them, and then the two
 * change places. repl/role.h takes the steps that this decides on. */
#pragma once

#include "repl/replicas.h"

typedef enum FailoverState {
    FAILOVER_NONE,
    FAILOVER_CATCHING_UP,
    FAILOVER_HANDING_OVER,
} FailoverState;

/* Neither member is set while there is only waiting to do. */
typedef struct FailoverStep {
    const char *successor; /* the host to hand over to, at `port` */
    int port;
    const char *failure; /* why to abort */
} FailoverStep;

/* Inside the gate: */

FailoverState failover_state(void);
FailoverStep failover_next_step(void);

/* Behind the exclusive gate: */

/* Without a target, the first replica to catch up is chosen. A timeout of zero is none; after it,
 * a forced failover goes ahead and any other is aborted. */
void failover_begin(const Replica *target, int64_t timeout_ms, bool forced);

void failover_hand_over(void);

/* In any handshake, before the data changes: did the other end grant the stream? */
void failover_hear_answer(bool granted);

void failover_end(void);
