/* The service behind HOTKEYS and MEMORY TOP: the work that goes on between commands. */
#include "executor/executor.h"
#include "keyspace/big_keys.h"
#include "server/service.h"
#include "stats/key_profile.h"
#include "stats/stalls.h"

/* Whatever `hz` is. It is a little short of ten a second, so that every usual tick qualifies. */
enum { PATROL_REST_NS = 90 * NS_PER_MS };

static void tick(void) {
    static int64_t next_patrol_ns;
    executor_enter();
    int64_t started = clock_monotonic_ns();
    if (started >= next_patrol_ns) {
        next_patrol_ns = started + PATROL_REST_NS;
        big_keys_patrol(this_executor->scope);
        stalls_suspect_job("big-key-patrol", started);
    }
    if (key_profile_is_overdue()) {
        executor_enter_exclusive();
        if (key_profile_is_overdue()) key_profile_stop();
    }
    executor_leave();
}

const Service incidents_service = {.tick = tick};
