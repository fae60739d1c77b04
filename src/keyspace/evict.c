#include "keyspace/evict.h"

#include "base/background.h"
#include "base/pages.h"
#include "base/random.h"
#include "ds/heap.h"
#include "keyspace/key.h"

enum {
    RECENT_KEYS = 64,
    RECENT_MS = 1000, /* for which their worth is a fair measure */
    SAMPLE_ROOM = 64,
    SAMPLE_WANTED = 40, /* enough cache misses to overlap; one more bucket must still fit */
    BUCKETS_PER_LOCK = 64,
    KEYS_PER_VISIT = 32, /* to a database, or so many locks if its keys are far apart */
    LOCKS_PER_VISIT = 8,
    TIE_BITS = 7,
    SLICE_NS = 50 * NS_PER_US, /* for each point of tenacity */
    /* However short a slice is, it goes on until it has evicted or searched this much. */
    FEWEST_PER_SLICE = 16,
    LEAST_SEARCH = 8192, /* buckets and shards */
    SURVEYED_AT_ONCE = 16,
    PLATEAU_MS = 100,
    /* It goes this far below the limit, so that one call serves many writes. */
    MARGIN_SHARE = 1024,
    MOST_MARGIN = 32 * 1024,
    /* A writer waits for another worker's eviction only this far above the limit. */
    OVERDRAFT_SHARE = 256,
    LAZY_BYTES = 16 * 1024,
    SIZE_SAMPLES = 5,
};

/* Eviction's place in one database. */
typedef struct Hand {
    HeapNode rank;
    unsigned partition;
    uint32_t cursor;
    size_t compared;             /* keys that have passed through `recent` */
    int32_t recent[RECENT_KEYS]; /* signed, as vector comparisons are */
} Hand;

/* One worker evicts at a time, so that they don't all make up for the same excess. */
static struct {
    Lock lock;
    Hand *hands; /* one for each database */
    Heap ranks;  /* of those with keys that may go; the poorest first, and equals in turn */
    uint32_t visits;
    bool exhausted; /* the latest run found nothing at all */

    /* A survey ranks every database afresh. */
    int next_surveyed;
    int64_t surveyed_at;
    int surveyed_under; /* which policy */

    /* While an excess is being worked off between commands, these only keep it from growing. */
    size_t plateau;
    int64_t plateau_until;
} CACHE_ALIGNED evictor;

static _Atomic size_t being_freed;

typedef struct Run {
    Scope *scope;
    size_t goal;
    int64_t until_ns;
    size_t evicted, searched;
    int db;
    bool surveying; /* it only compares */
    bool skipped;   /* some partition that a script was holding */
    Object *sample[SAMPLE_ROOM];
    size_t sampled;
} Run;

size_t evict_uncounted_bytes(void) {
    int64_t journal = gauge_value(GAUGE_JOURNAL_BYTES) - gauge_value(GAUGE_BACKLOG_BYTES);
    int64_t unwritten = MAX(journal, 0) + gauge_value(GAUGE_LINK_BYTES) +
                        gauge_value(GAUGE_AOF_BUFFER_BYTES) + gauge_value(GAUGE_SNAPSHOT_BYTES);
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

static uint32_t count_worse(const Hand *hand, int32_t worth) {
    uint32_t worse = 0;
#pragma GCC unroll 16
    for (size_t i = 0; i < RECENT_KEYS; i++) worse += hand->recent[i] < worth;
    return worse;
}

static bool is_low_rank(size_t worse, size_t among) {
    return worse * (size_t)MAX(memory_settings.samples, 2) < among;
}

static bool is_among_the_worst(Hand *hand, const Object *object, int64_t now) {
    int32_t worth = (int32_t)(worth_of(object, now) << TIE_BITS | random_below(1 << TIE_BITS));
    uint32_t worse = count_worse(hand, worth);
    hand->recent[hand->compared++ % RECENT_KEYS] = worth;
    return hand->compared > RECENT_KEYS && is_low_rank(worse, RECENT_KEYS);
}

/* The worth of the best key that this hand would take. */
static int64_t price_of(const Hand *hand) {
    size_t known = MIN(hand->compared, RECENT_KEYS);
    int32_t price = 0;
    for (size_t i = 0; i < known; i++) {
        int32_t worth = hand->recent[i];
        if (worth > price && is_low_rank(count_worse(hand, worth), known)) price = worth;
    }
    return price >> TIE_BITS;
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
static bool evict_key(Scope *scope, int db, Slice name) {
    Key key;
    key_open(&key, scope, db, name, KEY_WRITABLE);
    if (key.object) {
        Object *object = key_detach_to_free(&key); /* freed last: the name lies in it */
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

static void thin_out(Run *run, const Table *table, Hand *hand) {
    bool only_volatile = memory_policy_is_volatile();
    run->sampled = 0;
    for (unsigned step = 0; step < BUCKETS_PER_LOCK && run->sampled < SAMPLE_WANTED; step++) {
        hand->cursor = (only_volatile ? table_scan_marked : table_scan)(table, hand->cursor,
                                                                        add_to_sample, run);
        run->searched++;
        if (!hand->cursor) break;
    }
    for (size_t i = 0; i < run->sampled; i++) {
        const Object *object = run->sample[i];
        if (only_volatile && !object->has_deadline) continue;
        if (!is_among_the_worst(hand, object, run->scope->now) || run->surveying) continue;
        run->evicted++;
        if (evict_key(run->scope, run->db, object_key(object)) || !is_above(run->goal)) return;
    }
}

/* Returns false if the shard has no key that may go. */
static bool visit_shard(Run *run, Hand *hand) {
    const Shard *shard = &databases[run->db]->shards[hand->partition];
    if (!scope_lock_or_skip(run->scope, hand->partition)) {
        run->skipped = true;
        return false;
    }
    scope_catch_up(run->scope);
    bool fertile = memory_policy_is_volatile() ? shard->with_deadline : shard->table.count;
    if (fertile) thin_out(run, &shard->table, hand);
    scope_unlock(run->scope);
    return fertile;
}

/* Moves the hand by one lock's worth of keys. Returns false if the database has none that may go.
 */
static bool advance(Run *run, Hand *hand) {
    const Database *database = databases[run->db];
    if (memory_policy_is_volatile() && !database->summary.timed) return false;
    for (unsigned ends = 0; ends < 2;) {
        unsigned partition = database_next_visible_shard(database, hand->partition);
        if (partition != hand->partition) hand->cursor = 0;
        hand->partition = partition % partition_count;
        if (partition == partition_count) {
            ends++;
            continue;
        }
        bool fertile = visit_shard(run, hand);
        if (!fertile) hand->cursor = 0;
        if (!hand->cursor) hand->partition++;
        if (fertile) return true;
    }
    return false;
}

/* Gives a database a short turn, and then its new rank. */
static void visit(Run *run, int db) {
    Hand *hand = &evictor.hands[db];
    size_t enough = hand->compared + KEYS_PER_VISIT;
    run->db = db;
    heap_remove(&evictor.ranks, &hand->rank);
    for (unsigned locks = 0; locks < LOCKS_PER_VISIT && hand->compared < enough; locks++) {
        if (!advance(run, hand)) return;
        if (!run->surveying && !is_above(run->goal)) break;
    }
    int64_t price = run->surveying || evictor.ranks.count ? price_of(hand) : 0;
    /* One that has yet to see enough keys to judge them stays ahead of its equals. */
    bool learning = !run->surveying && hand->compared <= RECENT_KEYS;
    heap_insert(&evictor.ranks, &hand->rank, price << 32 | (learning ? 0 : ++evictor.visits));
}

/* Surveys. */

static void start_survey(void) {
    evictor.next_surveyed = database_next_used(0);
    evictor.surveyed_at = clock_now();
    evictor.surveyed_under = memory_settings.policy;
}

static bool is_surveying(void) {
    return evictor.next_surveyed < database_count();
}

static bool survey_is_stale(void) {
    return evictor.surveyed_under != memory_settings.policy ||
           (!is_surveying() && clock_now() - evictor.surveyed_at > RECENT_MS);
}

/* It stops for lack of time only once it has found something to evict. */
static void go_on_surveying(Run *run) {
    run->surveying = true;
    for (size_t done = 0; is_surveying(); done++) {
        bool may_stop = done >= SURVEYED_AT_ONCE && evictor.ranks.count;
        if (may_stop && clock_monotonic_ns() > run->until_ns) break;
        Hand *hand = &evictor.hands[evictor.next_surveyed];
        hand->compared = 0;
        for (size_t i = 0; i < RECENT_KEYS; i++) hand->recent[i] = INT32_MAX;
        visit(run, evictor.next_surveyed);
        evictor.next_surveyed = database_next_used(evictor.next_surveyed + 1);
    }
    run->surveying = false;
}

/* Runs. */

static bool is_overdrawn(void) {
    size_t limit = (size_t)memory_settings.limit;
    return is_above(limit + limit / OVERDRAFT_SHARE);
}

/* Returns false if no key may go. */
static bool work_toward_goal(Run *run) {
    if (survey_is_stale()) start_survey();
    go_on_surveying(run);
    if (is_surveying() && !is_overdrawn()) return true; /* the poorest may be yet to come */
    while (is_above(run->goal)) {
        if (!evictor.ranks.count) {
            start_survey();
            go_on_surveying(run);
            if (!evictor.ranks.count) return run->skipped;
        }
        visit(run, (int)(CONTAINER_OF(heap_lowest(&evictor.ranks), Hand, rank) - evictor.hands));
        bool earned_rest = run->evicted >= FEWEST_PER_SLICE || run->searched >= LEAST_SEARCH;
        if (earned_rest && clock_monotonic_ns() > run->until_ns) break;
    }
    return true;
}

static size_t margin(void) {
    return MIN((size_t)memory_settings.limit / MARGIN_SHARE, MOST_MARGIN);
}

/* Zero if there is none. */
static size_t plateau(void) {
    return clock_now() < PEEK(evictor.plateau_until) ? PEEK(evictor.plateau) : 0;
}

static void note_result(EvictionResult result, EvictionCause cause) {
    size_t used = mem_used(), uncounted = evict_uncounted_bytes();
    size_t reached = used - MIN(uncounted, used) + margin();
    size_t former = plateau();
    if (!former || (cause == EVICT_BETWEEN_COMMANDS && reached < former))
        POKE(evictor.plateau, reached);
    POKE(evictor.plateau_until, result == EVICTION_UNFINISHED ? clock_now() + PLATEAU_MS : 0);
    POKE(evictor.exhausted, result == EVICTION_IMPOSSIBLE);
}

static EvictionResult evict_alone(Scope *scope, size_t level, size_t wanted) {
    Run run = {scope, level - wanted - margin(), INT64_MAX};
    if (memory_settings.tenacity != UTMOST_TENACITY) {
        run.until_ns = clock_monotonic_ns() + memory_settings.tenacity * SLICE_NS;
    }
    if (!evictor.hands) {
        evictor.hands = pages_map_sparse((size_t)database_count() * sizeof(Hand));
        start_survey();
    }
    bool possible = work_toward_goal(&run);
    if (!is_above((size_t)memory_settings.limit)) return EVICTION_DONE;
    return possible ? EVICTION_UNFINISHED : EVICTION_IMPOSSIBLE;
}

EvictionResult evict(Scope *scope, size_t wanted, EvictionCause cause) {
    size_t limit = (size_t)memory_settings.limit;
    bool exhausted = PEEK(evictor.exhausted);
    if (memory_settings.policy == POLICY_NO_EVICTION || (exhausted && cause == EVICT_FOR_READS)) {
        return EVICTION_IMPOSSIBLE;
    }
    size_t level = cause == EVICT_BETWEEN_COMMANDS ? 0 : plateau();
    if (level > limit && !is_above(level - wanted)) return EVICTION_UNFINISHED;
    if (!lock_try(&evictor.lock)) {
        bool waits = cause == EVICT_FOR_WRITES && (exhausted || is_overdrawn());
        if (!waits) return EVICTION_UNFINISHED;
        lock_acquire(&evictor.lock);
    }
    EvictionResult result = evict_alone(scope, MAX(level, limit), wanted);
    note_result(result, cause);
    lock_release(&evictor.lock);
    return result;
}
