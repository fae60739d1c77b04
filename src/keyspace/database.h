/* The numbered databases, each with a table of keys in every partition. */
#pragma once

#include "keyspace/scope.h"
#include "types/object.h"

/* One database's keys in one partition. Those with a deadline or timers are marked in the table,
 * so expiry needs no index of its own. */
typedef struct Shard {
    Table table;
    uint32_t with_deadline, with_timers;
    int64_t earliest;      /* nothing here expires before this; zero if nothing does at all */
    uint64_t deadline_sum; /* for the average time to live */
} Shard;

_Static_assert(sizeof(Shard) == CACHE_LINE, "a shard is one cache line");

typedef struct Database {
    Shard shards[PARTITIONS];
    uint32_t sweep_cursors[PARTITIONS];
    bool used;                    /* it has had a key since it was last emptied */
    char padding[CACHE_LINE - 1]; /* keeps the shards of the next database on whole lines */
} Database;

extern Database **databases;

void databases_init(void);
int database_count(void);

static inline Shard *database_shard(int db, uint64_t hash) {
    return &databases[db]->shards[partition_of(hash)];
}

/* Bounded so that a shard's sum can't overflow: 2^42 milliseconds is in the year 2109. */
static inline uint64_t deadline_summand(int64_t deadline) {
    return (uint64_t)MIN(deadline, (int64_t)1 << 42);
}

/* Visits some keys, locking a partition at a time, and returns the next cursor; zero ends the
 * scan. It stops once about `wanted` keys have been visited. */
uint64_t database_scan(const Scope *scope, uint64_t cursor, size_t wanted, TableVisit visit,
                       void *context);

/* The rest need the exclusive gate. */

typedef struct DatabaseTotals {
    size_t keys, with_deadline, with_timers;
    size_t table_bytes, resizing_tables;
    int64_t average_ttl;
} DatabaseTotals;

DatabaseTotals database_totals(int db);
size_t database_size(int db);

/* NULL if it is empty. The key may have expired. */
Object *database_random(int db);

/* These two tell the keyspace's listeners, and count as changes. */
void database_flush(Scope *scope, int db, bool in_background);
void database_swap(Scope *scope, int first, int second);
