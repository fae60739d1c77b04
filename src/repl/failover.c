#include "repl/failover.h"

#include "base/clock.h"
#include "base/log.h"
#include "client/pause.h"
#include "repl/history.h"
#include "repl/role.h"
#include "repl/upstream.h"

typedef struct Failover {
    FailoverState state;
    char *host; /* NULL for any */
    int64_t port;
    int64_t deadline; /* monotonic milliseconds */
    bool forced;
} Failover;

static Failover failover;

FailoverState failover_state(void) {
    return failover.state;
}

void failover_start(const Replica *target, int64_t timeout_ms, bool forced) {
    int64_t now = clock_monotonic_ms();
    failover = (Failover){
        FAILOVER_CATCHING_UP,
        target ? mem_copy_text(slice_of(target->ip)) : NULL,
        target ? target->port : 0,
        timeout_ms ? now + MIN(timeout_ms, INT64_MAX - now) : INT64_MAX,
        forced,
    };
    log_notice("Failover: waiting for a replica to catch up");
    pause_start(PAUSE_FAILOVER, PAUSE_WRITES, INT64_MAX);
    replicas_ask_for_offsets();
}

static void end(void) {
    mem_free(failover.host);
    failover = (Failover){0};
    pause_end(PAUSE_FAILOVER);
}

void failover_abort(const char *reason) {
    log_notice("Failover aborted: %s", reason);
    if (failover.state == FAILOVER_HANDING_OVER) role_become_primary();
    end();
}

static void hand_over(const char *host, int64_t port) {
    failover.state = FAILOVER_HANDING_OVER;
    role_become_replica(slice_of(host), (int)port, true);
}

static bool may_take_over(const Replica *replica) {
    return replica_is_online(replica) && replica->applied == history_offset() &&
           (!failover.host ||
            (replica->port == failover.port && strcmp(replica->ip, failover.host) == 0));
}

void failover_review(int64_t now_ms) {
    if (failover.state == FAILOVER_HANDING_OVER) {
        /* A forced failover may need a full sync, and is over as soon as that is granted. */
        if (upstream.handshake && upstream.handshake->stage == STAGE_RECEIVING) end();
        return;
    }
    if (failover.state != FAILOVER_CATCHING_UP) return;
    FOR_EACH_REPLICA (replica) {
        if (!may_take_over(replica)) continue;
        hand_over(replica->ip, replica->port);
        return;
    }
    if (now_ms < failover.deadline) return;
    if (failover.forced) {
        hand_over(failover.host, failover.port);
    } else {
        failover_abort("no replica caught up in time");
    }
}

void failover_hear_answer(bool accepted) {
    if (failover.state != FAILOVER_HANDING_OVER) return;
    if (accepted) {
        end();
    } else {
        failover_abort("the replica did not take over");
    }
}
