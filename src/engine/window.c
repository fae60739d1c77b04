#include "engine/window.h"

enum { MOST_PROBES = 2 * WINDOW_CALLS, MOST_PAYLOAD_PREFETCHED = 1024 };

typedef struct Probe {
    const Table *table;
    uint64_t hash;
    const Call *call; /* NULL for any key but its first */
    const Object *object;
} Probe;

typedef struct Probes {
    size_t count;
    int db;
    const char *already_hashed;
    Probe items[MOST_PROBES + WINDOW_CALLS];
} Probes;

static ALWAYS_INLINE void add_probe(Probes *probes, int db, uint64_t hash, const Call *call) {
    const Table *table = &database_shard(db, hash)->table;
    table_prefetch_bucket(table, hash);
    probes->items[probes->count++] = (Probe){table, hash, call};
}

static void add_further_key(Slice key, unsigned use, void *context) {
    Probes *probes = context;
    if (probes->count >= MOST_PROBES || key.data == probes->already_hashed) return;
    add_probe(probes, probes->db, hash_bytes(key), NULL);
}

static NOINLINE void add_further_keys(Probes *probes, const Call *call) {
    probes->db = call->client->db;
    probes->already_hashed = call->hashed;
    command_visit_keys(call->command, call->argv, call->argc, add_further_key, probes);
}

static ALWAYS_INLINE void prefetch_value(const Probe *probe) {
    const Object *object = probe->object;
    size_t reach = MIN(object->payload_length, MOST_PAYLOAD_PREFETCHED);
    if (reach > CACHE_LINE / 2) {
        const char *payload = object_payload(object);
        for (size_t at = 0; at < reach; at += CACHE_LINE) __builtin_prefetch(payload + at);
        __builtin_prefetch(payload + reach - 1);
    }
    if (probe->call && UNLIKELY(probe->call->command->prefetch)) {
        probe->call->command->prefetch(probe->call, object);
    }
}

/* A bucket may be read only with its partition held, and a busy one is not worth waiting for. */
static void prefetch_objects_shared(const Probes *probes) {
    for (const Probe *probe = probes->items; probe < probes->items + probes->count; probe++) {
        Lock *lock = partition_lock(partition_of(probe->hash));
        if (!lock_try(lock)) continue;
        table_prefetch_item(probe->table, probe->hash);
        lock_release(lock);
    }
}

void window_prefetch(const Window *window) {
    Probes probes;
    probes.count = 0;
    bool exclusive = this_executor->scope->exclusive;
    for (const Call *call = window->calls; call < window->calls + window->count; call++) {
        if (call->hashed) add_probe(&probes, call->client->db, call->hash, call);
        if (UNLIKELY(call->command->lock_mode == LOCK_KEYS)) add_further_keys(&probes, call);
    }
    if (probes.count < 2) return;
    counter_add(COUNT_PREFETCH_BATCHES, 1);
    counter_add(COUNT_PREFETCH_ENTRIES, probes.count);
    Probe *end = probes.items + probes.count;
    if (!exclusive) {
        for (const Probe *probe = probes.items; probe < end; probe++) {
            __builtin_prefetch(partition_lock(partition_of(probe->hash)), 1);
        }
        prefetch_objects_shared(&probes);
        return;
    }
    for (Probe *probe = probes.items; probe < end; probe++) {
        probe->object = table_prefetch_item(probe->table, probe->hash);
    }
    for (const Probe *probe = probes.items; probe < end; probe++) {
        if (probe->object) prefetch_value(probe);
    }
}
