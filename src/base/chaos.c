#include "base/chaos.h"

#ifndef NDEBUG
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { STUMBLE_ONE_IN = 6, LONGEST_STUMBLE_US = 150 };

static unsigned seed;
static Safeguard removed = CHAOS_SAFEGUARDS;

__attribute__((constructor)) static void read_environment(void) {
    const char *text = getenv("BRISK_CHAOS");
    seed = text ? (unsigned)strtoul(text, NULL, 10) : 0;
    static const char *const names[CHAOS_SAFEGUARDS] = {
        [CHAOS_PLAN_LOCKS] = "plan-locks",       [CHAOS_STREAK_LOCKS] = "streak-locks",
        [CHAOS_KEY_LOCK] = "key-lock",           [CHAOS_GATE] = "gate",
        [CHAOS_OLD_VALUE] = "old-value",         [CHAOS_READERS] = "readers",
        [CHAOS_STRETCH_LOCKS] = "stretch-locks", [CHAOS_WAITER_LOCKS] = "waiter-locks",
        [CHAOS_SCRIPT_LOCKS] = "script-locks",   [CHAOS_SCRIPT_RESTART] = "script-restart",
        [CHAOS_SCRIPT_TIME] = "script-time",
    };
    const char *name = seed ? getenv("BRISK_CHAOS_WITHOUT") : NULL;
    for (Safeguard each = 0; name && each < CHAOS_SAFEGUARDS; each++) {
        if (strcmp(name, names[each]) == 0) removed = each;
    }
}

void chaos_stumble(void) {
    static _Atomic unsigned threads;
    static _Thread_local unsigned state;
    if (!seed) return;
    if (!state) state = seed * 1000 + ++threads;
    if (rand_r(&state) % STUMBLE_ONE_IN == 0) usleep((unsigned)rand_r(&state) % LONGEST_STUMBLE_US);
}

bool chaos_removes(Safeguard safeguard) {
    return removed == safeguard;
}

bool chaos_removes_any(void) {
    return removed != CHAOS_SAFEGUARDS;
}
#endif
