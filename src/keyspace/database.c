#include "keyspace/database.h"

#include "base/background.h"
#include "base/clock.h"
#include "base/pages.h"
#include "base/random.h"
#include "keyspace/key.h"

Database **databases;

/* A database costs no memory until it has keys. */
void databases_init(void) {
    size_t count = (size_t)database_count();
    Database *all = pages_map_sparse(count * sizeof(Database));
    databases = mem_alloc(count * sizeof(void *));
    for (size_t db = 0; db < count; db++) databases[db] = &all[db];
}

int database_count(void) {
    return (int)data_settings.databases;
}

typedef struct CountingVisit {
    TableVisit visit;
    void *context;
    size_t count;
} CountingVisit;

static void visit_and_count(void *object, void *context) {
    CountingVisit *counting = context;
    counting->count++;
    counting->visit(object, counting->context);
}

/* A cursor is the table's cursor times PARTITIONS, plus the partition. Empty partitions cost too
 * little to count, so a small keyspace is scanned in few calls. */
uint64_t database_scan(const Scope *scope, uint64_t cursor, size_t wanted, TableVisit visit,
                       void *context) {
    const Database *database = databases[scope->db];
    CountingVisit counting = {visit, context, 0};
    uint32_t position = (uint32_t)(cursor / PARTITIONS);
    for (unsigned partition = cursor % PARTITIONS; partition < PARTITIONS; partition++) {
        const Table *table = &database->shards[partition].table;
        /* Even an empty one is locked: a transaction may be between deleting and setting a key. */
        scope_lock(scope, partition);
        if (table->count && counting.count >= wanted) {
            scope_unlock(scope, partition);
            return partition;
        }
        do {
            position = table_scan(table, position, visit_and_count, &counting);
        } while (position && counting.count < wanted);
        scope_unlock(scope, partition);
        if (position) return (uint64_t)position * PARTITIONS + partition;
    }
    return 0;
}

DatabaseTotals database_totals(int db) {
    DatabaseTotals totals = {0};
    double deadline_sum = 0;
    for (size_t i = 0; databases[db]->used && i < PARTITIONS; i++) {
        const Shard *shard = &databases[db]->shards[i];
        totals.keys += shard->table.count;
        totals.with_deadline += shard->with_deadline;
        totals.with_timers += shard->with_timers;
        totals.table_bytes += table_bytes(&shard->table);
        totals.resizing_tables += shard->table.retiring != NULL;
        deadline_sum += (double)shard->deadline_sum;
    }
    if (totals.with_deadline) {
        int64_t average = (int64_t)(deadline_sum / (double)totals.with_deadline);
        totals.average_ttl = MAX(average - clock_now(), 0);
    }
    return totals;
}

size_t database_size(int db) {
    size_t keys = 0;
    for (size_t i = 0; databases[db]->used && i < PARTITIONS; i++) {
        keys += databases[db]->shards[i].table.count;
    }
    return keys;
}

Object *database_random(int db) {
    size_t size = database_size(db);
    if (!size) return NULL;
    const Shard *shard = databases[db]->shards;
    for (size_t rank = random_below(size); rank >= shard->table.count; shard++) {
        rank -= shard->table.count;
    }
    return table_random(&shard->table);
}

static void free_object(void *object) {
    object_free(object);
}

static void free_keys(Database *database) {
    for (size_t i = 0; i < PARTITIONS; i++) table_free(&database->shards[i].table, free_object);
}

static void free_detached(void *detached) {
    Database *database = detached;
    int64_t keys = 0;
    for (size_t i = 0; i < PARTITIONS; i++) keys += (int64_t)database->shards[i].table.count;
    free_keys(database);
    mem_free(database);
    gauge_add(GAUGE_LAZY_FREE_PENDING, -keys);
}

static void *detach(const Database *database) {
    return memcpy(mem_alloc(sizeof *database), database, sizeof *database);
}

void database_flush(Scope *scope, int db, bool in_background) {
    Database *database = databases[db];
    size_t keys = database_size(db);
    keyspace_hooks.replacing(scope, db, ANY_DB);
    scope_changed(scope, keys);
    if (!database->used) return;
    if (in_background) {
        gauge_add(GAUGE_LAZY_FREE_PENDING, (int64_t)keys);
        counter_add(COUNT_LAZY_FREED, keys);
        background_run(free_detached, detach(database));
    } else {
        free_keys(database);
    }
    memset(database, 0, sizeof *database);
}

void database_swap(Scope *scope, int first, int second) {
    keyspace_hooks.replacing(scope, first, second);
    keyspace_hooks.replacing(scope, second, first);
    Database *held = databases[first];
    databases[first] = databases[second];
    databases[second] = held;
    scope_changed(scope, 1);
}
