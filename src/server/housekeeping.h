/* What worker 0 samples and tidies at each tick, off the hot path. */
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

void housekeeping_tick(int64_t now_ms);

/* Per second, over the last sixteen ticks. */
uint64_t housekeeping_rate(Rate rate);
