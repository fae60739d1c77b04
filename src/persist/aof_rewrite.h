/* Rewriting the append-only file: a new base stands for the data as it is, and a new last part
 * takes the journal from that moment.
 *
 * If the file is complete, the manifest lists the new part at once, so the old base and the parts
 * after it hold everything until the new base replaces them. Otherwise it lists neither until both
 * are there. All of this needs the exclusive gate, unless it says otherwise. */
#pragma once

#include "persist/aof_manifest.h"

/* These two need the data to be between commands, and no rewrite to run. `keep_open` is false for a
 * file that gets a base and no journal. They return false after logging why. */
bool rewrite_in_background(bool keep_open);
bool rewrite_now(bool keep_open);

/* Goes on with a file that has just been loaded, and may add a part to the manifest for it. False
 * after logging why. */
bool rewrite_carry_on(Manifest *manifest);

/* The rest are for inside the gate. */

bool rewrite_is_running(void);

/* Is it too soon after a failure to try again unasked? */
bool rewrite_is_resting(void);

typedef struct RewriteHistory {
    uint64_t attempts, failures_in_a_row;
    int64_t seconds_taken; /* -1 before the first */
    size_t copied_bytes;
    uint64_t size_after;   /* of the file, after the last rewrite or the start */
    uint64_t settled_size; /* of all parts but the open one */
} RewriteHistory;

const RewriteHistory *rewrite_history(void);
