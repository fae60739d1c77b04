#include "ds/sample.h"

#include <stdlib.h>

#include "base/check.h"
#include "base/memory.h"
#include "base/random.h"

/* From one element in so many on, passing over them all is cheaper than drawing and sorting. */
enum { DENSE_SHARE = 8 };

static bool is_dense(size_t population, size_t count) {
    return count >= population / DENSE_SHARE;
}

/* Taking each element in turn with this chance makes every subset equally likely. */
static bool takes_next(size_t wanted, size_t remaining) {
    return random_below(remaining) < wanted;
}

static int compare_words(const void *a, const void *b) {
    uint64_t left = load64(a), right = load64(b);
    return (left > right) - (left < right);
}

/* Sorts an array of ranks or addresses, drops the repeats, and returns how many are left. */
static size_t keep_distinct(void *array, size_t count) {
    enum { WORD = sizeof(uint64_t) };
    char *words = array;
    qsort(words, count, WORD, compare_words);
    size_t kept = 1;
    for (size_t i = 1; i < count; i++) {
        if (load64(words + i * WORD) == load64(words + (kept - 1) * WORD)) continue;
        memmove(words + kept++ * WORD, words + i * WORD, WORD);
    }
    return kept;
}

size_t *sample_ranks(size_t population, size_t count) {
    CHECK(count <= population);
    size_t *ranks = mem_alloc(MAX(count, 1) * sizeof *ranks);
    size_t chosen = 0;
    if (is_dense(population, count)) {
        for (size_t rank = 0; chosen < count; rank++) {
            if (takes_next(count - chosen, population - rank)) ranks[chosen++] = rank;
        }
    }
    for (; chosen < count; chosen = keep_distinct(ranks, count)) {
        for (size_t i = chosen; i < count; i++) ranks[i] = random_below(population);
    }
    return ranks;
}

static void sample_sparsely(const Table *table, size_t count, TableVisit visit, void *context) {
    void **items = mem_alloc(count * sizeof *items);
    for (size_t chosen = 0; chosen < count; chosen = keep_distinct(items, count)) {
        for (size_t i = chosen; i < count; i++) {
            items[i] = table_random(table);
            PREFETCH(items[i]);
        }
    }
    /* In random order, since that of their addresses would put the oldest first. */
    while (count) {
        size_t next = random_below(count);
        visit(items[next], context);
        items[next] = items[--count];
    }
    mem_free(items);
}

void sample_table(const Table *table, size_t count, TableVisit visit, void *context) {
    CHECK(count <= table->count);
    if (count && !is_dense(table->count, count)) {
        sample_sparsely(table, count, visit, context);
        return;
    }
    TableWalk walk = {.table = table};
    for (size_t remaining = table->count; count; remaining--) {
        void *item = table_next(&walk);
        if (!takes_next(count, remaining)) continue;
        visit(item, context);
        count--;
    }
}
