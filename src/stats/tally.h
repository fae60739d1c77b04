/* Finds the heaviest keys of a stream in fixed memory, by Metwally's Space-Saving in sets of four.
 *
 * A newcomer takes the place of its set's lightest key and inherits that weight, so a key with more
 * than a quarter of its set's weight is never missing, if it came twice. What is reported is
 * only the weight seen since its name was taken, which is never too much.
 *
 * One thread adds to a tally, and any may read it. Zeroed, it is empty. */
#pragma once

#include "base/excerpt.h"
#include "base/lock.h"

enum { TALLY_SETS = 512, TALLY_WAYS = 4 };

typedef struct TallySet {
    uint64_t ids[TALLY_WAYS];
    uint64_t weights[TALLY_WAYS];
} CACHE_ALIGNED TallySet;

typedef struct TalliedKey {
    uint64_t inherited;
    int db;
    Excerpt name;
} TalliedKey;

typedef struct Tally {
    Lock lock;
    TallySet sets[TALLY_SETS];
    TalliedKey keys[TALLY_SETS][TALLY_WAYS];
} Tally;

/* `hash` is the name's. Keys are told apart by that and `db` alone. */
void tally_add(Tally *tally, int db, Slice name, uint64_t hash, uint64_t weight);
void tally_clear(Tally *tally);

typedef struct RankedKey {
    uint64_t weight;
    int db;
    Excerpt name;
} RankedKey;

/* Fills `top` with the heaviest keys of all the tallies together, heaviest first, and returns how
 * many. Callers that share tallies must give them in the same order. */
size_t tally_rank(Tally *const *tallies, size_t count, RankedKey *top, size_t most);
