/* The hash table behind keys, hashes, sets and sorted sets.
 *
 * It holds pointers to items that contain their own keys. A bucket is one cache line of eight
 * items with a byte of each one's hash, so a lookup usually reads one bucket and one item. It
 * resizes a few buckets at a time, as items come and go; lookups never change it. Callers pass
 * hash_bytes() of the key. A zeroed table is empty and owns nothing. */
#pragma once

#include "base/slice.h"

enum { BUCKET_SLOTS = 8, BUCKET_OVERFLOW = BUCKET_SLOTS };

/* Addresses have 48 bits, which is what fits nine of them: the items, and the next bucket. */
typedef struct Bucket {
    uint8_t tags[BUCKET_SLOTS]; /* zero for an empty slot */
#ifdef __SANITIZE_ADDRESS__     /* the leak checker follows only whole pointers */
    uint64_t address_low[BUCKET_SLOTS + 1];
#else
    uint32_t address_low[BUCKET_SLOTS + 1];
#endif
    uint16_t address_high[BUCKET_SLOTS + 1];
    uint8_t marks, flags; /* each has a bit for each slot, for the owner's use */
} Bucket;

typedef struct Table {
    Bucket *buckets;
    Bucket *retiring; /* during a resize, the former buckets */
    size_t count;
    uint32_t mask, retiring_mask;
    uint32_t retired;   /* former buckets below this have been moved */
    uint32_t overflows; /* buckets chained to others */
} Table;

/* Grows whenever this thread takes an item out of any table, and is never zero. While it stands
 * still, an item that the thread has found in a table that it holds is still there. */
extern _Thread_local uint64_t table_generation;

typedef Slice (*TableKeyOf)(const void *item);
typedef void (*TableVisit)(void *item, void *context);

static inline void *bucket_address(const Bucket *bucket, unsigned slot) {
    uintptr_t address = (uintptr_t)bucket->address_high[slot] << 32 | bucket->address_low[slot];
    return (void *)address; // NOLINT(performance-no-int-to-ptr)
}

/* A byte that is never zero. As a whole word, it needs no widening before it is spread. */
static inline uint64_t table_tag(uint64_t hash) {
    uint64_t tag = hash >> 56;
    return tag + (tag == 0);
}

/* Compares all eight tags at once: the top bit of each byte of the result marks a match. */
static inline uint64_t bucket_match(const Bucket *bucket, uint64_t tag) {
    const uint64_t low_bits = 0x7f7f7f7f7f7f7f7f;
    uint64_t difference = load64(bucket->tags) ^ (tag * 0x0101010101010101U);
    return ~(((difference & low_bits) + low_bits) | difference | low_bits);
}

/* Cheaper, for when only the first match is wanted: a borrow may mark false ones after it. */
static inline uint64_t bucket_match_roughly(const Bucket *bucket, uint64_t tag) {
    const uint64_t ones = 0x0101010101010101;
    uint64_t difference = load64(bucket->tags) ^ (tag * ones);
    return (difference - ones) & ~difference & ones << 7;
}

static inline unsigned bucket_first_match(uint64_t matches) {
    return (unsigned)__builtin_ctzll(matches) / 8;
}

/* The one chain in which this hash can be, or NULL if the table has no buckets. */
static inline Bucket *table_home(const Table *table, uint64_t hash) {
    if (UNLIKELY(table->retiring) && (hash & table->retiring_mask) >= table->retired) {
        return &table->retiring[hash & table->retiring_mask];
    }
    return table->buckets ? &table->buckets[hash & table->mask] : NULL;
}

/* Inlined, so that `key_of` is too. */
static ALWAYS_INLINE void *table_find(const Table *table, uint64_t hash, Slice key,
                                      TableKeyOf key_of) {
    const Bucket *bucket = table_home(table, hash);
    for (; bucket; bucket = bucket_address(bucket, BUCKET_OVERFLOW)) {
        uint64_t matches = bucket_match(bucket, table_tag(hash));
        for (; matches; matches &= matches - 1) {
            void *item = bucket_address(bucket, bucket_first_match(matches));
            if (LIKELY(slice_equal(key_of(item), key))) return item;
        }
    }
    return NULL;
}

/* First stage of a prefetch. It follows no pointer, so it needs no lock. */
static inline void table_prefetch_bucket(const Table *table, uint64_t hash) {
    uintptr_t address =
        (uintptr_t)PEEK(table->buckets) + (hash & PEEK(table->mask)) * sizeof(Bucket);
    PREFETCH((void *)address); // NOLINT(performance-no-int-to-ptr)
}

/* Second stage, from table_home(): starts loading the likely item and returns it. Otherwise it
 * starts loading the next bucket, moves `*bucket` to that, which may be none, and returns NULL. It
 * reads the bucket, so the table must not be changing. */
static ALWAYS_INLINE void *bucket_prefetch_item(const Bucket **bucket, uint64_t hash) {
    if (!*bucket) return NULL;
    uint64_t matches = bucket_match_roughly(*bucket, table_tag(hash));
    if (!matches) {
        *bucket = bucket_address(*bucket, BUCKET_OVERFLOW);
        PREFETCH(*bucket);
        return NULL;
    }
    char *item = bucket_address(*bucket, bucket_first_match(matches));
    PREFETCH(item);
    PREFETCH(item + CACHE_LINE / 2); /* a small item often straddles two lines */
    return item;
}

static inline void *table_prefetch_item(const Table *table, uint64_t hash) {
    const Bucket *bucket = table_home(table, hash);
    return bucket_prefetch_item(&bucket, hash);
}

/* The key must be absent. */
void table_insert(Table *table, uint64_t hash, void *item, TableKeyOf key_of);

/* In these three the item must be present. They compare addresses and never read it. */
void table_remove(Table *table, uint64_t hash, const void *item, TableKeyOf key_of);
void table_replace(Table *table, uint64_t hash, const void *item, void *replacement);
void table_mark(Table *table, uint64_t hash, const void *item, bool marked);

/* Flags are for a pass that must meet each item once. A new item has none, and a replacement keeps
 * it. The first returns false if the item had it already. */
bool table_flag(Table *table, uint64_t hash, const void *item);
bool table_is_flagged(const Table *table, uint64_t hash, const void *item);
void table_clear_flags(Table *table);

/* Sizes an empty table for so many items. */
void table_reserve(Table *table, size_t count);

/* Takes a resize one step further, for tables whose writes may have stopped. */
void table_step(Table *table, TableKeyOf key_of);

/* Empties the table, passing each item to `free_item` unless that is NULL. */
void table_free(Table *table, void (*free_item)(void *));

/* The memory of the buckets. */
size_t table_bytes(const Table *table);

/* Visits a few items and returns the next cursor; start with zero and stop at zero. Every item
 * that is present throughout is visited, however the table resizes between calls. `visit` must
 * not change the table. Cursors fit in 32 bits. */
uint32_t table_scan(const Table *table, uint32_t cursor, TableVisit visit, void *context);

/* The same, for marked items only. The others are not even read. */
uint32_t table_scan_marked(const Table *table, uint32_t cursor, TableVisit visit, void *context);

/* The same, for items without a flag, which it gives them. */
uint32_t table_scan_and_flag(Table *table, uint32_t cursor, TableVisit visit, void *context);

/* A nearly uniform choice, or NULL from an empty table. */
void *table_random(const Table *table);

/* Walks a table that does not change meanwhile: `TableWalk walk = {.table = table};` */
typedef struct TableWalk {
    const Table *table;
    const Bucket *bucket;
    uint64_t unvisited;
    size_t next_chain;
} TableWalk;

/* NULL at the end. */
void *table_next(TableWalk *walk);
