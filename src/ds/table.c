#include "ds/table.h"

#include "base/background.h"
#include "base/check.h"
#include "base/hashing.h"
#include "base/memory.h"
#include "base/random.h"

enum {
    /* Buckets that one change moves. A resize is over long before the next can be due. A large
     * table's lasts for a whole pipeline of changes, each of which must therefore stay short. */
    STEP_BUCKETS = 32,
    LARGE_STEP_BUCKETS = 4,
    LARGE_BUCKETS = 256,
    PREFETCH_AHEAD = 2,
    KEY_REACH = CACHE_LINE / 2, /* an item's key may well end in the next line */
};

_Thread_local uint64_t table_generation = 1;

static const uint64_t all_slots = 0x8080808080808080;

static void set_address(Bucket *bucket, unsigned slot, const void *address) {
    ASSERT((uintptr_t)address >> 48 == 0);
    bucket->address_low[slot] = (uintptr_t)address;
    bucket->address_high[slot] = (uint16_t)((uintptr_t)address >> 32);
}

static Bucket *overflow_of(const Bucket *bucket) {
    return bucket_address(bucket, BUCKET_OVERFLOW);
}

static uint64_t occupied_slots(const Bucket *bucket) {
    return bucket_match(bucket, 0) ^ all_slots;
}

static bool is_marked(const Bucket *bucket, unsigned slot) {
    return bucket->marks >> slot & 1;
}

static bool is_flagged(const Bucket *bucket, unsigned slot) {
    return bucket->flags >> slot & 1;
}

static void set_mark(Bucket *bucket, unsigned slot, bool marked) {
    bucket->marks = (uint8_t)((bucket->marks & ~(1U << slot)) | (unsigned)marked << slot);
}

static void prefetch_items(const Bucket *bucket) {
    for (unsigned slot = 0; slot <= BUCKET_OVERFLOW; slot++) {
        uintptr_t item = (uintptr_t)bucket_address(bucket, slot);
        PREFETCH((void *)item);               // NOLINT(performance-no-int-to-ptr)
        PREFETCH((void *)(item + KEY_REACH)); // NOLINT(performance-no-int-to-ptr)
    }
}

/* Chains are numbered across the current buckets and then the retiring ones. */
static size_t chain_count(const Table *table) {
    if (!table->buckets) return 0;
    return (size_t)table->mask + 1 + (table->retiring ? (size_t)table->retiring_mask + 1 : 0);
}

static Bucket *chain_at(const Table *table, size_t index) {
    return index <= table->mask ? &table->buckets[index]
                                : &table->retiring[index - table->mask - 1];
}

static void place(Table *table, Bucket *bucket, uint8_t tag, void *item, bool marked,
                  bool flagged) {
    uint64_t vacant;
    while (!(vacant = bucket_match(bucket, 0))) {
        if (!overflow_of(bucket)) {
            set_address(bucket, BUCKET_OVERFLOW, NEW(Bucket));
            BUMP(table->overflows, 1);
        }
        bucket = overflow_of(bucket);
    }
    unsigned slot = bucket_first_match(vacant);
    bucket->tags[slot] = tag;
    set_address(bucket, slot, item);
    set_mark(bucket, slot, marked);
    if (UNLIKELY(flagged)) bucket->flags |= 1U << slot;
}

static void clear_chain(Table *table, Bucket *head) {
    for (Bucket *bucket = overflow_of(head), *next; bucket; bucket = next) {
        next = overflow_of(bucket);
        mem_free(bucket);
        BUMP(table->overflows, -1);
    }
    *head = (Bucket){0};
}

static void retire_chain(Table *table, uint32_t index, TableKeyOf key_of) {
    bool growing = table->mask > table->retiring_mask;
    for (Bucket *bucket = &table->retiring[index]; bucket; bucket = overflow_of(bucket)) {
        for (uint64_t slots = occupied_slots(bucket); slots; slots &= slots - 1) {
            unsigned slot = bucket_first_match(slots);
            void *item = bucket_address(bucket, slot);
            uint64_t hash = growing ? hash_bytes(key_of(item)) : index;
            Bucket *home = &table->buckets[hash & table->mask];
            place(table, home, bucket->tags[slot], item, is_marked(bucket, slot),
                  is_flagged(bucket, slot));
        }
    }
    clear_chain(table, &table->retiring[index]);
}

static void retire_chains(Table *table, unsigned count, TableKeyOf key_of) {
    uint32_t last = table->retiring_mask;
    for (unsigned step = 0; step < count && table->retired <= last; step++) {
        prefetch_items(&table->retiring[(table->retired + PREFETCH_AHEAD) & last]);
        retire_chain(table, table->retired++, key_of);
    }
    if (table->retired > last) {
        background_discard(table->retiring);
        POKE(table->retiring, NULL);
    }
}

void table_step(Table *table, TableKeyOf key_of) {
    if (table->retiring) retire_chains(table, STEP_BUCKETS, key_of);
}

static NOINLINE void step_for_change(Table *table, TableKeyOf key_of) {
    bool large = table->retiring_mask >= LARGE_BUCKETS;
    retire_chains(table, large ? LARGE_STEP_BUCKETS : STEP_BUCKETS, key_of);
}

static NOINLINE void start_resize(Table *table, size_t buckets) {
    CHECK(buckets <= (size_t)1 << 31);
    POKE(table->retiring, table->buckets);
    POKE(table->retiring_mask, table->mask);
    table->retired = 0;
    POKE(table->buckets, mem_alloc_zeroed(buckets * sizeof(Bucket)));
    POKE(table->mask, (uint32_t)(buckets - 1));
}

/* The table doubles at as many items as slots. One in seven is in a chained bucket by then. */
static size_t capacity_of(size_t buckets) {
    return buckets * BUCKET_SLOTS;
}

void table_reserve(Table *table, size_t count) {
    if (table->buckets || count == 0) return;
    size_t buckets = 1;
    while (capacity_of(buckets) < count) buckets *= 2;
    start_resize(table, buckets);
}

void table_insert(Table *table, uint64_t hash, void *item, TableKeyOf key_of) {
    size_t buckets = (size_t)table->mask + 1;
    if (UNLIKELY(!table->buckets)) {
        start_resize(table, 1);
    } else if (UNLIKELY(table->count >= capacity_of(buckets)) && !table->retiring) {
        start_resize(table, 2 * buckets);
    }
    if (UNLIKELY(table->retiring)) step_for_change(table, key_of);
    ASSERT(table->buckets);
    place(table, table_home(table, hash), (uint8_t)table_tag(hash), item, false, false);
    BUMP(table->count, 1);
}

typedef struct Position {
    Bucket *bucket, *previous;
    unsigned slot;
} Position;

static ALWAYS_INLINE Position locate(const Table *table, uint64_t hash, const void *item) {
    Position at = {.bucket = table_home(table, hash)};
    for (;; at.previous = at.bucket, at.bucket = overflow_of(at.bucket)) {
        CHECK(at.bucket);
        uint64_t matches = bucket_match(at.bucket, table_tag(hash));
        for (; matches; matches &= matches - 1) {
            at.slot = bucket_first_match(matches);
            if (bucket_address(at.bucket, at.slot) == item) return at;
        }
    }
}

void table_remove(Table *table, uint64_t hash, const void *item, TableKeyOf key_of) {
    Position at = locate(table, hash, item);
    table_generation++;
    at.bucket->tags[at.slot] = 0;
    set_address(at.bucket, at.slot, NULL);
    set_mark(at.bucket, at.slot, false);
    at.bucket->flags &= ~(1U << at.slot);
    if (at.previous && !occupied_slots(at.bucket)) {
        set_address(at.previous, BUCKET_OVERFLOW, overflow_of(at.bucket));
        mem_free(at.bucket);
        BUMP(table->overflows, -1);
    }
    BUMP(table->count, -1);
    if (table->count == 0) {
        table_free(table, NULL);
        return;
    }
    if (table->count <= table->mask && !table->retiring) start_resize(table, table->mask / 2 + 1);
    if (UNLIKELY(table->retiring)) step_for_change(table, key_of);
}

void table_replace(Table *table, uint64_t hash, const void *item, void *replacement) {
    Position at = locate(table, hash, item);
    table_generation++;
    set_address(at.bucket, at.slot, replacement);
}

void table_mark(Table *table, uint64_t hash, const void *item, bool marked) {
    Position at = locate(table, hash, item);
    set_mark(at.bucket, at.slot, marked);
}

bool table_flag(Table *table, uint64_t hash, const void *item) {
    Position at = locate(table, hash, item);
    if (is_flagged(at.bucket, at.slot)) return false;
    at.bucket->flags |= 1U << at.slot;
    return true;
}

bool table_is_flagged(const Table *table, uint64_t hash, const void *item) {
    Position at = locate(table, hash, item);
    return is_flagged(at.bucket, at.slot);
}

void table_clear_flags(Table *table) {
    for (size_t i = 0; i < chain_count(table); i++) {
        for (Bucket *bucket = chain_at(table, i); bucket; bucket = overflow_of(bucket)) {
            bucket->flags = 0;
        }
    }
}

void table_free(Table *table, void (*free_item)(void *)) {
    TableWalk walk = {.table = table};
    table_generation++;
    for (void *item; free_item && (item = table_next(&walk));) free_item(item);
    for (size_t i = 0; table->overflows && i < chain_count(table); i++) {
        clear_chain(table, chain_at(table, i));
    }
    mem_free(table->buckets);
    mem_free(table->retiring);
    POKE(table->buckets, NULL);
    POKE(table->mask, 0);
    POKE(table->retiring, NULL);
    POKE(table->count, 0);
}

/* A report may ask while another thread changes the table. */
size_t table_bytes(const Table *table) {
    if (!PEEK(table->buckets)) return 0;
    size_t retiring = PEEK(table->retiring) ? (size_t)PEEK(table->retiring_mask) + 1 : 0;
    return ((size_t)PEEK(table->mask) + 1 + retiring + PEEK(table->overflows)) * sizeof(Bucket);
}

/* Counts with the index's bits reversed. The buckets into which one splits are then adjacent in
 * the order, so what a cursor has passed is the same set of hashes at every size. */
static uint32_t next_cursor(uint32_t cursor, uint32_t mask) {
    uint32_t zeros = ~cursor & mask;
    if (!zeros) return 0;
    uint32_t highest = 1U << (31 - __builtin_clz(zeros));
    return (cursor & (highest - 1)) | highest;
}

typedef enum Selection { ALL_ITEMS, MARKED_ITEMS, UNFLAGGED_ITEMS } Selection;

static ALWAYS_INLINE void visit_chain(Bucket *bucket, Selection selection, TableVisit visit,
                                      void *context) {
    bool marked_only = selection == MARKED_ITEMS;
    for (; bucket; bucket = overflow_of(bucket)) {
        if (marked_only && !bucket->marks) continue;
        if (!marked_only) prefetch_items(bucket); /* for a first or chained one, nobody has yet */
        for (uint64_t slots = occupied_slots(bucket); slots; slots &= slots - 1) {
            unsigned slot = bucket_first_match(slots);
            if (selection == UNFLAGGED_ITEMS) {
                if (is_flagged(bucket, slot)) continue;
                bucket->flags |= 1U << slot;
            }
            if (!marked_only || is_marked(bucket, slot))
                visit(bucket_address(bucket, slot), context);
        }
    }
}

static ALWAYS_INLINE uint32_t scan(const Table *table, uint32_t cursor, Selection selection,
                                   TableVisit visit, void *context) {
    if (!table->buckets) return 0;
    /* During a resize, one step covers a bucket of the smaller array and its kin in the larger. */
    uint32_t mask = table->retiring ? MIN(table->mask, table->retiring_mask) : table->mask;
    size_t stride = (size_t)mask + 1;
    uint32_t next = next_cursor(cursor, mask);
    if (selection != MARKED_ITEMS || table->buckets[next].marks)
        prefetch_items(&table->buckets[next]);
    PREFETCH(&table->buckets[next_cursor(next, mask)]);
    for (size_t i = cursor & mask; i <= table->mask; i += stride) {
        visit_chain(&table->buckets[i], selection, visit, context);
    }
    for (size_t i = cursor & mask; table->retiring && i <= table->retiring_mask; i += stride) {
        visit_chain(&table->retiring[i], selection, visit, context);
    }
    return next;
}

uint32_t table_scan(const Table *table, uint32_t cursor, TableVisit visit, void *context) {
    return scan(table, cursor, ALL_ITEMS, visit, context);
}

uint32_t table_scan_marked(const Table *table, uint32_t cursor, TableVisit visit, void *context) {
    return scan(table, cursor, MARKED_ITEMS, visit, context);
}

uint32_t table_scan_and_flag(Table *table, uint32_t cursor, TableVisit visit, void *context) {
    return scan(table, cursor, UNFLAGGED_ITEMS, visit, context);
}

/* Draws slots until one is full. Each of a chain's first two buckets is as likely as any other;
 * the rare deeper ones share their chance with the second. */
void *table_random(const Table *table) {
    while (table->count) {
        const Bucket *bucket = chain_at(table, random_below(chain_count(table)));
        uint64_t bits = random_next();
        unsigned slot = bits % BUCKET_SLOTS;
        bits /= BUCKET_SLOTS;
        if (table->overflows && (bits & 1)) {
            bucket = overflow_of(bucket);
            while (bucket && overflow_of(bucket) && ((bits >>= 1) & 1))
                bucket = overflow_of(bucket);
        }
        if (bucket && bucket->tags[slot]) return bucket_address(bucket, slot);
    }
    return NULL;
}

void *table_next(TableWalk *walk) {
    while (!walk->unvisited) {
        walk->bucket = walk->bucket ? overflow_of(walk->bucket) : NULL;
        if (!walk->bucket) {
            size_t chains = chain_count(walk->table);
            if (walk->next_chain == chains) return NULL;
            if (walk->next_chain + PREFETCH_AHEAD < chains) {
                prefetch_items(chain_at(walk->table, walk->next_chain + PREFETCH_AHEAD));
            }
            walk->bucket = chain_at(walk->table, walk->next_chain++);
            ASSERT(walk->bucket);
        }
        walk->unvisited = occupied_slots(walk->bucket);
    }
    unsigned slot = bucket_first_match(walk->unvisited);
    walk->unvisited &= walk->unvisited - 1;
    return bucket_address(walk->bucket, slot);
}
