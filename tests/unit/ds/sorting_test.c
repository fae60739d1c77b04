#include "ds/sorting.h"

#include <math.h>
#include <stdlib.h>

#include "unit/unit.h"

typedef struct Entry {
    double number;
    uint64_t tiebreak;
} Entry;

static double number_of(const void *entry, void *context) {
    return ((const Entry *)entry)->number;
}

static int compare(const void *left, const void *right, void *context) {
    const Entry *a = left, *b = right;
    if (a->number != b->number) return a->number < b->number ? -1 : 1;
    return (a->tiebreak > b->tiebreak) - (a->tiebreak < b->tiebreak);
}

static void sorting_by_number_gives_the_order_of_qsort(void **unused) {
    enum { MOST = 600 };
    const double special[] = {0.0, -0.0, INFINITY, -INFINITY, 5e-324, -5e-324};
    uint64_t seed = 1;
    for (size_t round = 0; round < 200; round++) {
        Entry entries[MOST], expected[MOST];
        size_t count = unit_random(&seed, MOST), spread = (size_t)1 << unit_random(&seed, 30);
        for (size_t i = 0; i < count; i++) {
            double number = ((double)unit_random(&seed, spread) - 20) / (double)(1 + round % 3);
            size_t kind = unit_random(&seed, 60);
            if (round % 2 && kind < COUNT_OF(special)) number = special[kind];
            entries[i] = expected[i] = (Entry){number, unit_random(&seed, MOST) * MOST + i};
        }
        qsort_r(expected, count, sizeof(Entry), compare, NULL);
        sort_by_number(entries, count, sizeof(Entry), (Ordering){number_of, compare});
        for (size_t i = 0; i < count; i++)
            assert_int_equal(entries[i].tiebreak, expected[i].tiebreak);
    }
}

UNIT_TESTS(cmocka_unit_test(sorting_by_number_gives_the_order_of_qsort));
