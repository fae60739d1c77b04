/* Named scores in order, by score and then by name: a B+tree that counts what lies under each
 * branch, so that ranks take logarithmic time too.
 *
 * A leaf holds only pointers, and a full node spills into a neighbour before it splits, which keeps
 * the cost near ten bytes an item in whatever order they come. A zeroed ranking is empty and owns
 * nothing. The items are the caller's. */
#pragma once

#include "ds/pack.h"

typedef struct __attribute__((packed)) Scored {
    double score; /* never NaN, and fixed while the item is in a ranking */
    char name[];  /* an element as in pack.h */
} Scored;

static inline Slice scored_name(const Scored *item) {
    return pack_peek(item->name);
}

/* Cutting by name alone is meaningful only where all scores are equal. */
typedef enum CutBy { CUT_BY_SCORE, CUT_BY_NAME, CUT_BY_BOTH } CutBy;

/* A place in the order: just before whatever equals it, or just after. */
typedef struct Cut {
    CutBy by;
    bool after;
    double score;
    Slice name;
} Cut;

/* Is this item before the cut? Its packed name is read only if the scores don't decide. */
static ALWAYS_INLINE bool cut_follows(const Cut *cut, double score, const char *packed_name) {
    if (cut->by != CUT_BY_NAME && score != cut->score) return score < cut->score;
    if (cut->by == CUT_BY_SCORE) return cut->after;
    int order = slice_compare(pack_peek(packed_name), cut->name);
    return order ? order < 0 : cut->after;
}

typedef struct Ranking {
    struct RankingNode *root;
    unsigned height; /* levels above the leaves */
    size_t bytes;    /* of the nodes */
} Ranking;

/* No item of the same name may be present. */
void ranking_insert(Ranking *ranking, Scored *item);

/* In these two the item must be present. Ranks count from zero. */
void ranking_remove(Ranking *ranking, const Scored *item);
size_t ranking_rank(const Ranking *ranking, const Scored *item);

size_t ranking_count_before(const Ranking *ranking, const Cut *cut);

/* Removes `count` items from rank `first` on. It then passes each to `removed`, which may free it.
 */
void ranking_remove_span(Ranking *ranking, size_t first, size_t count,
                         void (*removed)(Scored *item, void *context), void *context);

/* The items of one leaf, valid until the ranking changes. */
typedef struct RankingRun {
    Scored *const *items;
    size_t first_rank, count;
} RankingRun;

/* The run that includes this rank, which must exist. */
RankingRun ranking_run_at(const Ranking *ranking, size_t rank);

void ranking_free(Ranking *ranking);
