#include "ds/ranking.h"

#include "base/integer.h"
#include "base/memory.h"
#include "unit/unit.h"

enum { MOST = 12000, DISTINCT_SCORES = 300 }; /* enough for three levels, and for many ties */

/* The ranking, and the same items in a sorted array. */
typedef struct Model {
    Ranking ranking;
    Scored *items[MOST];
    size_t count;
} Model;

static Scored *item_new(double score, int64_t number) {
    Slice name = INTEGER_TEXT(number);
    Scored *item = mem_alloc_packed(sizeof(Scored) + pack_size(name.length));
    item->score = score;
    pack_write(item->name, name);
    return item;
}

static size_t model_count_before(const Model *model, const Cut *cut) {
    size_t low = 0, high = model->count;
    while (low < high) {
        const Scored *middle = model->items[(low + high) / 2];
        if (cut_follows(cut, middle->score, middle->name)) {
            low = (low + high) / 2 + 1;
        } else {
            high = (low + high) / 2;
        }
    }
    return low;
}

static void insert(Model *model, Scored *item) {
    size_t rank = model_count_before(model, &(Cut){CUT_BY_BOTH, 0, item->score, scored_name(item)});
    memmove(&model->items[rank + 1], &model->items[rank], (model->count++ - rank) * sizeof(void *));
    model->items[rank] = item;
    ranking_insert(&model->ranking, item);
    assert_int_equal(ranking_rank(&model->ranking, item), rank);
}

static void free_expected(Scored *item, void *context) {
    Scored ***expected = context;
    assert_ptr_equal(item, *(*expected)++);
    mem_free(item);
}

static void remove_span(Model *model, size_t first, size_t count) {
    Scored **expected = &model->items[first];
    if (count == 1) {
        ranking_remove(&model->ranking, *expected);
        mem_free(*expected++);
    } else {
        ranking_remove_span(&model->ranking, first, count, free_expected, &expected);
    }
    assert_ptr_equal(expected, &model->items[first + count]);
    model->count -= count;
    memmove(&model->items[first], expected, (model->count - first) * sizeof(void *));
}

static void compare(const Model *model) {
    for (size_t rank = 0; rank < model->count;) {
        RankingRun run = ranking_run_at(&model->ranking, rank);
        assert_int_equal(run.first_rank, rank);
        assert_memory_equal(run.items, &model->items[rank], run.count * sizeof(void *));
        rank += run.count;
    }
    for (int score = -1; score <= DISTINCT_SCORES; score++) {
        Cut cut = {CUT_BY_SCORE, score % 2, score};
        assert_int_equal(ranking_count_before(&model->ranking, &cut),
                         model_count_before(model, &cut));
    }
}

static void ranking_agrees_with_a_sorted_array(void **state) {
    Model *model = NEW(Model);
    uint64_t seed = 1;
    int64_t names = 0;
    for (int round = 0; round < 4; round++) {
        while (model->count < MOST) {
            insert(model, item_new((double)unit_random(&seed, DISTINCT_SCORES), names++));
            if (names % 3 == 0) remove_span(model, unit_random(&seed, model->count), 1);
            if (names % 1000 == 0) compare(model);
        }
        assert_int_equal(model->ranking.height, 2);
        for (int step = 0; model->count > 0; step++) {
            size_t count = 1 + unit_random(&seed, MIN(model->count, round % 2 ? 200 : 2));
            size_t room = model->count - count;
            remove_span(model, round == 2 ? step % 2 * room : unit_random(&seed, room + 1), count);
            if (count > 100 || step % 200 == 0) compare(model);
        }
        assert_null(model->ranking.root);
    }
    mem_free(model);
}

static void ranking_stays_dense_in_any_order(void **state) {
    Model *model = NEW(Model);
    for (int order = 0; order < 4; order++) {
        uint64_t seed = 1;
        for (int i = 0; i < MOST; i++) {
            double scores[] = {i, -i, i % 7 * MOST + i, (double)unit_random(&seed, MOST)};
            insert(model, item_new(scores[order], i));
        }
        assert_in_range(model->ranking.bytes, 8 * MOST, 11 * MOST);
        remove_span(model, 0, MOST);
    }
    mem_free(model);
}

UNIT_TESTS(cmocka_unit_test(ranking_agrees_with_a_sorted_array),
           cmocka_unit_test(ranking_stays_dense_in_any_order));
