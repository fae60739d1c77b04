/* Sorting that is led by a number, and so needs few comparisons. */
#pragma once

#include "base/compiler.h"

typedef struct Ordering {
    /* Never NaN. An item with a lower number must also compare as earlier. */
    double (*number)(const void *item, void *context);
    int (*compare)(const void *a, const void *b, void *context);
    void *context;
} Ordering;

/* Gives the order that qsort_r() would. */
void sort_by_number(void *items, size_t count, size_t size, Ordering ordering);
