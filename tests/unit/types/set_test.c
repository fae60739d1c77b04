#include "types/set.h"

#include <stdio.h>

#include "base/memory.h"
#include "config/data.h"
#include "unit/unit.h"

enum { INTEGERS = 700, MEMBERS = 1000, ROUNDS = 60, STEPS = 80, LARGEST_BATCH = 400 };

typedef struct Model {
    char texts[MEMBERS][INTEGER_TEXT_SIZE];
    bool present[MEMBERS];
    size_t size;
} Model;

static Model model;

/* Integers of each width in turn, of both signs, and then words. */
static void name_members(void) {
    for (long i = 0; i < MEMBERS; i++) {
        long number = (i % 2 ? -i : i) * (i < 50 ? 1 : i < 100 ? 1L << 20 : 1L << 53);
        snprintf(model.texts[i], INTEGER_TEXT_SIZE, "%s%ld", i < INTEGERS ? "" : "w", number);
    }
}

static Slice member_at(size_t index) {
    return slice_of(model.texts[index]);
}

/* Returns whether that changed the model. */
static bool put(size_t index, bool present) {
    if (model.present[index] == present) return false;
    model.present[index] = present;
    model.size += present ? 1 : -1;
    return true;
}

static void assert_matches_model(const Object *set) {
    assert_int_equal(set_size(set), model.size);
    for (size_t i = 0; i < MEMBERS; i++)
        assert_int_equal(set_contains(set, member_at(i)), model.present[i]);
    ObjectRef rest = {.object = object_copy(set, S("copy"))};
    SetWalk walk = set_walk(set);
    for (Slice member; set_next(&walk, &member);) assert_true(set_remove(&rest, member));
    assert_int_equal(set_size(rest.object), 0);
    object_free(rest.object);
}

static void change_at_random(ObjectRef *ref, size_t variety, uint64_t *seed) {
    size_t index = unit_random(seed, variety), kind = unit_random(seed, 16);
    if (kind < 7) {
        assert_int_equal(set_remove(ref, member_at(index)), put(index, false));
    } else if (kind < 15) {
        assert_int_equal(set_add(ref, member_at(index)), put(index, true));
    } else {
        Slice batch[LARGEST_BATCH];
        size_t count = unit_random(seed, unit_random(seed, LARGEST_BATCH) + 1), added = 0;
        for (size_t i = 0; i < count; i++) {
            index = unit_random(seed, variety);
            batch[i] = member_at(index);
            added += put(index, true);
        }
        assert_int_equal(set_add_all(ref, batch, count), added);
    }
}

static void set_agrees_with_a_model_in_every_layout(void **state) {
    DataSettings saved = data_settings;
    data_settings.set_integer_entries = 512;
    data_settings.set_packed_entries = 300;
    data_settings.set_packed_bytes = 64;
    name_members();
    size_t used = mem_used();
    for (uint64_t round = 0, seed = 1; round < ROUNDS; round++) {
        ObjectRef ref = {.object = set_new(S("key"), NO_DEADLINE)};
        for (size_t i = 0; i < MEMBERS; i++) put(i, false);
        const size_t varieties[] = {50, 100, round % 2 ? INTEGERS : 100, MEMBERS};
        for (size_t stage = 0; stage < COUNT_OF(varieties); stage++) {
            for (size_t i = 0; i < STEPS; i++) change_at_random(&ref, varieties[stage], &seed);
            assert_matches_model(ref.object);
        }
        object_free(ref.object);
    }
    assert_int_equal(mem_used(), used);
    data_settings = saved;
}

UNIT_TESTS(cmocka_unit_test(set_agrees_with_a_model_in_every_layout));
