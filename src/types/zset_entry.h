/* What the layouts of a sorted set have in common. */
#pragma once

#include "ds/ranking.h"

typedef struct ZsetEntry {
    Slice member;
    double score;
} ZsetEntry;

/* For qsort(): puts entries in a set's order. */
static inline int zset_compare_entries(const void *left, const void *right) {
    const ZsetEntry *a = left, *b = right;
    if (a->score != b->score) return a->score < b->score ? -1 : 1;
    return slice_compare(a->member, b->member);
}
