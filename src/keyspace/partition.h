/* The keyspace is split into partitions by the hash of the key. A partition's lock guards its keys
 * in every database, and whatever else is filed under those keys. */
#pragma once

#include "base/lock.h"

enum { PARTITIONS = 1024 };

typedef struct PartitionLock {
    Lock lock;
} CACHE_ALIGNED PartitionLock;

extern PartitionLock partition_locks[PARTITIONS];

/* The one map from key to partition. Tables use the hash's low 32 and top 8 bits. */
static inline unsigned partition_of(uint64_t hash) {
    return (hash >> 32) % PARTITIONS;
}

static inline Lock *partition_lock(unsigned partition) {
    return &partition_locks[partition].lock;
}

/* Zeroed, it is empty. */
typedef struct PartitionSet {
    uint64_t bits[PARTITIONS / 64];
} PartitionSet;

static inline void partition_set_add(PartitionSet *set, unsigned partition) {
    set->bits[partition / 64] |= (uint64_t)1 << (partition % 64);
}

/* Locks in ascending order, which is what rules out deadlock. */
void partition_set_lock(const PartitionSet *set);
void partition_set_unlock(const PartitionSet *set);
