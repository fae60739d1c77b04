/* Databases that are being loaded, unseen by clients until they replace the real ones. A zeroed
 * staging area is empty. */
#pragma once

#include "keyspace/database.h"

/* A key waits for this many more to arrive while its bucket is fetched from memory. */
enum { STAGING_DELAY = 16 };

typedef struct StagedKey {
    Object *object;
    uint64_t hash;
} StagedKey;

typedef struct Staging {
    Database **databases; /* NULL for one that has not been selected */
    size_t database_count;
    Database *selected;
    StagedKey waiting[STAGING_DELAY];
    size_t arrivals;
    Object *duplicate; /* the first key that came twice, found some keys later */
} Staging;

void staging_select(Staging *staging, size_t db);

/* Sizes the selected database, if it is still empty. */
void staging_expect(Staging *staging, size_t keys);

/* Takes the object. */
void staging_add(Staging *staging, Object *object);

/* Stores the keys that are waiting. */
void staging_settle(Staging *staging);

/* Behind the exclusive gate, once settled: replaces every database. */
void staging_commit(Staging *staging, Scope *scope);

/* Frees whatever was not committed. */
void staging_free(Staging *staging);
