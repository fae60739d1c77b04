#include "ds/table.h"

#include "base/hashing.h"
#include "base/memory.h"
#include "unit/unit.h"

enum { ITEMS = 20000 };

typedef struct Item {
    uint64_t key;
    bool present, marked;
    unsigned visits;
} Item;

static Item items[ITEMS];

static Slice key_of(const void *item) {
    return (Slice){item, sizeof(uint64_t)};
}

static void set_present(Table *table, Item *item, bool present) {
    uint64_t hash = hash_bytes(key_of(item));
    assert_ptr_equal(table_find(table, hash, key_of(item), key_of), item->present ? item : NULL);
    if (present && !item->present) {
        table_insert(table, hash, item, key_of);
        table_mark(table, hash, item, item->marked);
    }
    if (!present && item->present) table_remove(table, hash, item, key_of);
    item->present = present;
}

static void reset_items(void) {
    for (size_t i = 0; i < ITEMS; i++) items[i] = (Item){.key = i, .marked = i % 3 == 0};
}

static void count_visit(void *item, void *context) {
    ((Item *)item)->visits++;
}

static void table_agrees_with_a_model_and_frees_everything(void **state) {
    reset_items();
    size_t used_before = mem_used();
    Table table = {0};
    uint64_t seed = 1;
    for (unsigned phase = 0; phase < 6; phase++) {
        for (size_t i = 0; i < 3 * ITEMS; i++) {
            bool present = unit_random(&seed, 100) < (phase % 2 ? 2 : 95);
            set_present(&table, &items[unit_random(&seed, ITEMS)], present);
        }
        TableWalk walk = {.table = &table};
        for (Item *item; (item = table_next(&walk));) item->visits++;
        for (Item *item = items; item < items + ITEMS; item->visits = 0, item++) {
            assert_int_equal(item->visits, item->present);
        }
    }
    table_free(&table, NULL);
    assert_int_equal(mem_used(), used_before);
}

static void table_scan_misses_nothing_while_it_grows_and_shrinks(void **state) {
    enum { STAYING = 600 };
    reset_items();
    Table table = {0};
    for (size_t i = 0; i < STAYING; i++) set_present(&table, &items[i], true);
    size_t churn = 0, steps_while_resizing = 0;
    uint32_t cursor = 0;
    do {
        cursor = table_scan_marked(&table, cursor, count_visit, NULL);
        steps_while_resizing += table.retiring != NULL;
        for (size_t i = 0; i < 211; i++, churn++) {
            set_present(&table, &items[STAYING + churn % (ITEMS - STAYING)],
                        churn / (ITEMS - STAYING) % 2 == 0);
        }
    } while (cursor);
    assert_true(steps_while_resizing > 0);
    for (size_t i = 0; i < STAYING; i++) assert_int_equal(items[i].visits > 0, items[i].marked);
    table_free(&table, NULL);
}

static void table_random_is_fair(void **state) {
    enum { SIZE = 200, DRAWS_EACH = 1000 };
    reset_items();
    Table table = {0};
    for (size_t i = 0; i < SIZE; i++) set_present(&table, &items[i], true);
    for (size_t i = 0; i < (size_t)SIZE * DRAWS_EACH; i++) count_visit(table_random(&table), NULL);
    for (size_t i = 0; i < SIZE; i++)
        assert_in_range(items[i].visits, DRAWS_EACH / 3, DRAWS_EACH * 4 / 3);
    table_free(&table, NULL);
}

UNIT_TESTS(cmocka_unit_test(table_agrees_with_a_model_and_frees_everything),
           cmocka_unit_test(table_scan_misses_nothing_while_it_grows_and_shrinks),
           cmocka_unit_test(table_random_is_fair));
