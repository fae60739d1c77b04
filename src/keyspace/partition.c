#include "keyspace/partition.h"

Placement placement;
unsigned partition_count = FEWEST_PARTITIONS, partition_mask = FEWEST_PARTITIONS - 1;

void partitions_init(Placement chosen, unsigned count) {
    placement = chosen;
    partition_count = count;
    partition_mask = count - 1;
}

Slice key_tag(Slice name) {
    const char *end = name.data + name.length;
    const char *open = name.length ? memchr(name.data, '{', name.length) : NULL;
    const char *close = open ? memchr(open, '}', (size_t)(end - open)) : NULL;
    return close && close > open + 1 ? (Slice){open + 1, (size_t)(close - open - 1)} : name;
}

static uint64_t in_partition(uint64_t hash, unsigned partition) {
    return hash ^ (uint64_t)(partition_of(hash) ^ partition) << 32;
}

uint64_t key_hash_placed(Slice name) {
    uint64_t hash = hash_bytes(name);
    Slice tag = key_tag(name);
    return tag.length == name.length ? hash : in_partition(hash, partition_of(hash_bytes(tag)));
}
