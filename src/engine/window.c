#include "engine/window.h"

enum { MOST_FURTHER_KEYS = 2 * WINDOW_CALLS, MOST_PAYLOAD_PREFETCHED = 1024 };

typedef struct Probe {
    const Table *table;
    uint64_t hash;
    const Call *call; /* NULL for any key but its first */
    const Bucket *bucket;
    const Object *object;
} Probe;

typedef struct FurtherKeys {
    Probe *next, *limit;
    const Call *call;
} FurtherKeys;

static ALWAYS_INLINE void start_probe(Probe *probe, int db, uint64_t hash, const Call *call) {
    probe->table = &database_shard(db, hash)->table;
    probe->hash = hash;
    probe->call = call;
    table_prefetch_bucket(probe->table, hash);
}

static void probe_further_key(Slice key, unsigned use, void *context) {
    FurtherKeys *keys = context;
    if (keys->next >= keys->limit || key.data == keys->call->hashed) return;
    start_probe(keys->next++, keys->call->client->db, hash_bytes(key), NULL);
}

static NOINLINE Probe *probe_further_keys(Probe *next, Probe *limit, const Call *call) {
    FurtherKeys keys = {next, limit, call};
    command_visit_keys(call->command, call->argv, call->argc, probe_further_key, &keys);
    return keys.next;
}

static ALWAYS_INLINE void prefetch_value(const Probe *probe) {
    const Object *object = probe->object;
    if (object->payload_length > CACHE_LINE / 2) {
        size_t reach = MIN(object->payload_length, MOST_PAYLOAD_PREFETCHED);
        const char *payload = object_payload(object);
        for (size_t at = 0; at < reach; at += CACHE_LINE) __builtin_prefetch(payload + at);
        __builtin_prefetch(payload + reach - 1);
    }
    if (object->type != TYPE_STRING && probe->call && probe->call->command->prefetch) {
        probe->call->command->prefetch(probe->call, object);
    }
}

/* A bucket may be read only with its partition held, and a busy one is not worth waiting for. */
static NOINLINE void prefetch_under_locks(Probe *probes, const Probe *end) {
    for (const Probe *probe = probes; probe < end; probe++) {
        __builtin_prefetch(partition_lock(partition_of(probe->hash)), 1);
    }
    for (const Probe *probe = probes; probe < end; probe++) {
        Lock *lock = partition_lock(partition_of(probe->hash));
        if (!lock_try(lock)) continue;
        table_prefetch_item(probe->table, probe->hash);
        lock_release(lock);
    }
}

void window_prefetch(const Window *window) {
    Probe probes[MOST_FURTHER_KEYS + WINDOW_CALLS];
    Probe *end = probes;
    const Call *calls_end = window->calls + window->count;
    for (const Call *call = window->calls; call < calls_end; call++) {
        if (call->hashed) start_probe(end++, call->client->db, call->hash, call);
        if (UNLIKELY(call->command->lock_mode == LOCK_KEYS)) {
            end = probe_further_keys(end, probes + MOST_FURTHER_KEYS, call);
        }
    }
    if (end - probes < 2) return;
    counter_add(COUNT_PREFETCH_BATCHES, 1);
    counter_add(COUNT_PREFETCH_ENTRIES, (uint64_t)(end - probes));
    if (!this_executor->scope->exclusive) {
        prefetch_under_locks(probes, end);
        return;
    }
    /* Keys that may be in a chained bucket get a second look, once that has arrived. */
    Probe *chained[COUNT_OF(probes)];
    size_t chained_count = 0;
    for (Probe *probe = probes; probe < end; probe++) {
        const Bucket *bucket = table_home(probe->table, probe->hash);
        probe->object = bucket_prefetch_item(&bucket, probe->hash);
        if (probe->object || !bucket) continue;
        probe->bucket = bucket;
        chained[chained_count++] = probe;
    }
    for (size_t i = 0; i < chained_count; i++) {
        chained[i]->object = bucket_prefetch_item(&chained[i]->bucket, chained[i]->hash);
    }
    for (const Probe *probe = probes; probe < end; probe++) {
        if (probe->object) prefetch_value(probe);
    }
}
