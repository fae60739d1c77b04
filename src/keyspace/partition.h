/* The keyspace is split into partitions by the key's name. A partition's lock (keyspace/locks.h)
 * guards its keys in every database, and whatever else is filed under those keys. */
#pragma once

#include "base/hashing.h"
#include "keyspace/slot.h"

enum { FEWEST_PARTITIONS = 1024, MOST_PARTITIONS = SLOT_COUNT };

typedef enum Placement {
    PLACED_BY_KEY,
    PLACED_BY_TAG,  /* keys with one hash tag share a partition */
    PLACED_BY_SLOT, /* a partition is a cluster's slot */
} Placement;

/* Fixed before there is any key. The count is a power of two. */
extern Placement placement;
extern unsigned partition_count, partition_mask;

void partitions_init(Placement chosen, unsigned count);

uint64_t key_hash_placed(Slice name);

/* The same, for a caller that knows the placement to be by slot. */
static inline uint64_t key_hash_by_slot(Slice name) {
    uint64_t slot = key_slot(name);
    return (hash_bytes(name) & ~((uint64_t)(SLOT_COUNT - 1) << 32)) | slot << 32;
}

/* As hash_bytes(), but for the bits that choose the partition. Tables don't use those. */
static inline uint64_t key_hash(Slice name) {
    return LIKELY(placement == PLACED_BY_KEY) ? hash_bytes(name) : key_hash_placed(name);
}

static inline unsigned partition_of(uint64_t hash) {
    return (hash >> 32) & partition_mask;
}
