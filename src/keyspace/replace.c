#include "keyspace/replace.h"

#include "base/background.h"
#include "base/memory.h"
#include "keyspace/key.h"

uint64_t database_flush_count;

typedef struct Detached {
    size_t keys, count;
    Table tables[];
} Detached;

static void detach_table(Detached *detached, int db, unsigned partition) {
    Database *database = databases[db];
    if (!capture_is_running || !capture_adopt(db, partition)) {
        detached->tables[detached->count++] = database->shards[partition].table;
    }
    database->shards[partition] = (Shard){0};
    database_sweep_cursors(database)[partition] = 0;
}

static Detached *detach_tables(int db, size_t keys) {
    Database *database = databases[db];
    size_t count = 0;
    FOR_EACH_SHARD (partition, database) count++;
    Detached *detached = mem_alloc(sizeof *detached + count * sizeof(Table));
    *detached = (Detached){keys};
    FOR_EACH_SHARD (partition, database) detach_table(detached, db, partition);
    if (capture_is_running) capture_after_flush(db);
    return detached;
}

static void free_object(void *object) {
    object_free(object);
}

static void free_detached(Detached *detached) {
    for (size_t i = 0; i < detached->count; i++) table_free(&detached->tables[i], free_object);
    mem_free(detached);
}

static void free_in_background(void *detached) {
    int64_t keys = (int64_t)((Detached *)detached)->keys;
    free_detached(detached);
    gauge_add(GAUGE_LAZY_FREE_PENDING, -keys);
}

static void dispose(Detached *detached, bool in_background) {
    if (in_background) {
        gauge_add(GAUGE_LAZY_FREE_PENDING, (int64_t)detached->keys);
        counter_add(COUNT_LAZY_FREED, detached->keys);
        background_run(free_in_background, detached);
    } else {
        free_detached(detached);
    }
}

void database_flush(Scope *scope, int db, bool in_background) {
    Database *database = databases[db];
    size_t keys = database_size(db);
    database_flush_count++;
    keyspace_hooks.replacing(scope, db, ANY_DB);
    scope_changed(scope, keys);
    if (!database_is_used(db)) return;
    Detached *detached = detach_tables(db, keys);
    database->summary = (DatabaseSummary){0};
    database->used = false;
    database_relist(db);
    dispose(detached, in_background);
}

static void tell_of_each_key(Scope *scope, int db, Table *table) {
    TableWalk walk = {.table = table};
    for (const Object *object; (object = table_next(&walk));) {
        Slice name = object_key(object);
        Key key = {{{.table = table, .hash = key_hash(name)}}, name, scope, db};
        keyspace_hooks.changed(&key);
    }
}

void database_flush_shard(Scope *scope, int db, unsigned partition, bool in_background) {
    Database *database = databases[db];
    Table *table = &database->shards[partition].table;
    if (!table->count) return;
    scope_changed(scope, table->count);
    if (keyspace_has_listeners()) tell_of_each_key(scope, db, table);
    Detached *detached = mem_alloc(sizeof *detached + sizeof(Table));
    *detached = (Detached){table->count};
    detach_table(detached, db, partition);
    database_vacate(database, partition);
    table_generation++;
    dispose(detached, in_background);
}

void database_swap(Scope *scope, int first, int second) {
    keyspace_hooks.replacing(scope, first, second);
    keyspace_hooks.replacing(scope, second, first);
    Database *held = databases[first];
    databases[first] = databases[second];
    databases[second] = held;
    if (capture_is_running) capture_after_swap(first, second);
    database_relist(first);
    database_relist(second);
    scope_changed(scope, 1);
}

void database_install(Scope *scope, int db, const Database *filled) {
    Database *database = databases[db];
    database->summary = filled->summary;
    for (unsigned partition = 0; partition < partition_count; partition++) {
        if (!filled->shards[partition].table.buckets) continue;
        database->shards[partition] = filled->shards[partition];
        database_occupy(db, partition);
    }
    keyspace_hooks.replacing(scope, db, ANY_DB);
}
