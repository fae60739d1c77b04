#include "keyspace/compaction.h"

#include "base/slab.h"
#include "config/memory.h"
#include "keyspace/key.h"
#include "types/string.h"

enum {
    TOLERATED_SHARE = 40, /* a walk may add as much again, and all must fit in a tenth */
    LEAST_TOLERATED = 4 * 1024 * 1024,
    BUCKETS_PER_LOCK = 32,
    SLICE_NS = 700 * NS_PER_US,
    LARGEST_REBUILT_BYTES = 256 * 1024,
    SIZE_SAMPLES = 5,
};

/* The first walk moves keys and strings. If many pages are still held after it, then by the parts
 * of collections, and a second walk replaces those collections with copies. */
typedef enum Walk { WALK_NONE, WALK_OBJECTS, WALK_BODIES } Walk;

/* How far a walk has come in one partition, whose lock guards this. */
typedef struct Place {
    uint64_t walk_number;
    int db; /* database_count() once it is through */
    uint32_t cursor;
    size_t moved; /* collections at the cursor that are rebuilt already */
} Place;

/* One call's work. */
typedef struct Shift {
    Scope *scope;
    int64_t until_ns;
    Walk walk;
    SliceList found;
} Shift;

static Place places[MOST_PARTITIONS];

/* Workers take the partitions one after another, and so never wait for each other's moves. The lock
 * is only for starting, ending and counting. */
static struct {
    Lock lock;
    Walk walk;
    uint64_t rounds, walk_number;
    _Atomic unsigned next_partition;
    unsigned partitions_done;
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

static bool is_allowed(void) {
    return (memory_settings.limit || memory_settings.always_compact) &&
           !(expiry_holds & HOLD_LOADING);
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

static bool is_worth_rebuilding(const Shift *shift, const Object *object) {
    if (shift->walk != WALK_BODIES || object->type == TYPE_STRING) return false;
    size_t bytes = object_bytes(object, SIZE_SAMPLES);
    return bytes > mem_size(object) && bytes <= LARGEST_REBUILT_BYTES;
}

static void examine(void *object, void *context) {
    Shift *shift = context;
    if (slab_is_condemned(object) || has_stranded_blob(object) ||
        is_worth_rebuilding(shift, object)) {
        slice_list_append(&shift->found, object_key(object));
    } else {
        counter_add(COUNT_DEFRAG_KEY_MISSES, 1);
    }
}

static Object *rebuild(Object *object) {
    Object *copy = object_copy(object, object_key(object));
    object_set_usage(copy, object_usage(object));
    copy->has_timers = object->has_timers;
    object_free(object);
    return copy;
}

/* To clients nothing changes, so this does not pass the change gate. */
static void relocate(const Shift *shift, Table *table, Slice name) {
    uint64_t hash = key_hash(name);
    Object *object = table_find(table, hash, name, object_table_key);
    if (capture_is_running && loan_exists((ObjectRef){object, table, hash})) return;
    if (has_stranded_blob(object)) {
        object_set_body(&(ObjectRef){object, table, hash}, STRING_BLOB,
                        mem_move(string_blob(object)));
        counter_add(COUNT_DEFRAG_HITS, 1);
    }
    bool rebuilds = is_worth_rebuilding(shift, object);
    if (rebuilds || slab_is_condemned(object)) {
        table_replace(table, hash, object, rebuilds ? rebuild(object) : mem_move(object));
        counter_add(COUNT_DEFRAG_HITS, 1);
    }
    counter_add(COUNT_DEFRAG_KEY_HITS, 1);
}

static void compact_some(Shift *shift, Table *table, Place *place) {
    bool rebuilding = shift->walk == WALK_BODIES;
    unsigned steps = rebuilding ? 1 : BUCKETS_PER_LOCK;
    uint32_t cursor = place->cursor;
    shift->found.count = 0;
    do {
        cursor = table_scan(table, cursor, examine, shift);
    } while (cursor && --steps);
    while (place->moved < shift->found.count) {
        relocate(shift, table, shift->found.items[place->moved++]);
        if (rebuilding && clock_monotonic_ns() > shift->until_ns) return;
    }
    place->moved = 0;
    place->cursor = cursor;
}

/* Does a little in the partition's next shard that has keys. */
static void compact_partition(Shift *shift, unsigned partition) {
    Place *place = &places[partition];
    for (; place->db < database_count(); place->db = database_next_used(place->db + 1)) {
        if (database_has_shard(databases[place->db], partition)) break;
        place->cursor = place->moved = 0;
    }
    if (place->db == database_count()) return;
    compact_some(shift, &databases[place->db]->shards[partition].table, place);
    if (!place->cursor && !place->moved) place->db = database_next_used(place->db + 1);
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
    BUMP(compactor.walk_number, 1);
    compactor.partitions_done = 0;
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

static void count_partition(uint64_t walk_number) {
    lock_acquire(&compactor.lock);
    if (compactor.walk != WALK_NONE && compactor.walk_number == walk_number) {
        size_t earned = tolerated_waste() / partition_count * ++compactor.partitions_done;
        POKE(compactor.active_allowed, compactor.active_at_start + earned);
        if (compactor.partitions_done == partition_count || !slab_condemned_bytes()) end_walk();
    }
    lock_release(&compactor.lock);
}

/* A partition that one worker leaves half done comes to another when the numbers wrap. */
static void step(Shift *shift) {
    static _Thread_local unsigned partition;
    Place *place = &places[partition];
    if (!scope_lock_or_skip(shift->scope, partition)) {
        shift->until_ns = 0;
        return;
    }
    uint64_t walk_number = PEEK(compactor.walk_number);
    if (place->walk_number != walk_number) *place = (Place){walk_number};
    bool was_done = place->db == database_count();
    compact_partition(shift, partition);
    bool done = place->db == database_count();
    scope_unlock(shift->scope);
    if (done && !was_done) count_partition(walk_number);
    if (done) partition = compactor.next_partition++ % partition_count;
}

static bool is_behind(void) {
    if (PEEK(compactor.walk) == WALK_NONE) return is_worth_a_round();
    return mem_allocator_use().active > PEEK(compactor.active_allowed);
}

static void work(Scope *scope, bool only_while_behind) {
    Shift shift = {scope, clock_monotonic_ns() + SLICE_NS};
    if (PEEK(compactor.walk) == WALK_NONE && lock_try(&compactor.lock)) {
        if (compactor.walk == WALK_NONE && is_worth_a_round()) start_round();
        lock_release(&compactor.lock);
    }
    while ((shift.walk = PEEK(compactor.walk)) != WALK_NONE &&
           (!only_while_behind || is_behind())) {
        drop_stale_cache();
        step(&shift);
        if (clock_monotonic_ns() > shift.until_ns) break;
    }
    slice_list_free(&shift.found);
}

bool compaction_is_behind(void) {
    drop_stale_cache();
    return UNLIKELY(is_behind()) && is_allowed();
}

void compaction_catch_up(Scope *scope) {
    work(scope, true);
}

bool compaction_proceed(Scope *scope) {
    bool allowed = is_allowed();
    lock_acquire(&compactor.lock);
    size_t wasted = waste();
    if (compactor.walk == WALK_NONE) POKE(compactor.stubborn, MIN(compactor.stubborn, wasted));
    if (!allowed && compactor.walk != WALK_NONE) end_round();
    if (!allowed && slab_condemned_bytes()) slab_reprieve_pages();
    lock_release(&compactor.lock);
    if (allowed) work(scope, false);
    return PEEK(compactor.walk) != WALK_NONE;
}
