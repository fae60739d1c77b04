/* The figures behind INFO. A counter is kept by each thread and summed on demand; a gauge is one
 * shared number that its owner keeps current. */
#pragma once

#include <stdatomic.h>

#include "base/compiler.h"

typedef enum Counter {
    COUNT_KEYSPACE_HITS,
    COUNT_KEYSPACE_MISSES,
    COUNT_CHANGES, /* the dirty count, which CONFIG RESETSTAT leaves alone */
    COUNT_READS,
    COUNT_WRITES,
    COUNT_INPUT_BYTES,
    COUNT_OUTPUT_BYTES,
    COUNT_REPL_INPUT_BYTES,
    COUNT_REPL_OUTPUT_BYTES,
    COUNT_SLOT_IMPORT_BYTES, /* a part of COUNT_REPL_INPUT_BYTES */
    COUNT_SLOT_EXPORT_BYTES,
    COUNT_LOOP_CYCLES,
    COUNT_LOOP_BUSY_NS,
    COUNT_LOCK_WAITS, /* for a partition */
    COUNT_LOCK_WAIT_NS,
    COUNT_GATE_WAIT_NS, /* to enter it, or to close it */
    COUNT_SCRIPT_RESTARTS,
    COUNT_PREFETCH_BATCHES,
    COUNT_PREFETCH_ENTRIES,
    COUNT_CONNECTIONS,
    COUNT_REJECTED_CONNECTIONS,
    COUNT_MOVED_CONNECTIONS, /* to another worker */
    COUNT_INPUT_LIMIT_DISCONNECTIONS,
    COUNT_OUTPUT_LIMIT_DISCONNECTIONS,
    COUNT_REPLICATED_IN_LANES,
    COUNT_ERROR_REPLIES,
    COUNT_UNEXPECTED_ERROR_REPLIES,
    COUNT_EXPIRED_KEYS,
    COUNT_EXPIRED_FIELDS,
    COUNT_EXPIRE_TIME_CAPS,
    COUNT_EXPIRE_NS,
    COUNT_EVICTED_KEYS,
    COUNT_EVICTED_CLIENTS,
    COUNT_EVICTED_SCRIPTS,
    COUNT_EVICTION_EXCEEDED_MS,
    COUNT_LAZY_FREED,
    COUNT_DEFRAG_HITS,
    COUNT_DEFRAG_MISSES,
    COUNT_DEFRAG_KEY_HITS,
    COUNT_DEFRAG_KEY_MISSES,
    COUNT_DEFRAG_MS,
    COUNT_FULL_SYNCS,
    COUNT_PARTIAL_SYNCS,
    COUNT_FAILED_PARTIAL_SYNCS,
    COUNT_FORKS, /* snapshots begun in the background */
    COUNT_PAYLOAD_CHECKS,
    COUNT_DENIED_AUTH,
    COUNT_DENIED_COMMAND,
    COUNT_DENIED_KEY,
    COUNT_DENIED_CHANNEL,
    COUNT_DENIED_TLS_CERT,
    COUNT_DENIED_DB,
    COUNTER_KINDS,
} Counter;

typedef enum Gauge {
    GAUGE_CLIENTS,
    GAUGE_LAZY_FREE_PENDING,
    GAUGE_WATCHED_KEYS,
    GAUGE_BLOCKING_KEYS,
    GAUGE_BLOCKING_KEYS_ON_LOSS,
    GAUGE_TRACKED_KEYS,
    GAUGE_TRACKED_ITEMS,
    GAUGE_TRACKED_PREFIXES,
    GAUGE_EVAL_VM_BYTES,
    GAUGE_EVAL_SCRIPT_BYTES,
    GAUGE_CACHED_SCRIPTS,
    GAUGE_FUNCTION_VM_BYTES,
    GAUGE_FUNCTION_BYTES,
    GAUGE_FUNCTIONS,
    GAUGE_LIBRARIES,
    GAUGE_JOURNAL_BYTES, /* and every other blob of replication's */
    GAUGE_BACKLOG_BYTES, /* the part of that which the memory limit is charged for */
    GAUGE_LINK_BYTES,    /* in the connections of replicas and of the primary */
    GAUGE_AOF_BUFFER_BYTES,
    GAUGE_SNAPSHOT_BYTES, /* that wait to be written */
    GAUGE_LATEST_FORK_US, /* the pause in which a snapshot began */
    GAUGE_MIGRATE_SOCKETS,
    GAUGE_EVICTION_EXCEEDED_SINCE_MS, /* monotonic; zero while under the limit */
    GAUGE_DEFRAG_SINCE_MS,            /* monotonic; zero while none runs */
    GAUGE_KINDS,
} Gauge;

/* Each has a line to itself: some change with every script or wait, and every write under a memory
 * limit reads others. */
typedef struct GaugeLine {
    _Atomic int64_t value;
} CACHE_ALIGNED GaugeLine;

extern _Thread_local uint64_t thread_counters[COUNTER_KINDS];
extern GaugeLine gauges[GAUGE_KINDS];

/* A thread whose counts should be seen joins when it starts, and leaves before it ends. */
void counters_join(void);
void counters_leave(void);

uint64_t counter_total(Counter counter);
void counters_reset(void);

static inline void counter_add(Counter counter, uint64_t amount) {
    BUMP(thread_counters[counter], amount);
}

static inline void gauge_add(Gauge gauge, int64_t change) {
    atomic_fetch_add_explicit(&gauges[gauge].value, change, memory_order_relaxed);
}

static inline void gauge_set(Gauge gauge, int64_t value) {
    atomic_store_explicit(&gauges[gauge].value, value, memory_order_relaxed);
}

/* Returns what it was. */
static inline int64_t gauge_exchange(Gauge gauge, int64_t value) {
    return atomic_exchange(&gauges[gauge].value, value);
}

static inline int64_t gauge_value(Gauge gauge) {
    return atomic_load_explicit(&gauges[gauge].value, memory_order_relaxed);
}
