#include "types/zset.h"

#include <math.h>

#include "base/check.h"
#include "base/hashing.h"
#include "base/memory.h"
#include "config/data.h"
#include "types/zset_packed.h"

/* The body of a large set. Both parts point to the same items. */
typedef struct RankedZset {
    Table table;
    Ranking ranking;
} RankedZset;

static bool is_packed(const Object *object) {
    return object->layout == ZSET_PACKED;
}

static RankedZset *ranked_of(const Object *object) {
    return object_body(object);
}

static Slice item_key(const void *item) {
    return scored_name(item);
}

static Scored *ranked_find(const RankedZset *set, uint64_t hash, Slice member) {
    return table_find(&set->table, hash, member, item_key);
}

static void ranked_add(RankedZset *set, uint64_t hash, Slice member, double score) {
    Scored *item = mem_alloc_packed(sizeof(Scored) + pack_size(member.length));
    item->score = score;
    pack_write(item->name, member);
    ranking_insert(&set->ranking, item);
    table_insert(&set->table, hash, item, item_key);
}

static RankedZset *ranked_copy(const Object *object, size_t expected) {
    RankedZset *set = NEW(RankedZset);
    table_reserve(&set->table, expected);
    ZsetEntry entry;
    for (ZsetWalk walk = zset_walk(object); zset_next(&walk, &entry);) {
        ranked_add(set, hash_bytes(entry.member), entry.member, entry.score);
    }
    return set;
}

static NOINLINE void unpack(ObjectRef *ref, size_t expected) {
    object_set_body(ref, ZSET_RANKED, ranked_copy(ref->object, expected));
}

Object *zset_new(Slice key) {
    Object *object = object_new(key, TYPE_ZSET, ZSET_PACKED, sizeof(PackedZset), NO_DEADLINE);
    *zpack_of(object) = (PackedZset){.score_size = sizeof(int16_t)};
    return object;
}

void zset_expect(ObjectRef *ref, size_t count) {
    if (count > (size_t)data_settings.zset_packed_entries && is_packed(ref->object)) {
        unpack(ref, count);
    }
}

static bool is_too_long_to_pack(Slice member) {
    return member.length > (size_t)data_settings.zset_packed_bytes;
}

void zset_expect_entries(ObjectRef *ref, const ZsetEntry *entries, size_t count) {
    zset_expect(ref, count);
    for (size_t i = 0; i < count && is_packed(ref->object); i++) {
        if (is_too_long_to_pack(entries[i].member)) unpack(ref, count);
    }
}

static void add_absent(ObjectRef *ref, Slice member, double score) {
    if (is_packed(ref->object)) {
        size_t count = zpack_of(ref->object)->count;
        if (count < (size_t)data_settings.zset_packed_entries && !is_too_long_to_pack(member) &&
            zpack_has_room(ref->object, member)) {
            zpack_insert(ref, member, score);
            return;
        }
        unpack(ref, count + 1);
    }
    ranked_add(ranked_of(ref->object), hash_bytes(member), member, score);
}

Object *zset_of_entries(Slice key, const ZsetEntry *entries, size_t count) {
    ObjectRef ref = {.object = zset_new(key)};
    zset_expect_entries(&ref, entries, count);
    if (is_packed(ref.object) && zpack_fill(&ref, entries, count)) return ref.object;
    for (size_t i = 0; i < count; i++) add_absent(&ref, entries[i].member, entries[i].score);
    return ref.object;
}

size_t zset_length(const Object *object) {
    if (!object) return 0;
    return is_packed(object) ? zpack_of(object)->count : ranked_of(object)->table.count;
}

/* Ranking a member of a large set is a second search, made only if `rank` is not NULL. */
static ALWAYS_INLINE bool look_up(const Object *object, Slice member, size_t *rank, double *score) {
    if (!object) return false;
    if (is_packed(object)) {
        const PackedZset *pack = zpack_of(object);
        size_t found = zpack_find(pack, member);
        if (found == pack->count) return false;
        if (rank) *rank = found;
        *score = zpack_score(pack, found);
        return true;
    }
    const Scored *item = ranked_find(ranked_of(object), hash_bytes(member), member);
    if (!item) return false;
    if (rank) *rank = ranking_rank(&ranked_of(object)->ranking, item);
    *score = item->score;
    return true;
}

bool zset_score(const Object *object, Slice member, double *score) {
    return look_up(object, member, NULL, score);
}

bool zset_rank(const Object *object, Slice member, size_t *rank, double *score) {
    return look_up(object, member, rank, score);
}

size_t zset_count_before(const Object *object, const Cut *cut) {
    if (!object) return 0;
    if (is_packed(object)) return zpack_count_before(zpack_of(object), cut);
    return ranking_count_before(&ranked_of(object)->ranking, cut);
}

/* What becomes of a member that has the score `current`. */
static ALWAYS_INLINE ZsetOutcome judge(double current, double *score, unsigned rules) {
    if (rules & ZSET_ONLY_NEW) return ZSET_REFUSED;
    if (rules & ZSET_INCREMENT) {
        *score += current;
        if (isnan(*score)) return ZSET_NOT_A_NUMBER;
    }
    if ((rules & ZSET_ONLY_GREATER) && *score <= current) return ZSET_REFUSED;
    if ((rules & ZSET_ONLY_LESS) && *score >= current) return ZSET_REFUSED;
    return *score == current ? ZSET_UNCHANGED : ZSET_UPDATED;
}

static NOINLINE ZsetOutcome ranked_put(RankedZset *set, Slice member, double *score,
                                       unsigned rules) {
    uint64_t hash = hash_bytes(member);
    Scored *item = ranked_find(set, hash, member);
    if (!item) {
        if (rules & ZSET_ONLY_EXISTING) return ZSET_REFUSED;
        ranked_add(set, hash, member, *score);
        return ZSET_ADDED;
    }
    ZsetOutcome outcome = judge(item->score, score, rules);
    if (outcome == ZSET_UPDATED) {
        ranking_remove(&set->ranking, item);
        item->score = *score;
        ranking_insert(&set->ranking, item);
    }
    return outcome;
}

ZsetOutcome zset_put(ObjectRef *ref, Slice member, double *score, unsigned rules) {
    if (!is_packed(ref->object)) return ranked_put(ranked_of(ref->object), member, score, rules);
    const PackedZset *pack = zpack_of(ref->object);
    size_t rank = zpack_find(pack, member);
    if (rank == pack->count) {
        if (rules & ZSET_ONLY_EXISTING) return ZSET_REFUSED;
        add_absent(ref, member, *score);
        return ZSET_ADDED;
    }
    ZsetOutcome outcome = judge(zpack_score(pack, rank), score, rules);
    if (outcome == ZSET_UPDATED) zpack_rescore(ref, rank, *score);
    return outcome;
}

bool zset_remove(ObjectRef *ref, Slice member) {
    if (is_packed(ref->object)) {
        size_t rank = zpack_find(zpack_of(ref->object), member);
        if (rank == zpack_of(ref->object)->count) return false;
        zpack_remove(ref, rank, 1);
        return true;
    }
    RankedZset *set = ranked_of(ref->object);
    uint64_t hash = hash_bytes(member);
    Scored *item = ranked_find(set, hash, member);
    if (!item) return false;
    ranking_remove(&set->ranking, item);
    table_remove(&set->table, hash, item, item_key);
    mem_free(item);
    return true;
}

static void discard_item(Scored *item, void *table) {
    table_remove(table, hash_bytes(scored_name(item)), item, item_key);
    mem_free(item);
}

void zset_remove_span(ObjectRef *ref, size_t first, size_t count) {
    if (is_packed(ref->object)) {
        zpack_remove(ref, first, count);
    } else {
        RankedZset *set = ranked_of(ref->object);
        ranking_remove_span(&set->ranking, first, count, discard_item, &set->table);
    }
}

/* Moves on to the leaf of this rank, and starts loading the items that the walk will visit there.
 */
static NOINLINE void enter_run(ZsetWalk *walk) {
    walk->run = ranking_run_at(&ranked_of(walk->object)->ranking, walk->rank);
    size_t index = walk->rank - walk->run.first_rank;
    for (size_t i = 0; i < walk->remaining && index < walk->run.count; i++) {
        PREFETCH(walk->run.items[index]);
        index = walk->descending ? index - 1 : index + 1;
    }
}

bool zset_next(ZsetWalk *walk, ZsetEntry *entry) {
    if (walk->remaining == 0) return false;
    if (is_packed(walk->object)) {
        const PackedZset *pack = zpack_of(walk->object);
        *entry = (ZsetEntry){zpack_member(pack, walk->rank), zpack_score(pack, walk->rank)};
    } else {
        const RankingRun *run = &walk->run;
        if (walk->rank - run->first_rank >= run->count) enter_run(walk);
        ASSERT(run->items);
        const Scored *item = run->items[walk->rank - run->first_rank];
        *entry = (ZsetEntry){scored_name(item), item->score};
    }
    walk->rank = walk->descending ? walk->rank - 1 : walk->rank + 1;
    walk->remaining--;
    return true;
}

ZsetEntry zset_at(const Object *object, size_t rank) {
    ZsetWalk walk = zset_walk_span(object, rank, 1, false);
    ZsetEntry entry;
    zset_next(&walk, &entry);
    return entry;
}

const Table *zset_table(const Object *object) {
    return is_packed(object) ? NULL : &ranked_of(object)->table;
}

static const char *encoding(const Object *object) {
    return is_packed(object) ? "listpack" : "skiplist";
}

static void free_body(Object *object) {
    RankedZset *set = ranked_of(object);
    ranking_free(&set->ranking);
    table_free(&set->table, mem_free);
    mem_free(set);
}

static void *copy_body(const Object *object) {
    return ranked_copy(object, zset_length(object));
}

static size_t body_bytes(const Object *object, size_t samples) {
    const RankedZset *set = ranked_of(object);
    size_t count = set->table.count, item_bytes = 0;
    if (samples == 0 || samples > count) samples = count;
    TableWalk walk = {.table = &set->table};
    for (size_t i = 0; i < samples; i++) item_bytes += mem_size(table_next(&walk));
    if (samples < count) item_bytes = (size_t)((double)item_bytes / samples * count);
    return mem_size(set) + table_bytes(&set->table) + set->ranking.bytes + item_bytes;
}

const TypeMethods zset_methods = {
    .layouts_with_body = 1U << ZSET_RANKED,
    .encoding = encoding,
    .free_body = free_body,
    .copy_body = copy_body,
    .body_bytes = body_bytes,
    .body_blocks = zset_length,
};
