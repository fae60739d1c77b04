/* Eviction: deletes the keys that the policy values least until memory is within the limit.
 *
 * A hand goes round each database's tables, as a clock's does, and compares every key that it
 * passes with the last 64. With maxmemory-samples at 5, a key goes if it is in the worst fifth of
 * them. So a key is judged and deleted under one lock, no name is copied into a pool, the reads
 * can be prefetched, and no bad key can hide for more than a lap. The hand that moves next is the
 * one whose worst fifth is worth least. */
#pragma once

#include "base/memory.h"
#include "config/memory.h"
#include "keyspace/scope.h"

/* Memory that the limit leaves out: the journal beyond the backlog, and the buffers of replication
 * and the append-only file, which evicting would only make longer, and evicted values that the
 * background thread is about to free. */
size_t evict_uncounted_bytes(void);

/* While there is a limit: would `wanted` more bytes pass it? */
static inline bool evict_is_needed(size_t wanted) {
    size_t used = mem_used() + wanted;
    size_t limit = (size_t)memory_settings.limit;
    if (used <= limit) return false;
    /* Another worker may free a replica's whole queue between two readings, so the lower counts. */
    size_t uncounted = evict_uncounted_bytes();
    return MIN(used, mem_used() + wanted) > limit + uncounted;
}

typedef enum EvictionResult {
    EVICTION_DONE,
    EVICTION_UNFINISHED, /* time ran out, or another worker is at it */
    EVICTION_IMPOSSIBLE, /* the policy allows no key to go */
} EvictionResult;

typedef enum EvictionCause {
    EVICT_FOR_READS,  /* which don't look again where the last call found nothing */
    EVICT_FOR_WRITES, /* which wait for another worker's eviction if far above the limit */
    EVICT_BETWEEN_COMMANDS,
} EvictionCause;

/* Evicts until `wanted` more bytes fit, for as long as the tenacity allows. An excess that one call
 * can't remove is left to the calls between commands, and commands then pay only for what they add.
 * Inside the gate, holding no partition, and in no command. */
EvictionResult evict(Scope *scope, size_t wanted, EvictionCause cause);
