#include "types/hash.h"

#include <stdio.h>

#include "config/data.h"
#include "unit/unit.h"

enum { NAMES = 300, NAME_SIZE = 32, MOST_PAIRS = 200, LATEST = 1000, STEPS = 300 };

typedef struct Model {
    ObjectRef ref;
    uint64_t random;
    size_t variety, longest;
    bool timed;
    char names[NAMES][NAME_SIZE];
    struct {
        bool present;
        Slice value;
        int64_t deadline;
    } fields[NAMES];
} Model;

static char noise[1024];

static Slice name_at(const Model *model, size_t index) {
    return slice_of(model->names[index]);
}

static int64_t some_deadline(Model *model) {
    int64_t choice = (int64_t)unit_random(&model->random, 4);
    if (choice < 2 || !model->timed) return NO_DEADLINE;
    return (int64_t)unit_random(&model->random, LATEST);
}

static void put_some(Model *model) {
    Slice pairs[2 * MOST_PAIRS];
    size_t most = unit_random(&model->random, 4) ? 3 : MIN(model->variety, MOST_PAIRS);
    size_t count = 1 + unit_random(&model->random, most), added = 0;
    int64_t deadline = unit_random(&model->random, 4) ? some_deadline(model) : KEEP_DEADLINE;
    for (size_t i = 0; i < count; i++) {
        size_t index = unit_random(&model->random, model->variety);
        Slice value = {noise + unit_random(&model->random, 256),
                       unit_random(&model->random, model->longest + 1)};
        pairs[2 * i] = name_at(model, index);
        pairs[2 * i + 1] = model->fields[index].value = value;
        if (!model->fields[index].present) model->fields[index].deadline = NO_DEADLINE;
        if (deadline != KEEP_DEADLINE) model->fields[index].deadline = deadline;
        added += !model->fields[index].present;
        model->fields[index].present = true;
    }
    assert_int_equal(hash_put(&model->ref, pairs, count, deadline), added);
}

/* One Field serves all the searches, as it does in a command. */
static void edit_some(Model *model) {
    Field field = {0};
    for (int i = 0; i < 4; i++) {
        size_t index = unit_random(&model->random, model->variety);
        if (!hash_find(model->ref.object, name_at(model, index), &field)) continue;
        if (unit_random(&model->random, 2)) {
            model->fields[index].present = false;
            hash_remove(&model->ref, &field);
        } else {
            model->fields[index].deadline = some_deadline(model);
            hash_set_deadline(&model->ref, &field, model->fields[index].deadline);
        }
    }
}

static void remove_due(Model *model) {
    int64_t now = (int64_t)unit_random(&model->random, LATEST / 4);
    size_t due = 0;
    for (size_t i = 0; i < model->variety; i++) {
        int64_t deadline = model->fields[i].deadline;
        if (!model->fields[i].present || deadline == NO_DEADLINE || deadline >= now) continue;
        model->fields[i].present = false;
        due++;
    }
    for (size_t removed; (removed = hash_remove_due(&model->ref, now, NULL));) due -= removed;
    assert_int_equal(due, 0);
}

static void assert_agrees(const Model *model, const Object *object) {
    size_t length = 0, walked = 0;
    int64_t earliest = INT64_MAX;
    Field field = {0};
    for (size_t i = 0; i < model->variety; i++) {
        assert_int_equal(hash_find(object, name_at(model, i), &field), model->fields[i].present);
        if (!model->fields[i].present) continue;
        assert_slice_equal(field.value, model->fields[i].value);
        assert_int_equal(field.deadline, model->fields[i].deadline);
        if (field.deadline != NO_DEADLINE) earliest = MIN(earliest, field.deadline);
        length++;
    }
    for (HashWalk walk = hash_walk(object); hash_next(&walk, &field);) walked++;
    assert_int_equal(walked, length);
    assert_int_equal(hash_length(object), length);
    assert_int_equal(hash_next_timer(object) == NO_DEADLINE, earliest == INT64_MAX);
    assert_true(hash_next_timer(object) <= earliest);
}

/* Returns the layout in which the hash ended. */
static unsigned exercise(size_t variety, size_t longest, bool timed) {
    Model model = {{hash_new(S("key"), NO_DEADLINE)}, variety + longest, variety, longest, timed};
    for (size_t i = 1; i < NAMES; i++) snprintf(model.names[i], NAME_SIZE, "%*zu", (int)i % 20, i);
    for (int step = 0; step < STEPS; step++) {
        uint64_t action = unit_random(&model.random, 8);
        (action < 4 ? put_some : action < 7 ? edit_some : remove_due)(&model);
        assert_agrees(&model, model.ref.object);
    }
    Object *copy = object_copy(model.ref.object, S("copy"));
    object_free(model.ref.object);
    assert_agrees(&model, copy);
    unsigned layout = copy->layout;
    object_free(copy);
    return layout;
}

static void every_layout_agrees_with_a_model(void **state) {
    DataSettings former = data_settings;
    data_settings.hash_packed_entries = 512;
    data_settings.hash_packed_bytes = 64;
    uint64_t random = 1;
    for (size_t i = 0; i < sizeof noise; i++) noise[i] = (char)unit_random(&random, 256);
    assert_int_equal(exercise(4, 1, false), HASH_PACKED);
    assert_int_equal(exercise(NAMES, 64, false), HASH_PACKED);
    assert_int_equal(exercise(20, 300, false), HASH_PACKED_LONG);
    assert_int_equal(exercise(4, 1, true), HASH_PACKED_TIMED);
    assert_int_equal(exercise(60, 40, true), HASH_PACKED_TIMED);
    assert_int_equal(exercise(60, 600, false), HASH_TABLE);
    assert_int_equal(exercise(NAMES, 2, true), HASH_TABLE);
    data_settings = former;
}

UNIT_TESTS(cmocka_unit_test(every_layout_agrees_with_a_model));
