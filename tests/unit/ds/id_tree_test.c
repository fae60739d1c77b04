#include "ds/id_tree.h"

#include "unit/unit.h"

enum { SLOTS = 6000, SEQUENCES = 3 };

typedef struct Record {
    StreamId id;
    uint64_t value;
} Record;

/* The model is an array with a value for each ID, or zero. */
typedef struct Subject {
    IdTree tree;
    uint64_t values[SLOTS];
    size_t count;
} Subject;

static StreamId id_of(size_t slot) {
    return (StreamId){slot / SEQUENCES, slot % SEQUENCES};
}

static void put(Subject *subject, size_t slot, uint64_t value) {
    Record *record = id_tree_obtain(&subject->tree, id_of(slot));
    if (subject->values[slot]) assert_int_equal(record->value, subject->values[slot]);
    subject->count += !subject->values[slot];
    record->value = subject->values[slot] = value;
    assert_int_equal(subject->tree.count, subject->count);
}

static void erase(Subject *subject, size_t slot) {
    Record removed = {0};
    assert_int_equal(id_tree_remove(&subject->tree, id_of(slot), &removed),
                     subject->values[slot] != 0);
    assert_int_equal(removed.value, subject->values[slot]);
    subject->count -= subject->values[slot] != 0;
    subject->values[slot] = 0;
    assert_null(id_tree_find(&subject->tree, id_of(slot)));
}

static void check_walks_from(const Subject *subject, size_t start) {
    IdCursor up = id_tree_from(&subject->tree, id_of(start));
    for (size_t slot = start; slot < SLOTS; slot++) {
        if (!subject->values[slot]) continue;
        const Record *record = id_cursor_next(&up);
        assert_ptr_equal(record, id_tree_find(&subject->tree, id_of(slot)));
        assert_int_equal(record->value, subject->values[slot]);
    }
    assert_null(id_cursor_next(&up));
    IdCursor down = id_tree_up_to(&subject->tree, id_of(start));
    for (size_t slot = start + 1; slot-- > 0;) {
        if (!subject->values[slot]) continue;
        assert_int_equal(((Record *)id_cursor_previous(&down))->value, subject->values[slot]);
    }
    assert_null(id_cursor_previous(&down));
}

static void id_tree_agrees_with_a_model(void **state) {
    static const uint64_t percent_of_insertions[] = {90, 10, 50, 0, 100, 2};
    Subject subject = {ID_TREE_OF(Record)};
    uint64_t seed = 1;
    for (size_t phase = 0; phase < COUNT_OF(percent_of_insertions); phase++) {
        for (uint64_t step = 1; step < 5 * (uint64_t)SLOTS; step++) {
            size_t slot = unit_random(&seed, SLOTS);
            if (unit_random(&seed, 100) < percent_of_insertions[phase]) {
                put(&subject, slot, step);
            } else {
                erase(&subject, slot);
            }
            if (step % 1000 == 0) check_walks_from(&subject, slot);
        }
    }
    for (size_t slot = 0; slot < SLOTS; slot++) erase(&subject, slot);
    assert_int_equal(subject.tree.nodes, 0);
    assert_null(subject.tree.root);
}

static void id_tree_stays_dense(void **state) {
    Subject subject = {ID_TREE_OF(Record)};
    for (size_t slot = 0; slot < SLOTS; slot++) put(&subject, slot, slot + 1);
    size_t full = id_tree_bytes(&subject.tree);
    assert_true(full < SLOTS * sizeof(Record) * 3 / 2);
    for (size_t slot = 0; slot < SLOTS; slot++) {
        if (slot % 32) erase(&subject, slot);
    }
    assert_true(id_tree_bytes(&subject.tree) < full / 4);
    check_walks_from(&subject, SLOTS / 2);
    id_tree_free(&subject.tree);
}

UNIT_TESTS(cmocka_unit_test(id_tree_agrees_with_a_model), cmocka_unit_test(id_tree_stays_dense));
