#include "keyspace/compaction.h"

#include "base/slab.h"
#include "config/memory.h"
#include "keyspace/key.h"
#include "types/string.h"

enum {
    TOLERATED_SHARE = 16,
    LEAST_TOLERATED = 4 * 1024 * 1024,
    BUCKETS_PER_LOCK = 32,
    SLICE_NS = 1000 * NS_PER_US,
    LARGEST_REBUILT_BYTES = 256 * 1024,
    SIZE_SAMPLES = 5,
};

/* The first walk moves keys and strings. If many pages are still held after it, then by the parts
 * of collections, and a second walk replaces those collections with copies. */
typedef enum Walk { WALK_NONE, WALK_OBJECTS, WALK_BODIES } Walk;

static struct {
    Lock lock;
    Walk walk;
    uint64_t rounds;
    unsigned partition;
    int db;
    uint32_t cursor;
    SliceList found;
    size_t active_at_start;
    size_t active_allowed; /* by the progress so far */
    size_t stubborn;       /* waste that was too scattered to make up whole pages */
} compactor;

static size_t tolerated_waste(void) {
    size_t whole = memory_settings.always_compact ? mem_used() : (size_t)memory_settings.limit;
    return MAX(whole / TOLERATED_SHARE, LEAST_TOLERATED);
}

static size_t waste(void) {
    AllocatorUse use = mem_allocator_use();
    return use.active - MIN(use.allocated, use.active);
}

/* While a forked child shares the pages, a move would copy two of them. */
static bool is_allowed(void) {
    return (memory_settings.limit || memory_settings.always_compact) &&
           !(usage_mode & USAGE_FROZEN) && !(expiry_holds & HOLD_LOADING);
}

/* Pages that a round could not empty stay condemned, and are no reason for another. */
static bool is_worth_a_round(void) {
    return waste() > PEEK(compactor.stubborn) + slab_condemned_bytes() + tolerated_waste();
}

/* Moving. */

static bool has_stranded_blob(const Object *object) {
    Blob *blob = object->type == TYPE_STRING ? string_blob(object) : NULL;
    return blob && slab_is_condemned(blob) && !blob_is_shared(blob);
}

static bool is_worth_rebuilding(const Object *object) {
    if (compactor.walk != WALK_BODIES || object->type == TYPE_STRING) return false;
    size_t bytes = object_bytes(object, SIZE_SAMPLES);
    return bytes > mem_size(object) && bytes <= LARGEST_REBUILT_BYTES;
}

static void examine(void *object, void *unused) {
    if (slab_is_condemned(object) || has_stranded_blob(object) || is_worth_rebuilding(object)) {
        slice_list_append(&compactor.found, object_key(object));
    } else {
        counter_add(COUNT_DEFRAG_KEY_MISSES, 1);
    }
}

static Object *rebuild(Object *object) {
    Object *copy = object_copy(object, object_key(object));
    copy->usage = object->usage;
    copy->has_timers = object->has_timers;
    object_free(object);
    return copy;
}

/* To clients nothing changes, so this does not pass the change gate. */
static void relocate(Table *table, Slice name) {
    uint64_t hash = hash_bytes(name);
    Object *object = table_find(table, hash, name, object_table_key);
    if (has_stranded_blob(object)) {
        object_set_body(&(ObjectRef){object, table, hash}, STRING_BLOB,
                        mem_move(string_blob(object)));
        counter_add(COUNT_DEFRAG_HITS, 1);
    }
    bool rebuilds = is_worth_rebuilding(object);
    if (rebuilds || slab_is_condemned(object)) {
        table_replace(table, hash, object, rebuilds ? rebuild(object) : mem_move(object));
        counter_add(COUNT_DEFRAG_HITS, 1);
    }
    counter_add(COUNT_DEFRAG_KEY_HITS, 1);
}

static void compact_some(Table *table) {
    unsigned steps = compactor.walk == WALK_BODIES ? 1 : BUCKETS_PER_LOCK;
    compactor.found.count = 0;
    do {
        compactor.cursor = table_scan(table, compactor.cursor, examine, NULL);
    } while (compactor.cursor && --steps);
    for (size_t i = 0; i < compactor.found.count; i++) {
        relocate(table, compactor.found.items[i]);
    }
}

/* Rounds. */

/* A thread's cache may hold blocks of pages that have been condemned since it took them. */
static void drop_stale_cache(void) {
    static _Thread_local uint64_t rounds_seen;
    uint64_t rounds = PEEK(compactor.rounds);
    if (LIKELY(rounds == rounds_seen)) return;
    rounds_seen = rounds;
    mem_publish();
}

/* Pages in use may grow by the tolerated waste in the course of a walk. So that one walk's growth
 * does not add to the last one's, it counts from no higher than a little above the limit. */
static void start_walk(Walk walk) {
    size_t limit = (size_t)memory_settings.limit;
    size_t ceiling =
        limit ? MAX(limit, mem_used()) + compactor.stubborn + tolerated_waste() : SIZE_MAX;
    size_t active = mem_allocator_use().active;
    POKE(compactor.walk, walk);
    compactor.partition = compactor.cursor = 0;
    compactor.db = 0;
    compactor.active_at_start = MIN(active, ceiling);
    POKE(compactor.active_allowed, compactor.active_at_start);
}

static void start_round(void) {
    size_t wasted = waste();
    slab_reprieve_pages();
    slab_condemn_sparse_pages();
    BUMP(compactor.rounds, 1);
    POKE(compactor.stubborn, wasted - MIN(slab_condemned_bytes(), wasted));
    gauge_set(GAUGE_DEFRAG_SINCE_MS, clock_monotonic_ms());
    start_walk(WALK_OBJECTS);
}

static void end_round(void) {
    int64_t since = gauge_value(GAUGE_DEFRAG_SINCE_MS);
    counter_add(COUNT_DEFRAG_MS, (uint64_t)(clock_monotonic_ms() - since));
    gauge_set(GAUGE_DEFRAG_SINCE_MS, 0);
    POKE(compactor.walk, WALK_NONE);
}

static void end_walk(void) {
    if (compactor.walk == WALK_OBJECTS && slab_condemned_bytes() > tolerated_waste() / 2) {
        start_walk(WALK_BODIES);
    } else {
        end_round();
    }
}

static void step(Scope *scope) {
    Database *database = databases[compactor.db];
    if (PEEK(database->used)) {
        scope_lock(scope, compactor.partition);
        compact_some(&database->shards[compactor.partition].table);
        scope_unlock(scope, compactor.partition);
    } else {
        compactor.cursor = 0;
    }
    if (compactor.cursor || ++compactor.db < database_count()) return;
    compactor.db = 0;
    size_t earned = tolerated_waste() / PARTITIONS * ++compactor.partition;
    POKE(compactor.active_allowed, compactor.active_at_start + earned);
    if (compactor.partition == PARTITIONS || !slab_condemned_bytes()) end_walk();
}

static bool is_behind(void) {
    if (PEEK(compactor.walk) == WALK_NONE) return is_worth_a_round();
    return mem_allocator_use().active > PEEK(compactor.active_allowed);
}

static void work(Scope *scope, bool only_while_behind) {
    int64_t until = clock_monotonic_ns() + SLICE_NS;
    if (compactor.walk == WALK_NONE && is_worth_a_round()) start_round();
    drop_stale_cache();
    while (compactor.walk != WALK_NONE && (!only_while_behind || is_behind())) {
        step(scope);
        if (clock_monotonic_ns() > until) return;
    }
}

void compaction_keep_pace(Scope *scope) {
    drop_stale_cache();
    if (LIKELY(!is_behind()) || !is_allowed()) return;
    lock_acquire(&compactor.lock);
    work(scope, true);
    lock_release(&compactor.lock);
}

bool compaction_proceed(Scope *scope) {
    lock_acquire(&compactor.lock);
    size_t wasted = waste();
    if (compactor.walk == WALK_NONE) POKE(compactor.stubborn, MIN(compactor.stubborn, wasted));
    if (is_allowed()) {
        work(scope, false);
    } else {
        if (compactor.walk != WALK_NONE) end_round();
        if (slab_condemned_bytes()) slab_reprieve_pages();
    }
    bool unfinished = compactor.walk != WALK_NONE;
    lock_release(&compactor.lock);
    return unfinished;
}
