#include "base/chaos.h"

#ifndef NDEBUG
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum { STUMBLE_ONE_IN = 6, LONGEST_STUMBLE_US = 150 };

static unsigned seed;
static bool unlocked;

__attribute__((constructor)) static void read_environment(void) {
    const char *text = getenv("BRISK_CHAOS");
    seed = text ? (unsigned)strtoul(text, NULL, 10) : 0;
    unlocked = seed && getenv("BRISK_CHAOS_UNLOCKED");
}

void chaos_stumble(void) {
    static _Atomic unsigned threads;
    static _Thread_local unsigned state;
    if (!seed) return;
    if (!state) state = seed * 1000 + ++threads;
    if (rand_r(&state) % STUMBLE_ONE_IN == 0) usleep((unsigned)rand_r(&state) % LONGEST_STUMBLE_US);
}

bool chaos_removes_locks(void) {
    return unlocked;
}
#endif
