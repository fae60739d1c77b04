/* The numbered databases, each with a table of keys in every partition. Which databases and shards
 * hold keys is kept in bitmaps, so that work on the whole keyspace skips the empty ones unread. */
#pragma once

#include "base/lock.h"
#include "keyspace/big_list.h"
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

/* A time that is always due. */
enum { LONG_AGO = 1 };

/* Shards are counted in groups, and a group again only once it has changed. */
enum { SHARDS_IN_GROUP = 64, MOST_GROUPS = MOST_PARTITIONS / SHARDS_IN_GROUP };

typedef struct Subtotals {
    size_t keys, with_deadline, with_timers, table_bytes, resizing_tables;
    size_t deadlines_summed;
    double deadline_sum;
} Subtotals;

/* What the shards add up to. Holders of any partition may write here, but seldom need to. */
typedef struct DatabaseSummary {
    uint64_t occupied[MOST_PARTITIONS / 64]; /* a bit for each shard that has keys, or lately had */
    bool counted[MOST_GROUPS];               /* the group's subtotals hold */
    _Atomic int64_t earliest;                /* as a shard's, but see `hand` */
    _Atomic bool untidy;                     /* a shard may be resizing, or have become empty */
    _Atomic bool timed;                      /* something in it has had a deadline */

    /* The sweep's. */
    Lock hand_lock;
    _Atomic unsigned hand;       /* unless zero, the two fields above omit shards from here on */
    _Atomic unsigned unfinished; /* one more than the partition to go back to, or zero */
    _Atomic int64_t rests_until_ms;

    BigList biggest;
} DatabaseSummary;

typedef struct Database {
    DatabaseSummary summary;
    bool used;        /* it has had a key since it was last flushed */
    char padding[23]; /* keeps the shards on whole lines */
    Shard shards[];   /* one for each partition, then the sweep's cursors, then subtotals */
} Database;

_Static_assert(sizeof(Database) % CACHE_LINE == 0, "see the padding");

static inline size_t database_bytes(void) {
    return sizeof(Database) + partition_count * (sizeof(Shard) + sizeof(uint32_t)) +
           partition_count / SHARDS_IN_GROUP * sizeof(Subtotals);
}

static inline uint32_t *database_sweep_cursors(const Database *database) {
    return (uint32_t *)(database->shards + partition_count);
}

extern Database **databases;

void databases_init(void);
int database_count(void);

/* The databases that are used. */

int databases_used(void);
bool database_is_used(int db);

/* The first from `db` on, or database_count(). */
int database_next_used(int db);

/* The same, going on at the start. There must be one. */
int database_next_used_around(int db);

/* Behind the exclusive gate, after `used` has changed for this number. */
void database_relist(int db);

/* The shards that may have keys. */

/* The first from `partition` on, or partition_count. */
unsigned database_next_shard(const Database *database, unsigned partition);

#define FOR_EACH_SHARD(partition, database)                                                        \
    for (unsigned(partition) = database_next_shard(database, 0); (partition) < partition_count;    \
         (partition) = database_next_shard(database, (partition) + 1))

/* The same, without the partitions that are hidden. */
unsigned database_next_visible_shard(const Database *database, unsigned partition);

#define FOR_EACH_VISIBLE_SHARD(partition, database)                                                \
    for (unsigned(partition) = database_next_visible_shard(database, 0);                           \
         (partition) < partition_count;                                                            \
         (partition) = database_next_visible_shard(database, (partition) + 1))

/* Behind the exclusive gate, for a slot that is being imported. In every database its keys are left
 * out of sizes, surveys, scans, random picks, expiry and eviction. They can be reached by name, and
 * are saved and flushed. */
void databases_hide(unsigned partition, bool hidden);

static inline bool database_has_shard(const Database *database, unsigned partition) {
    return PEEK(database->summary.occupied[partition / 64]) >> (partition % 64) & 1;
}

/* Holding the partition: before its first key comes, and some time after its last has gone. */
void database_occupy(int db, unsigned partition);
void database_vacate(Database *database, unsigned partition);

/* These call the sweep, once the shard itself shows the need. A time of zero is none. */
void database_expect(Database *database, int64_t time);
void database_note_untidy(Database *database);

/* Holding the partition, when any of a shard's counts changes. It stores once between two reports,
 * so the line stays shared. */
static ALWAYS_INLINE void database_outdate_totals(Database *database, unsigned partition) {
    bool *counted = &database->summary.counted[partition / SHARDS_IN_GROUP];
    if (UNLIKELY(PEEK(*counted))) POKE(*counted, false);
}

static inline Shard *database_shard(int db, uint64_t hash) {
    return &databases[db]->shards[partition_of(hash)];
}

/* Bounded so that a shard's sum can't overflow: 2^42 milliseconds is in the year 2109. */
static inline uint64_t deadline_summand(int64_t deadline) {
    return (uint64_t)MIN(deadline, (int64_t)1 << 42);
}

/* Visits some keys, locking a partition at a time, and returns the next cursor; zero ends the
 * scan. It stops once about `wanted` keys have been visited, and before partition `end`. */
uint64_t database_scan(const Scope *scope, uint64_t cursor, unsigned end, size_t wanted,
                       TableVisit visit, void *context);

typedef struct DatabaseTotals {
    size_t keys, with_deadline, with_timers;
    size_t table_bytes, resizing_tables;
    int64_t average_ttl;
} DatabaseTotals;

/* Inside the gate, holding no partition, for one thread at a time. It waits for nobody, so it may
 * count part of a command that is running; all that have ended are counted. */
DatabaseTotals database_survey(const Scope *scope, int db);

/* The rest need the exclusive gate. */

DatabaseTotals database_totals(int db);
size_t database_size(int db);
bool databases_have_keys(void);

/* NULL if it is empty. The key may have expired. */
Object *database_random(int db);
