#include "keyspace/partition.h"

PartitionLock partition_locks[PARTITIONS];

static ALWAYS_INLINE void for_each_lock(const PartitionSet *set, void (*act)(Lock *)) {
    if (chaos_removes(CHAOS_PLAN_LOCKS)) return;
    for (unsigned word = 0; word < COUNT_OF(set->bits); word++) {
        for (uint64_t bits = set->bits[word]; bits; bits &= bits - 1) {
            act(partition_lock(word * 64 + (unsigned)__builtin_ctzll(bits)));
        }
    }
}

void partition_set_lock(const PartitionSet *set) {
    for_each_lock(set, lock_acquire);
}

void partition_set_unlock(const PartitionSet *set) {
    for_each_lock(set, lock_release);
}
