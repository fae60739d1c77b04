#include "persist/staging.h"

#include "keyspace/key.h"
#include "keyspace/replace.h"

void staging_select(Staging *staging, size_t db) {
    staging_settle(staging);
    if (db >= staging->database_count) {
        staging->databases = mem_resize(staging->databases, (db + 1) * sizeof(void *));
        while (staging->database_count <= db) staging->databases[staging->database_count++] = NULL;
    }
    if (!staging->databases[db]) staging->databases[db] = NEW(Database);
    staging->selected = staging->databases[db];
}

void staging_expect(Staging *staging, size_t keys) {
    if (keys <= (size_t)PARTITIONS * BUCKET_SLOTS) return;
    for (size_t i = 0; i < PARTITIONS; i++) {
        table_reserve(&staging->selected->shards[i].table, keys / PARTITIONS);
    }
}

static Shard *shard_of(const Staging *staging, uint64_t hash) {
    return &staging->selected->shards[partition_of(hash)];
}

static void store(Staging *staging, StagedKey key) {
    Shard *shard = shard_of(staging, key.hash);
    if (LIKELY(!table_find(&shard->table, key.hash, object_key(key.object), object_table_key))) {
        shard_insert(staging->selected, shard, key.hash, key.object);
    } else if (staging->duplicate) {
        object_free(key.object);
    } else {
        staging->duplicate = key.object;
    }
}

void staging_add(Staging *staging, Object *object) {
    StagedKey *place = &staging->waiting[staging->arrivals++ % STAGING_DELAY];
    if (place->object) store(staging, *place);
    *place = (StagedKey){object, hash_bytes(object_key(object))};
    table_prefetch_bucket(&shard_of(staging, place->hash)->table, place->hash);
}

void staging_settle(Staging *staging) {
    for (size_t i = 0; i < STAGING_DELAY; i++) {
        if (staging->waiting[i].object) store(staging, staging->waiting[i]);
        staging->waiting[i].object = NULL;
    }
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
    staging_settle(staging);
    for (size_t db = 0; db < staging->database_count; db++) {
        Database *database = staging->databases[db];
        for (size_t i = 0; database && i < PARTITIONS; i++) {
            table_free(&database->shards[i].table, free_item);
        }
        mem_free(database);
    }
    mem_free(staging->databases);
    if (staging->duplicate) object_free(staging->duplicate);
    *staging = (Staging){0};
}
