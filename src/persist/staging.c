#include "persist/staging.h"

#include "keyspace/key.h"
#include "keyspace/replace.h"

enum { PREFETCH_DISTANCE = 16 };

static size_t stripe_of(size_t partition) {
    return partition * STRIPES >> __builtin_ctz(partition_count);
}

Database *staging_database(Staging *staging, size_t db) {
    if (db >= staging->database_count) {
        staging->databases = mem_resize(staging->databases, (db + 1) * sizeof(void *));
        while (staging->database_count <= db) staging->databases[staging->database_count++] = NULL;
    }
    if (!staging->databases[db]) staging->databases[db] = mem_alloc_zeroed(database_bytes());
    return staging->databases[db];
}

void staging_commit(Staging *staging, Scope *scope) {
    unsigned changed = scope->effects & EFFECT_CHANGED;
    for (int db = 0; db < database_count(); db++) {
        database_flush(scope, db, true);
        if ((size_t)db >= staging->database_count || !staging->databases[db]) continue;
        database_install(scope, db, staging->databases[db]);
        mem_free(staging->databases[db]);
        staging->databases[db] = NULL;
    }
    /* A load is not a write, so no command that caused one may replicate for it. */
    scope->effects = (scope->effects & ~(unsigned)EFFECT_CHANGED) | changed;
}

static void free_item(void *object) {
    object_free(object);
}

void staging_free(Staging *staging) {
    for (size_t db = 0; db < staging->database_count; db++) {
        Database *database = staging->databases[db];
        for (size_t i = 0; database && i < partition_count; i++) {
            table_free(&database->shards[i].table, free_item);
        }
        mem_free(database);
    }
    mem_free(staging->databases);
    *staging = (Staging){0};
}

void stager_select(Stager *stager, Database *database) {
    if (database != stager->selected) stager_settle(stager);
    stager->selected = database;
}

void stager_expect_in(Stager *stager, size_t partition, size_t keys) {
    Lock *lock = &stager->staging->stripe_locks[stripe_of(partition)];
    lock_acquire(lock);
    table_reserve(&stager->selected->shards[partition].table, keys);
    lock_release(lock);
}

/* Tags and slots may put all the keys in a few partitions. */
void stager_expect(Stager *stager, size_t keys) {
    if (placement != PLACED_BY_KEY || keys <= (size_t)partition_count * BUCKET_SLOTS) return;
    for (size_t i = 0; i < partition_count; i++)
        stager_expect_in(stager, i, keys / partition_count);
}

static Shard *shard_of(const Stager *stager, uint64_t hash) {
    return &stager->selected->shards[partition_of(hash)];
}

static void store(Stager *stager, StagedKey key) {
    Shard *shard = shard_of(stager, key.hash);
    StagedKey *duplicate = &stager->duplicate;
    if (LIKELY(!table_find(&shard->table, key.hash, object_key(key.object), object_table_key))) {
        shard_insert(stager->selected, shard, key.hash, key.object);
    } else if (duplicate->object && duplicate->offset < key.offset) {
        object_free(key.object);
    } else {
        if (duplicate->object) object_free(duplicate->object);
        *duplicate = key;
    }
}

static void store_stripe(Stager *stager, size_t stripe) {
    const StagedKey *keys = stager->waiting[stripe];
    size_t count = stager->counts[stripe];
    stager->counts[stripe] = 0;
    lock_acquire(&stager->staging->stripe_locks[stripe]);
    for (size_t i = 0; i < count + PREFETCH_DISTANCE; i++) {
        if (i < count) {
            table_prefetch_bucket(&shard_of(stager, keys[i].hash)->table, keys[i].hash);
            PREFETCH(keys[i].object);
        }
        if (i >= PREFETCH_DISTANCE) store(stager, keys[i - PREFETCH_DISTANCE]);
    }
    lock_release(&stager->staging->stripe_locks[stripe]);
}

void stager_add(Stager *stager, Object *object, uint64_t offset) {
    uint64_t hash = key_hash(object_key(object));
    size_t stripe = stripe_of(partition_of(hash));
    stager->waiting[stripe][stager->counts[stripe]++] = (StagedKey){object, hash, offset};
    if (stager->counts[stripe] == STRIPE_BATCH) store_stripe(stager, stripe);
}

void stager_settle(Stager *stager) {
    for (size_t stripe = 0; stripe < STRIPES; stripe++) {
        if (stager->counts[stripe]) store_stripe(stager, stripe);
    }
}
