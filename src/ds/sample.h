/* Random choices among a collection's elements, for SRANDMEMBER, SPOP, HRANDFIELD and ZRANDMEMBER.
 * A choice of k distinct elements takes O(k log k), however large the collection is. */
#pragma once

#include "ds/table.h"

/* `count` distinct ranks below `population`, which is at least `count`. They ascend, so one pass
 * over a packed array finds them all. The caller frees the array with mem_free(). */
size_t *sample_ranks(size_t population, size_t count);

/* Visits `count` distinct items, at most all of them. `visit` must not change the table. */
void sample_table(const Table *table, size_t count, TableVisit visit, void *context);

/* A choice that may repeat elements is not bounded by the collection, so it has limits of its own:
 * can a reply hold so many elements, of about so many bytes each? */
static inline bool sample_fits_reply(uint64_t elements, size_t element_bytes) {
    enum { MOST_ELEMENTS = 100 * 1000 * 1000, MOST_GIB = 4 };
    return elements <= MOST_ELEMENTS && elements * element_bytes <= MOST_GIB * GIB;
}
