/* Sorted sets. A small one is packed into its object's payload; a large one has a table to find
 * members by and a ranking to keep them in order. Ranks count from zero, and no score is NaN.
 *
 * A member that these functions return is valid until the set changes, and must not be passed to
 * one that changes the same set. */
#pragma once

#include "ds/ranking.h"
#include "types/object.h"
#include "types/zset_entry.h"

typedef enum ZsetLayout { ZSET_PACKED, ZSET_RANKED } ZsetLayout;

/* An empty one. */
Object *zset_new(Slice key);

/* One of these entries, whose members all differ. It is quickest if they are in order. */
Object *zset_of_entries(Slice key, const ZsetEntry *entries, size_t count);

/* Choose the layout for a set that is about to be given so many members, or these. */
void zset_expect(ObjectRef *ref, size_t count);
void zset_expect_entries(ObjectRef *ref, const ZsetEntry *entries, size_t count);

/* `object` may be NULL in these four, for an empty set. */
size_t zset_length(const Object *object);
bool zset_score(const Object *object, Slice member, double *score);
bool zset_rank(const Object *object, Slice member, size_t *rank, double *score);
size_t zset_count_before(const Object *object, const Cut *cut);

/* ZADD's options. */
enum ZsetRules {
    ZSET_ONLY_NEW = 1 << 0,
    ZSET_ONLY_EXISTING = 1 << 1,
    ZSET_ONLY_GREATER = 1 << 2,
    ZSET_ONLY_LESS = 1 << 3,
    ZSET_INCREMENT = 1 << 4,
};

typedef enum ZsetOutcome {
    ZSET_ADDED,
    ZSET_UPDATED,
    ZSET_UNCHANGED,
    ZSET_REFUSED,      /* by a rule */
    ZSET_NOT_A_NUMBER, /* the increment would make it NaN */
} ZsetOutcome;

/* With ZSET_INCREMENT, `*score` becomes the sum. */
ZsetOutcome zset_put(ObjectRef *ref, Slice member, double *score, unsigned rules);

/* Returns false, and changes nothing, if the member is there already. */
static inline bool zset_add(ObjectRef *ref, Slice member, double score) {
    return zset_put(ref, member, &score, ZSET_ONLY_NEW) == ZSET_ADDED;
}

bool zset_remove(ObjectRef *ref, Slice member);
void zset_remove_span(ObjectRef *ref, size_t first, size_t count);

ZsetEntry zset_at(const Object *object, size_t rank);

/* Walks a set that does not change meanwhile. */
typedef struct ZsetWalk {
    const Object *object;
    size_t rank, remaining;
    bool descending;
    RankingRun run;
} ZsetWalk;

/* Over `count` ranks from `first` on, starting at either end of them. */
static inline ZsetWalk zset_walk_span(const Object *object, size_t first, size_t count,
                                      bool descending) {
    return (ZsetWalk){object, descending ? first + count - 1 : first, count, descending};
}

static inline ZsetWalk zset_walk(const Object *object) {
    return zset_walk_span(object, 0, zset_length(object), false);
}

bool zset_next(ZsetWalk *walk, ZsetEntry *entry);

/* The table of a large set, whose items are Scored; NULL for a packed one. */
const Table *zset_table(const Object *object);
