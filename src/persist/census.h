/* Finds a name that comes twice among more names than memory has room for: a snapshot's keys, and
 * the members of its large collections.
 *
 * Each name leaves a 64-bit fingerprint in a nameless file in the working directory. Equal
 * fingerprints only raise a suspicion. If there is one, all names are gone through again, on one
 * thread, and those under suspicion are compared in full. */
#pragma once

#include "base/slice.h"

typedef struct Census Census;

enum { CENSUS_BATCH = 256 };

/* One thread's way into a census. */
typedef struct CensusTaker {
    Census *census;
    size_t count;
    uint64_t prints[CENSUS_BATCH];
} CensusTaker;

Census *census_new(void);
void census_free(Census *census);

/* Names in different groups don't clash. Returns false for a repetition, which is known only the
 * second time through. */
bool census_note(CensusTaker *taker, uint64_t group, Slice name);

/* After a taker's last name. */
void census_hand_in(CensusTaker *taker);

/* After the first time through. False, with errno set, if the file failed. */
bool census_compare(Census *census);
bool census_has_suspects(const Census *census);
