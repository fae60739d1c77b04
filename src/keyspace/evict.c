#include "keyspace/evict.h"

#include "base/background.h"
#include "base/pages.h"
#include "base/random.h"
#include "keyspace/key.h"

enum {
    RECENT_KEYS = 64,
    RECENT_MS = 1000, /* for which their worth is a fair measure */
    SAMPLE_ROOM = 64,
    SAMPLE_WANTED = 40, /* enough cache misses to overlap; one more bucket must still fit */
    BUCKETS_PER_LOCK = 64,
    TIE_BITS = 7,
    SLICE_NS = 50 * NS_PER_US, /* for each point of tenacity */
    FEWEST_PER_SLICE = 16,
    /* It goes this far below the limit, so that one call serves many writes. */
    MARGIN_SHARE = 1024,
    MOST_MARGIN = 32 * 1024,
    /* A writer waits for another worker's eviction only this far above the limit. */
    OVERDRAFT_SHARE = 256,
    LAZY_BYTES = 16 * 1024,
    SIZE_SAMPLES = 5,
};

typedef struct Hand {
    unsigned partition;
    uint32_t cursor;
    uint64_t barren_in; /* the latest run that found nothing to evict in this database */
} Hand;

/* One worker evicts at a time, so that they don't all make up for the same excess. */
static struct {
    Lock lock;
    Hand *hands; /* one for each database */
    int db;
    uint64_t runs;
    bool exhausted;              /* the latest run found nothing at all */
    int32_t recent[RECENT_KEYS]; /* signed, as vector comparisons are */
    size_t compared;             /* keys that have passed through `recent` */
    int64_t compared_at;
    int compared_under; /* which policy */
} evictor;

static _Atomic size_t being_freed;

typedef struct Run {
    Scope *scope;
    size_t goal;
    size_t evicted;
    Object *sample[SAMPLE_ROOM];
    size_t sampled;
} Run;

size_t evict_uncounted_bytes(void) {
    int64_t journal = gauge_value(GAUGE_JOURNAL_BYTES) - gauge_value(GAUGE_BACKLOG_BYTES);
    int64_t unwritten =
        MAX(journal, 0) + gauge_value(GAUGE_LINK_BYTES) + gauge_value(GAUGE_AOF_BUFFER_BYTES);
    return (size_t)unwritten + atomic_load_explicit(&being_freed, memory_order_relaxed);
}

static bool is_above(size_t bytes) {
    return mem_used() > bytes + evict_uncounted_bytes();
}

/* Choosing. */

/* The bits of a positive float are in the order of its value, and keep near deadlines apart. */
static uint32_t worth_by_deadline(const Object *object, int64_t now) {
    enum { DROPPED_BITS = 7 };
    float remaining = (float)MAX(object_deadline(object) - now, 0);
    return load32(&remaining) >> DROPPED_BITS;
}

/* In 24 bits. The least goes first. */
static uint32_t worth_of(const Object *object, int64_t now) {
    switch (memory_settings.policy) {
    case POLICY_ALLKEYS_LRU:
    case POLICY_VOLATILE_LRU: return USAGE_CLOCK_MASK - (uint32_t)usage_idle_seconds(object, now);
    case POLICY_ALLKEYS_LFU:
    case POLICY_VOLATILE_LFU: return usage_frequency(object, now);
    case POLICY_VOLATILE_TTL: return worth_by_deadline(object, now);
    default: return 0;
    }
}

static bool is_among_the_worst(const Object *object, int64_t now) {
    int32_t worth = (int32_t)(worth_of(object, now) << TIE_BITS | random_below(1 << TIE_BITS));
    uint32_t worse = 0;
#pragma GCC unroll 16
    for (size_t i = 0; i < RECENT_KEYS; i++) worse += evictor.recent[i] < worth;
    evictor.recent[evictor.compared++ % RECENT_KEYS] = worth;
    return evictor.compared > RECENT_KEYS && worse * MAX(memory_settings.samples, 2) < RECENT_KEYS;
}

static void forget_stale_comparisons(int64_t now) {
    if (now - evictor.compared_at > RECENT_MS || evictor.compared_under != memory_settings.policy) {
        evictor.compared = 0;
    }
    evictor.compared_at = now;
    evictor.compared_under = memory_settings.policy;
}

/* Deleting. */

static void note_freed(void *bytes) {
    being_freed -= *(size_t *)bytes;
    mem_free(bytes);
}

/* A value that is left to the background counts as gone, or more keys would go in its stead. */
static void dispose(Object *object) {
    bool may_wait = memory_settings.lazy_eviction && object->type != TYPE_STRING;
    size_t bytes = may_wait ? object_bytes(object, SIZE_SAMPLES) : 0;
    if (bytes < LAZY_BYTES) {
        object_free(object);
        return;
    }
    being_freed += bytes;
    object_free_lazily(object);
    background_run(note_freed, memcpy(mem_alloc(sizeof bytes), &bytes, sizeof bytes));
}

/* Returns whether waiters were run, which may have freed any other object. */
static bool evict_key(Scope *scope, Slice name) {
    Key key;
    key_open(&key, scope, evictor.db, name, KEY_WRITABLE);
    if (key.object) {
        Object *object = key_detach(&key); /* freed last: the name lies in it */
        Slice record[] = {memory_settings.lazy_eviction ? S("UNLINK") : S("DEL"), name};
        scope_record(scope, key.db, record, COUNT_OF(record));
        counter_add(COUNT_EVICTED_KEYS, 1);
        key_changed_by_server(&key, EVENT_EVICTED, "evicted");
        dispose(object);
    }
    bool wakes = scope->effects & EFFECT_KEYS_READY;
    if (scope->effects) keyspace_hooks.finish(scope);
    return wakes;
}

/* Going round. */

static void add_to_sample(void *object, void *context) {
    Run *run = context;
    PREFETCH(object);
    if (run->sampled < SAMPLE_ROOM) run->sample[run->sampled++] = object;
}

static void thin_out(Run *run, const Table *table, uint32_t *cursor) {
    bool only_volatile = memory_policy_is_volatile();
    run->sampled = 0;
    for (unsigned step = 0; step < BUCKETS_PER_LOCK && run->sampled < SAMPLE_WANTED; step++) {
        *cursor =
            (only_volatile ? table_scan_marked : table_scan)(table, *cursor, add_to_sample, run);
        if (!*cursor) break;
    }
    for (size_t i = 0; i < run->sampled; i++) {
        const Object *object = run->sample[i];
        if (only_volatile && !object->has_deadline) continue;
        if (!is_among_the_worst(object, run->scope->now)) continue;
        run->evicted++;
        if (evict_key(run->scope, object_key(object)) || !is_above(run->goal)) return;
    }
}

/* Returns false if the shard has no key that may go. */
static bool visit_shard(Run *run, Hand *hand) {
    const Shard *shard = &databases[evictor.db]->shards[hand->partition];
    if (!PEEK(shard->table.buckets)) return false;
    scope_lock(run->scope, hand->partition);
    scope_set_time(run->scope, clock_now());
    bool fertile = memory_policy_is_volatile() ? shard->with_deadline : shard->table.count;
    if (fertile) thin_out(run, &shard->table, &hand->cursor);
    scope_unlock(run->scope, hand->partition);
    return fertile;
}

static bool visit_database(Run *run) {
    Hand *hand = &evictor.hands[evictor.db];
    if (!PEEK(databases[evictor.db]->used) || hand->barren_in == evictor.runs) return false;
    for (unsigned tried = 0; tried < PARTITIONS; tried++) {
        bool fertile = visit_shard(run, hand);
        if (!fertile) hand->cursor = 0;
        if (!hand->cursor) hand->partition = (hand->partition + 1) % PARTITIONS;
        if (fertile) return true;
    }
    hand->barren_in = evictor.runs;
    return false;
}

/* The databases take turns, so that each one's keys are compared with the others'. */
static bool visit_next_database(Run *run) {
    int count = database_count();
    for (int tried = 0; tried < count; tried++) {
        if (++evictor.db == count) evictor.db = 0;
        if (visit_database(run)) return true;
    }
    return false;
}

static EvictionResult evict_alone(Scope *scope, size_t wanted) {
    size_t limit = (size_t)memory_settings.limit;
    Run run = {scope, .goal = limit - wanted - MIN(limit / MARGIN_SHARE, MOST_MARGIN)};
    int64_t until = memory_settings.tenacity == UTMOST_TENACITY
                        ? INT64_MAX
                        : clock_monotonic_ns() + memory_settings.tenacity * SLICE_NS;
    if (!evictor.hands) evictor.hands = pages_map_sparse((size_t)database_count() * sizeof(Hand));
    evictor.runs++;
    forget_stale_comparisons(clock_now());
    while (is_above(run.goal)) {
        if (!visit_next_database(&run))
            return is_above(limit) ? EVICTION_IMPOSSIBLE : EVICTION_DONE;
        if (run.evicted >= FEWEST_PER_SLICE && clock_monotonic_ns() > until) break;
    }
    return is_above(limit) ? EVICTION_UNFINISHED : EVICTION_DONE;
}

EvictionResult evict(Scope *scope, size_t wanted, bool insistent) {
    size_t limit = (size_t)memory_settings.limit;
    bool exhausted = PEEK(evictor.exhausted);
    if (memory_settings.policy == POLICY_NO_EVICTION || (exhausted && !insistent)) {
        return EVICTION_IMPOSSIBLE;
    }
    if (!lock_try(&evictor.lock)) {
        bool waits = insistent && (exhausted || is_above(limit + limit / OVERDRAFT_SHARE));
        if (!waits) return EVICTION_UNFINISHED;
        lock_acquire(&evictor.lock);
    }
    EvictionResult result = evict_alone(scope, wanted);
    POKE(evictor.exhausted, result == EVICTION_IMPOSSIBLE);
    lock_release(&evictor.lock);
    return result;
}
