/* The service behind HOTKEYS and MEMORY TOP: the work that goes on between commands. */
#include "executor/executor.h"
#include "server/service.h"
#include "stats/key_profile.h"
#include "stats/stalls.h"

static void tick(void) {
    executor_enter();
    if (key_profile_is_overdue()) {
        executor_enter_exclusive();
        if (key_profile_is_overdue()) key_profile_stop();
    }
    executor_leave();
}

const Service incidents_service = {.tick = tick};
