#include "keyspace/partition.h"

Placement placement;
unsigned partition_count = FEWEST_PARTITIONS, partition_mask = FEWEST_PARTITIONS - 1;

void partitions_init(Placement chosen, unsigned count) {
    placement = chosen;
    partition_count = count;
    partition_mask = count - 1;
}

static uint64_t in_partition(uint64_t hash, unsigned partition) {
    return hash ^ (uint64_t)(partition_of(hash) ^ partition) << 32;
}

uint64_t key_hash_placed(Slice name) {
    if (placement == PLACED_BY_SLOT) return key_hash_by_slot(name);
    uint64_t hash = hash_bytes(name);
    Slice tag = key_tag(name);
    return tag.length == name.length ? hash : in_partition(hash, partition_of(hash_bytes(tag)));
}
