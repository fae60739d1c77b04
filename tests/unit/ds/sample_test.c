#include "ds/sample.h"

#include "base/hashing.h"
#include "base/memory.h"
#include "unit/unit.h"

/* Each element is expected so many times, give or take 32, so the bounds hold for any seed. */
enum { POPULATION = 200, EXPECTED = 1000, SLACK = 400 };

static const size_t counts[] = {1, 20, 100, POPULATION};

static void ranks_ascend_and_are_evenly_spread(void **state) {
    for (size_t c = 0; c < COUNT_OF(counts); c++) {
        unsigned seen[POPULATION] = {0};
        for (size_t draw = 0; draw < (size_t)EXPECTED * POPULATION / counts[c]; draw++) {
            size_t *ranks = sample_ranks(POPULATION, counts[c]);
            for (size_t i = 0; i < counts[c]; i++) {
                assert_in_range(ranks[i], i ? ranks[i - 1] + 1 : 0, POPULATION - 1);
                seen[ranks[i]]++;
            }
            mem_free(ranks);
        }
        for (size_t i = 0; i < POPULATION; i++)
            assert_in_range(seen[i], EXPECTED - SLACK, EXPECTED + SLACK);
    }
}

typedef struct Item {
    uint64_t key;
    size_t last_draw;
} Item;

typedef struct Draw {
    size_t number, visits;
} Draw;

static Slice key_of(const void *item) {
    return (Slice){item, sizeof(uint64_t)};
}

static void note_visit(void *visited, void *context) {
    Item *item = visited;
    Draw *draw = context;
    assert_int_not_equal(item->last_draw, draw->number);
    item->last_draw = draw->number;
    draw->visits++;
}

static void table_items_are_distinct_and_none_is_left_out(void **state) {
    Item items[POPULATION];
    Table table = {0};
    for (size_t i = 0; i < POPULATION; i++) {
        items[i] = (Item){.key = i};
        table_insert(&table, hash_bytes(key_of(&items[i])), &items[i], key_of);
    }
    size_t number = 0;
    for (size_t c = 0; c < COUNT_OF(counts); c++) {
        size_t before = number;
        while (number - before < (size_t)EXPECTED * POPULATION / counts[c]) {
            Draw draw = {.number = ++number};
            sample_table(&table, counts[c], note_visit, &draw);
            assert_int_equal(draw.visits, counts[c]);
        }
        for (size_t i = 0; i < POPULATION; i++) assert_true(items[i].last_draw > before);
    }
    table_free(&table, NULL);
}

UNIT_TESTS(cmocka_unit_test(ranks_ascend_and_are_evenly_spread),
           cmocka_unit_test(table_items_are_distinct_and_none_is_left_out));
