/* Databases that are being loaded, unseen by clients until they replace the real ones. Several
 * threads may fill them, each through a Stager. A zeroed staging area is empty. */
#pragma once

#include "keyspace/database.h"

/* A thread gathers keys by stripe, a range of partitions, and stores many at a time. That overlaps
 * their cache misses, and threads seldom trade a lock or a shard. */
enum { STRIPES = 64, STRIPE_BATCH = 64 };

typedef struct Staging {
    Database **databases; /* NULL for one that has not been asked for */
    size_t database_count;
    Lock stripe_locks[STRIPES];
} Staging;

typedef struct StagedKey {
    Object *object;
    uint64_t hash;
    uint64_t offset; /* in the snapshot */
} StagedKey;

typedef struct Stager {
    Staging *staging;
    Database *selected;
    StagedKey duplicate; /* the earliest that it found to be there already, some keys later */
    uint8_t counts[STRIPES];
    StagedKey waiting[STRIPES][STRIPE_BATCH];
} Stager;

/* For one thread only. */
Database *staging_database(Staging *staging, size_t db);

/* Behind the exclusive gate, once every stager has settled: replaces every database. */
void staging_commit(Staging *staging, Scope *scope);

/* Frees whatever was not committed. */
void staging_free(Staging *staging);

void stager_select(Stager *stager, Database *database);

/* Sizes the selected database, or one partition of it, if that is still empty. */
void stager_expect(Stager *stager, size_t keys);
void stager_expect_in(Stager *stager, size_t partition, size_t keys);

/* Takes the object. */
void stager_add(Stager *stager, Object *object, uint64_t offset);

/* Stores the keys that are waiting. */
void stager_settle(Stager *stager);
