/* The keys that were used most in the last few seconds. It is always on, and sees only calls that
 * are timed anyway. Each worker tallies its own, for the current period and the one before. */
#pragma once

#include "stats/tally.h"

/* Once there are executors. */
void hot_keys_init(void);

/* For a timed call that stands for `calls` like it. Returns the weight with which its keys are to
 * be added, or zero: of commands that are always timed, too, only a sample is worth the cost. */
unsigned hot_keys_choose(int64_t now, unsigned calls);

/* After hot_keys_choose(). */
void hot_keys_add(int db, Slice name, uint64_t hash, unsigned weight);

/* Inside the gate. As tally_rank(), and the weights are calls a second, rounded up. */
size_t hot_keys_rank(RankedKey *top, size_t most);

/* Behind the exclusive gate. */
void hot_keys_reset(void);
