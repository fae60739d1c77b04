#include "ds/duplex.h"

/* The start of the shortest tail that holds `wanted` equal elements, or else of everything. */
static char *tail_holding(const Duplex *duplex, Slice element, size_t wanted) {
    char *at = duplex->end;
    while (wanted && at > duplex->begin) wanted -= slice_equal(duplex_read_back(&at), element);
    return at;
}

size_t duplex_remove_equal(Duplex *duplex, Slice unwanted, size_t most, bool last) {
    char *at = last && most < duplex->count ? tail_holding(duplex, unwanted, most) : duplex->begin;
    char *unmoved = at; /* kept elements from here on have yet to close the gap */
    size_t gap = 0, removed = 0;
    while (at < duplex->end && removed < most) {
        char *start = at;
        if (!slice_equal(duplex_read(&at), unwanted)) continue;
        if (gap) memmove(unmoved - gap, unmoved, (size_t)(start - unmoved));
        gap += (size_t)(at - start);
        unmoved = at;
        removed++;
    }
    if (gap) memmove(unmoved - gap, unmoved, (size_t)(duplex->end - unmoved));
    duplex->end -= gap;
    duplex->count -= removed;
    return removed;
}
