#include "stats/tally.h"

#include "base/memory.h"

#define NAMELESS ((uint64_t)1 << 63) /* in an id */

static void take_name(Tally *tally, uint64_t id, size_t way, int db, Slice name) {
    TallySet *set = &tally->sets[id % TALLY_SETS];
    TalliedKey *key = &tally->keys[id % TALLY_SETS][way];
    lock_acquire(&tally->lock);
    key->inherited = set->weights[way];
    key->db = db;
    set->ids[way] = id;
    excerpt_take(&key->name, name);
    lock_release(&tally->lock);
}

static size_t lightest_way(const TallySet *set) {
    size_t lightest = 0;
    for (size_t way = 1; way < TALLY_WAYS; way++) {
        if (set->weights[way] < set->weights[lightest]) lightest = way;
    }
    return lightest;
}

/* The lock guards the names, so adding to a key that has one needs none. Under an even load nearly
 * every key is a light newcomer that soon goes again, and its name is left until it comes back. */
void tally_add(Tally *tally, int db, Slice name, uint64_t hash, uint64_t weight) {
    uint64_t id = (hash + (uint64_t)db) & ~NAMELESS;
    TallySet *set = &tally->sets[id % TALLY_SETS];
    size_t way = 0;
    while (way < TALLY_WAYS && (set->ids[way] & ~NAMELESS) != id) way++;
    bool is_new = way == TALLY_WAYS;
    if (is_new) way = lightest_way(set);
    if (is_new && weight < set->weights[way] / TALLY_WAYS) {
        POKE(set->ids[way], id | NAMELESS);
    } else if (set->ids[way] != id) {
        take_name(tally, id, way, db, name);
    }
    __atomic_store_n(&set->weights[way], set->weights[way] + weight, __ATOMIC_RELEASE);
}

void tally_clear(Tally *tally) {
    lock_acquire(&tally->lock);
    memset(tally->sets, 0, sizeof tally->sets);
    lock_release(&tally->lock);
}

/* Ranking. A key has the same set in every tally, so they are merged a set at a time, and no owner
 * waits for longer than that takes. */

typedef struct Sum {
    uint64_t id, weight;
    const TalliedKey *key;
} Sum;

static size_t sum_up_set(const Tally *tally, size_t index, Sum *sums, size_t count) {
    const TallySet *set = &tally->sets[index];
    for (size_t way = 0; way < TALLY_WAYS; way++) {
        uint64_t weight = __atomic_load_n(&set->weights[way], __ATOMIC_ACQUIRE);
        uint64_t id = PEEK(set->ids[way]);
        if (!weight || (id & NAMELESS)) continue;
        const TalliedKey *key = &tally->keys[index][way];
        size_t at = 0;
        while (at < count && sums[at].id != id) at++;
        if (at == count) sums[count++] = (Sum){id, 0, key};
        sums[at].weight += weight - key->inherited;
    }
    return count;
}

static size_t place(RankedKey *top, size_t ranked, size_t most, const Sum *sum) {
    size_t at = ranked;
    while (at && top[at - 1].weight < sum->weight) at--;
    if (at == most) return ranked;
    ranked = MIN(ranked + 1, most);
    memmove(top + at + 1, top + at, (ranked - at - 1) * sizeof *top);
    top[at] = (RankedKey){sum->weight, sum->key->db, sum->key->name};
    return ranked;
}

size_t tally_rank(Tally *const *tallies, size_t count, RankedKey *top, size_t most) {
    if (!count) return 0;
    Sum *sums = mem_alloc(count * TALLY_WAYS * sizeof *sums);
    size_t ranked = 0;
    for (size_t index = 0; index < TALLY_SETS; index++) {
        size_t summed = 0;
        for (size_t i = 0; i < count; i++) {
            lock_acquire(&tallies[i]->lock);
            summed = sum_up_set(tallies[i], index, sums, summed);
        }
        for (size_t i = 0; i < summed; i++) ranked = place(top, ranked, most, &sums[i]);
        for (size_t i = 0; i < count; i++) lock_release(&tallies[i]->lock);
    }
    mem_free(sums);
    return ranked;
}
