#include "types/list.h"

#include "base/memory.h"
#include "config/data.h"
#include "unit/unit.h"

enum { STEPS = 4000, MOST_ELEMENTS = 600, MOST_PUSHED = 8, LONGEST = 70000 };

typedef struct Model {
    Slice elements[MOST_ELEMENTS + MOST_PUSHED];
    size_t count;
    ObjectRef list;
    uint64_t random;
} Model;

static char noise[LONGEST + 2];

static size_t below(Model *model, size_t bound) {
    return unit_random(&model->random, bound);
}

static Slice any_element(Model *model) {
    static const size_t edges[] = {253, 254, 255, 3000, 9000, 65535, 65536, LONGEST};
    size_t length = below(model, 40) ? below(model, 4) * 9 : edges[below(model, COUNT_OF(edges))];
    return (Slice){noise + below(model, 3), length};
}

static void model_insert(Model *model, size_t index, Slice element) {
    Slice *at = model->elements + index;
    memmove(at + 1, at, (model->count++ - index) * sizeof *at);
    *at = element;
}

static void model_erase(Model *model, size_t first, size_t count) {
    Slice *at = model->elements + first;
    model->count -= count;
    memmove(at, at + count, (model->count - first) * sizeof *at);
}

static void push(Model *model, ListEnd end) {
    Slice pushed[MOST_PUSHED];
    size_t count = 1 + below(model, MOST_PUSHED);
    for (size_t i = 0; i < count; i++) {
        pushed[i] = any_element(model);
        model_insert(model, end == LIST_HEAD ? 0 : model->count, pushed[i]);
    }
    list_push(&model->list, end, pushed, count);
}

static void erase_equal(Model *model, ListEnd from) {
    Slice unwanted = any_element(model);
    size_t most = below(model, 20) ? below(model, 4) : SIZE_MAX, removed = 0;
    for (size_t kept = 0; kept < model->count && removed < most;) {
        size_t index = from == LIST_HEAD ? kept : model->count - 1 - kept;
        if (slice_equal(model->elements[index], unwanted)) {
            model_erase(model, index, 1);
            removed++;
        } else {
            kept++;
        }
    }
    assert_int_equal(list_erase_equal(&model->list, unwanted, most, from), removed);
}

static void erase(Model *model) {
    size_t most = below(model, 50) ? MIN(model->count, 4) : model->count;
    size_t count = below(model, most + 1), rest = model->count - count;
    size_t first = below(model, 2) ? below(model, rest + 1) : below(model, 2) * rest;
    model_erase(model, first, count);
    list_erase(&model->list, first, count);
}

static void change(Model *model) {
    enum { PUSH, INSERT, REPLACE, ERASE_EQUAL, ERASE, ACTIONS };
    ListEnd end = (ListEnd)below(model, 2);
    size_t index = below(model, model->count + 1);
    Slice element = any_element(model);
    switch (model->count < MOST_ELEMENTS ? below(model, ACTIONS) : ERASE) {
    case PUSH: push(model, end); break;
    case INSERT:
        model_insert(model, index, element);
        list_insert(&model->list, index, element);
        break;
    case REPLACE:
        if (index == model->count) break;
        model->elements[index] = element;
        list_replace(&model->list, index, element);
        break;
    case ERASE_EQUAL: erase_equal(model, end); break;
    default: erase(model);
    }
}

static void check(Model *model, const Object *list) {
    assert_int_equal(list_length(list), model->count);
    if (!model->count) return;
    ListEnd from = (ListEnd)below(model, 2);
    size_t skipped = below(model, 2) * below(model, model->count);
    ListWalk walk = list_walk(list, skipped, from);
    for (size_t i = skipped; i < model->count; i++) {
        size_t index = from == LIST_HEAD ? i : model->count - 1 - i;
        assert_true(slice_equal(list_step(&walk), model->elements[index]));
    }
}

static void follow_model(int64_t block_size) {
    size_t used = mem_used();
    data_settings.list_block_size = block_size;
    Model model = {.list.object = list_new(S("key")), .random = (uint64_t)block_size};
    for (size_t i = 0; i < sizeof noise; i++) noise[i] = (char)below(&model, 256);
    for (size_t step = 0; step < STEPS; step++) {
        change(&model);
        check(&model, model.list.object);
        if (step % 100) continue;
        Object *copy = object_copy(model.list.object, S("copy"));
        check(&model, copy);
        object_free(copy);
    }
    object_free(model.list.object);
    assert_int_equal(mem_used(), used);
}

static void lists_follow_a_model(void **state) {
    static const int64_t block_sizes[] = {0, 2, 5, 128, -1, -2, INT32_MIN};
    int64_t former = data_settings.list_block_size;
    for (size_t i = 0; i < COUNT_OF(block_sizes); i++) follow_model(block_sizes[i]);
    data_settings.list_block_size = former;
}

static void inserts_at_one_place_keep_blocks_half_full(void **state) {
    enum { INSERTS = 5000, PER_BLOCK = 16 };
    Chain chain = {0};
    for (size_t i = 0; i < INSERTS; i++) {
        chain_insert(&chain, MIN(i, PER_BLOCK - 1), S("element"), (ChainLimits){PER_BLOCK, 8192});
    }
    assert_in_range(chain.blocks, 1, 2 * INSERTS / PER_BLOCK + 1);
    chain_clear(&chain);
    assert_int_equal(chain.allocated, 0);
}

UNIT_TESTS(cmocka_unit_test(lists_follow_a_model),
           cmocka_unit_test(inserts_at_one_place_keep_blocks_half_full));
