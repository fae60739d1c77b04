#include "base/strain.h"

enum { STEPS_UNTIMED = 16 };

_Thread_local int64_t strained_since_ns;

void strain_begin(void) {
    if (!strained_since_ns) strained_since_ns = clock_monotonic_ns();
}

void strain_step(void) {
    static _Thread_local unsigned steps;
    if (++steps % STEPS_UNTIMED == 0) strain_begin();
}
