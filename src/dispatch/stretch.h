/* Measuring out a stretch of a primary's stream that several workers can apply at once, and sorting
 * its writes into lanes. No two lanes share a partition, and each keeps the stream's order, so they
 * may run in any order and give the same result. See dispatch/lanes.h. */
#pragma once

#include "dispatch/window.h"

enum { LANES = 32, LANE_LOOKAHEAD = 16 };

/* Zeroed, it is empty. */
typedef struct Stretch {
    Slice requests; /* whole transactions, and nothing else but writes to named keys */
    LockPlan plan;
    uint32_t *offsets;               /* of the writes, lane by lane; then LANE_LOOKAHEAD zeros */
    uint32_t lane_starts[LANES + 1]; /* indexes of `offsets` */
    size_t transactions;
    const Command *opening, *closing; /* their MULTI and EXEC, which no lane runs */
} Stretch;

/* From the start of the primary's input, with about a millisecond's work for each worker. Returns
 * false, leaving it empty, if there is too little to be worth sharing. `argv` is scratch room for
 * WINDOW_ARGUMENTS. */
bool stretch_measure(Stretch *stretch, Client *primary, Slice *argv);

void stretch_free(Stretch *stretch);
