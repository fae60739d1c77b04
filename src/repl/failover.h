/* FAILOVER: writes are paused until a replica has all of them, and then the two change places.
 * Everything here needs the exclusive gate. */
#pragma once

#include "repl/replicas.h"

typedef enum FailoverState {
    FAILOVER_NONE,
    FAILOVER_CATCHING_UP,
    FAILOVER_HANDING_OVER,
} FailoverState;

FailoverState failover_state(void);

/* Without a target, the first replica to catch up is chosen. A timeout of zero is none; after it,
 * a forced failover goes ahead and any other is aborted. */
void failover_start(const Replica *target, int64_t timeout_ms, bool forced);

void failover_abort(const char *reason);

/* On every tick. */
void failover_review(int64_t now_ms);

/* After any handshake: did the other end grant the stream? */
void failover_hear_answer(bool accepted);
