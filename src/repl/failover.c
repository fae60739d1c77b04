#include "repl/failover.h"

#include "base/clock.h"
#include "base/log.h"
#include "client/pause.h"
#include "repl/history.h"
#include "repl/waiting.h"

typedef struct Failover {
    FailoverState state;
    char *host; /* NULL for any */
    int64_t port;
    int64_t deadline; /* monotonic milliseconds */
    bool forced, refused;
} Failover;

static Failover failover;

FailoverState failover_state(void) {
    return failover.state;
}

void failover_begin(const Replica *target, int64_t timeout_ms, bool forced) {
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

static bool may_take_over(const Replica *replica) {
    return replica_is_online(replica) && PEEK(replica->applied) == history_offset() &&
           (!failover.host ||
            (replica->port == failover.port && strcmp(replica->ip, failover.host) == 0));
}

FailoverStep failover_next_step(void) {
    if (failover.refused) return (FailoverStep){.failure = "the replica did not take over"};
    if (failover.state != FAILOVER_CATCHING_UP) return (FailoverStep){0};
    FOR_EACH_REPLICA (replica) {
        if (may_take_over(replica)) return (FailoverStep){replica->ip, (int)replica->port};
    }
    if (clock_monotonic_ms() < failover.deadline) return (FailoverStep){0};
    if (failover.forced) return (FailoverStep){failover.host, (int)failover.port};
    return (FailoverStep){.failure = "no replica caught up in time"};
}

void failover_hand_over(void) {
    failover.state = FAILOVER_HANDING_OVER;
}

void failover_hear_answer(bool granted) {
    if (failover.state != FAILOVER_HANDING_OVER) return;
    failover.refused = !granted;
    if (!granted) return;
    waiting_turn_all_away();
    failover_end();
}

void failover_end(void) {
    mem_free(failover.host);
    failover = (Failover){0};
    pause_end(PAUSE_FAILOVER);
}
