/* How fast some totals grow, for the "instantaneous" figures. */
#pragma once

#include "base/compiler.h"

typedef enum Rate {
    RATE_COMMANDS,
    RATE_INPUT,
    RATE_OUTPUT,
    RATE_REPL_INPUT,
    RATE_REPL_OUTPUT,
    RATE_LOOP_CYCLES,
    RATE_LOOP_BUSY_NS,
    RATES,
} Rate;

/* On worker 0, at each tick. */
void rates_sample(int64_t now_ms);

/* Per second, over the last sixteen ticks. */
uint64_t rate_of(Rate rate);
