/* Compaction. A slab page serves one size of block, so when values change size, what is freed is
 * scattered over pages that the new sizes can't use. A round condemns the emptiest pages, walks the
 * keyspace, and moves whatever it finds in them into the gaps of the others.
 *
 * Pages come free only near the end of a walk, so writers pace it: it is through before they have
 * taken another sixteenth of the limit. The calls are for inside the gate, holding no partition.
 */
#pragma once

#include "keyspace/scope.h"

/* Before a write: does the growth of memory call for some of the work? Usually not. */
bool compaction_is_behind(void);

/* Does that share of it, or as much as takes less than a millisecond. */
void compaction_catch_up(Scope *scope);

/* Works for less than a millisecond. Returns true if it should be called again soon. */
bool compaction_proceed(Scope *scope);
