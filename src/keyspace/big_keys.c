#include "keyspace/big_keys.h"

#include "keyspace/key.h"

enum {
    /* Keys that grow side by side would otherwise displace each other at every sample. */
    LEAD_SHARE = 16,
    LONGEST_HASHED_NAME = 4096, /* a longer one is known by its length, bucket and tag */
    PATROL_SLICE_NS = 250 * NS_PER_US,
    LEAST_SLICE_STEPS = 32, /* so that it gets on even if its thread is slow */
    STEPS_PER_LOCK = 16,
};

static BigList *list_of(int db) {
    return &databases[db]->summary.biggest;
}

void big_keys_consider(int db, uint64_t hash, const Object *object) {
    big_list_consider(list_of(db), hash, object);
}

void big_keys_notice(int db, uint64_t hash, const Object *object) {
    BigList *list = list_of(db);
    if (!big_list_may_want(list, object)) return;
    size_t bytes = big_list_weigh(object);
    if (bytes - bytes / LEAD_SHARE > PEEK(list->floor)) big_list_offer(list, hash, object, bytes);
}

/* Reading the lists. */

static const Object *find(int db, const BigKey *key) {
    const Bucket *bucket = table_home(&database_shard(db, key->hash)->table, key->hash);
    for (; bucket; bucket = bucket_address(bucket, BUCKET_OVERFLOW)) {
        uint64_t matches = bucket_match(bucket, table_tag(key->hash));
        for (; matches; matches &= matches - 1) {
            const Object *object = bucket_address(bucket, bucket_first_match(matches));
            Slice name = object_key(object);
            if (name.length != key->name_length) continue;
            if (name.length > LONGEST_HASHED_NAME || key_hash(name) == key->hash) return object;
        }
    }
    return NULL;
}

/* Returns whether the key is there for clients. The visit is told `key`'s bytes if `as_listed`. */
static bool review_key(const Scope *scope, int db, const BigKey *key, bool as_listed,
                       BigKeyVisit visit, void *context) {
    if (!scope_lock_or_skip(scope, partition_of(key->hash) | TO_READ)) return false;
    const Object *object = find(db, key);
    size_t bytes = object ? big_list_weigh(object) : 0;
    if (bytes != key->bytes) big_list_correct(list_of(db), key->hash, bytes);
    bool visible = object && !scope_sees_expired(scope, object);
    if (visible && visit) {
        visit(db, object, (as_listed ? key->bytes : bytes) + OBJECT_SLOT_BYTES, context);
    }
    scope_unlock(scope);
    return visible;
}

void big_keys_review(const Scope *scope, int db, BigKeyVisit visit, void *context) {
    BigKey keys[BIG_LIST_LENGTH];
    size_t count = big_list_copy(list_of(db), keys);
    for (size_t i = 0; i < count; i++) review_key(scope, db, &keys[i], false, visit, context);
}

typedef struct Leaders {
    size_t count;
    struct {
        BigKey key;
        int db;
    } ranks[BIG_LIST_LENGTH];
} Leaders;

static void rank_database(Leaders *leaders, int db) {
    BigKey keys[BIG_LIST_LENGTH];
    for (size_t left = big_list_copy(list_of(db), keys); left--;) {
        size_t at = leaders->count;
        while (at && leaders->ranks[at - 1].key.bytes < keys[left].bytes) at--;
        if (at == BIG_LIST_LENGTH) continue;
        leaders->count = MIN(leaders->count + 1, BIG_LIST_LENGTH);
        memmove(leaders->ranks + at + 1, leaders->ranks + at,
                (leaders->count - at - 1) * sizeof *leaders->ranks);
        leaders->ranks[at].key = keys[left];
        leaders->ranks[at].db = db;
    }
}

size_t big_keys_visit(const Scope *scope, size_t most, BigKeyVisit visit, void *context) {
    Leaders leaders = {0};
    for (int db = database_next_used(0); db < database_count(); db = database_next_used(db + 1)) {
        rank_database(&leaders, db);
    }
    size_t visited = 0;
    for (size_t i = 0; i < leaders.count && visited < most; i++) {
        visited +=
            review_key(scope, leaders.ranks[i].db, &leaders.ranks[i].key, true, visit, context);
    }
    return visited;
}

/* The patrol. */

static struct {
    bool walking;
    uint64_t changes_at_lap, changes_at_slice; /* as the latest of each began */
    int db;
    unsigned partition;
    uint32_t cursor;
    size_t steps; /* in this slice */
    int64_t until_ns;
} patrol;

static bool slice_goes_on(void) {
    return patrol.steps < LEAST_SLICE_STEPS || clock_monotonic_ns() < patrol.until_ns;
}

static uint64_t changes_so_far(void) {
    return counter_total(COUNT_CHANGES) + counter_total(COUNT_EXPIRED_KEYS) +
           counter_total(COUNT_EXPIRED_FIELDS) + counter_total(COUNT_EVICTED_KEYS);
}

static void inspect(void *object, void *context) {
    BigList *list = context;
    size_t bytes = big_list_weigh(object);
    if (bytes <= PEEK(list->floor)) return;
    big_list_offer(list, key_hash(object_key(object)), object, bytes);
}

/* Returns false if time ran out, or a script was in the way, before the database's end. */
static bool walk_database(const Scope *scope, bool has_changed) {
    const Database *database = databases[patrol.db];
    bool arrives = !patrol.partition && !patrol.cursor;
    if (arrives || has_changed) big_keys_review(scope, patrol.db, NULL, NULL);
    patrol.steps++;
    do {
        unsigned partition = database_next_shard(database, patrol.partition);
        if (partition != patrol.partition) patrol.cursor = 0;
        if (partition == partition_count) return true;
        if (!scope_lock_or_skip(scope, partition | TO_READ)) return false;
        for (unsigned step = 0; step < STEPS_PER_LOCK; step++) {
            patrol.cursor = table_scan(&database->shards[partition].table, patrol.cursor, inspect,
                                       list_of(patrol.db));
            patrol.steps++;
            if (!patrol.cursor) break;
        }
        scope_unlock(scope);
        patrol.partition = partition + !patrol.cursor;
    } while (slice_goes_on());
    return false;
}

void big_keys_patrol(const Scope *scope) {
    uint64_t changes = changes_so_far();
    bool has_changed = changes != patrol.changes_at_slice;
    patrol.changes_at_slice = changes;
    if (!patrol.walking) {
        if (changes == patrol.changes_at_lap) return;
        patrol.changes_at_lap = changes;
        patrol.db = 0;
    }
    patrol.steps = 0;
    patrol.until_ns = clock_monotonic_ns() + PATROL_SLICE_NS;
    do {
        patrol.db = database_next_used(patrol.db);
        patrol.walking = patrol.db < database_count();
        if (patrol.walking && !walk_database(scope, has_changed)) return;
        patrol.db++;
        patrol.partition = patrol.cursor = 0;
    } while (patrol.walking && slice_goes_on());
}
