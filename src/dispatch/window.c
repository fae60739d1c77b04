#include "dispatch/window.h"

enum { MOST_PAYLOAD_PREFETCHED = 1024 };

/* The first stage hashes the key and asks for its bucket. Many shards don't stay in the cache, so
 * then it asks for the shard, and for the bucket only when all have been asked for. */

static ALWAYS_INLINE void aim(Probe *probe, int db, Slice name, uint64_t hash, bool many_shards) {
    probe->name = name;
    probe->ref.hash = hash;
    probe->ref.table = &database_shard(db, hash)->table;
    if (many_shards) {
        PREFETCH(probe->ref.table);
    } else {
        table_prefetch_bucket(probe->ref.table, hash);
    }
}

static bool has_many_shards(void) {
    return partition_count > FEWEST_PARTITIONS;
}

static void aim_anyhow(Probe *probe, int db, Slice name) {
    aim(probe, db, name, key_hash(name), has_many_shards());
}

typedef struct FurtherKeys {
    Window *window;
    const Call *call;
} FurtherKeys;

static void aim_at_further_key(Slice name, unsigned use, void *context) {
    const FurtherKeys *keys = context;
    Window *window = keys->window;
    if (window->further_count == WINDOW_FURTHER_KEYS) return;
    if (name.data == keys->call->probe.name.data) return;
    aim_anyhow(&window->further[window->further_count++], keys->call->client->db, name);
}

/* Returns whether it has a first key. */
static NOINLINE bool aim_at_any_keys(Window *window, Call *call) {
    const Command *command = call->command;
    static Table no_keys; /* so that the next stage need not ask whether there is a key */
    call->probe.name.data = NULL;
    call->probe.ref = (ObjectRef){.table = &no_keys};
    if (command->first_key)
        aim_anyhow(&call->probe, call->client->db, call->argv[command->first_key]);
    if (command->lock_mode == LOCK_KEYS) {
        command_visit_keys(command, call->argv, call->argc, aim_at_further_key,
                           &(FurtherKeys){window, call});
    }
    return command->first_key;
}

static ALWAYS_INLINE uint64_t hash_for(Placement placed, Slice name) {
    if (placed == PLACED_BY_KEY) return hash_bytes(name);
    return placed == PLACED_BY_SLOT ? key_hash_by_slot(name) : key_hash_placed(name);
}

/* Returns how many keys it aimed at. */
static ALWAYS_INLINE size_t aim_all_by(Window *window, Placement placed, bool many_shards) {
    size_t keyless = 0;
    Call *end = window->calls + window->count;
    window->further_count = 0;
    for (Call *call = window->calls; call < end; call++) {
        call->probe.generation = 0;
        if (LIKELY(!call->command->ends_streak)) {
            Slice name = call->argv[call->command->first_key];
            aim(&call->probe, call->client->db, name, hash_for(placed, name), many_shards);
        } else if (!aim_at_any_keys(window, call)) {
            keyless++;
        }
    }
    for (const Call *call = window->calls; many_shards && call < end; call++) {
        table_prefetch_bucket(call->probe.ref.table, call->probe.ref.hash);
    }
    for (size_t i = 0; many_shards && i < window->further_count; i++) {
        table_prefetch_bucket(window->further[i].ref.table, window->further[i].ref.hash);
    }
    return window->count - keyless + window->further_count;
}

/* What is the same for every key is asked once. */
__attribute__((flatten)) static size_t aim_all(Window *window) {
    if (UNLIKELY(placement != PLACED_BY_KEY)) {
        return placement == PLACED_BY_SLOT ? aim_all_by(window, PLACED_BY_SLOT, true)
                                           : aim_all_by(window, PLACED_BY_TAG, has_many_shards());
    }
    return has_many_shards() ? aim_all_by(window, PLACED_BY_KEY, true)
                             : aim_all_by(window, PLACED_BY_KEY, false);
}

/* The second reads the bucket and asks for the likely object. */

/* A key that may be in a chained bucket gets a second look, once that has arrived. */
typedef struct Chained {
    Probe *probe;
    const Bucket *bucket;
} Chained;

static ALWAYS_INLINE Chained *ask_for_object(Probe *probe, Chained *chained) {
    const Bucket *bucket = table_home(probe->ref.table, probe->ref.hash);
    probe->ref.object = bucket_prefetch_item(&bucket, probe->ref.hash);
    if (UNLIKELY(!probe->ref.object) && bucket) *chained++ = (Chained){probe, bucket};
    return chained;
}

/* The third makes sure of the key, and asks for the value. Returns whether there may be more of
 * that: a short payload has come with its object, unless it is the address of a body. */

static ALWAYS_INLINE bool ask_for_value(Probe *probe) {
    const Object *object = probe->ref.object;
    if (UNLIKELY(!object || !slice_equal(object_key(object), probe->name))) return false;
    probe->generation = table_generation;
    if (object->payload_length > CACHE_LINE / 2) {
        size_t reach = MIN(object->payload_length, MOST_PAYLOAD_PREFETCHED);
        const char *payload = object_payload(object);
        for (size_t at = 0; at < reach; at += CACHE_LINE) PREFETCH(payload + at);
        PREFETCH(payload + reach - 1);
        return true;
    }
    return object->payload_length == sizeof(void *);
}

static void fetch(Call *first, const Call *end, Probe *further, size_t further_count) {
    Chained chained[WINDOW_CALLS + WINDOW_FURTHER_KEYS], *chained_end = chained;
    for (Call *call = first; call < end; call++) {
        chained_end = ask_for_object(&call->probe, chained_end);
    }
    for (size_t i = 0; i < further_count; i++) {
        chained_end = ask_for_object(&further[i], chained_end);
    }
    for (Chained *each = chained; each < chained_end; each++) {
        each->probe->ref.object = bucket_prefetch_item(&each->bucket, each->probe->ref.hash);
    }
    for (Call *call = first; call < end; call++) {
        if (ask_for_value(&call->probe) && UNLIKELY(call->command->prefetch)) {
            call->command->prefetch(call, call->probe.ref.object);
        }
    }
    for (size_t i = 0; i < further_count; i++) ask_for_value(&further[i]);
}

/* The database may have changed since the first stage. */
void window_fetch(Call *first, const Call *end) {
    for (Call *call = first; call < end; call++) {
        call->probe.ref.table = &database_shard(call->client->db, call->probe.ref.hash)->table;
    }
    fetch(first, end, NULL, 0);
}

/* With other workers about. */

/* A bucket may be read only with its partition held, and a busy one is not worth waiting for. */
static void prefetch_if_free(const Probe *const *probes, size_t count) {
    Claim claims[MOST_READ_AT_ONCE];
    bool free[MOST_READ_AT_ONCE];
    for (size_t i = 0; i < count; i++) claims[i] = (Claim)partition_of(probes[i]->ref.hash);
    partitions_read_if_free(claims, count, free);
    for (size_t i = 0; i < count; i++) {
        if (free[i]) table_prefetch_item(probes[i]->ref.table, probes[i]->ref.hash);
    }
    partitions_unlock();
}

/* For the keys of the calls that will run in no streak. */
static NOINLINE void prefetch_shared(const Window *window) {
    const Probe *probes[WINDOW_CALLS + WINDOW_FURTHER_KEYS];
    size_t count = 0;
    for (const Call *call = window->calls; call < window->calls + window->count; call++) {
        bool streaks =
            !call->command->ends_streak && !client_is(call->client, ~(unsigned)STREAKING_STATES);
        if (!streaks && call->probe.name.data) probes[count++] = &call->probe;
    }
    for (size_t i = 0; i < window->further_count; i++) probes[count++] = &window->further[i];
    for (size_t done = 0; done < count; done += MOST_READ_AT_ONCE) {
        prefetch_if_free(probes + done, MIN(count - done, MOST_READ_AT_ONCE));
    }
}

void window_prefetch(Window *window) {
    size_t keys = aim_all(window);
    if (keys < 2) return;
    counter_add(COUNT_PREFETCH_BATCHES, 1);
    counter_add(COUNT_PREFETCH_ENTRIES, keys);
    if (this_executor->scope->exclusive) {
        fetch(window->calls, window->calls + window->count, window->further, window->further_count);
    } else {
        prefetch_shared(window);
    }
}

void window_prefetch_held(Window *window) {
    aim_all(window);
    fetch(window->calls, window->calls + window->count, window->further, window->further_count);
}

const Command *call_resolve(Call *call, Slice *argv) {
    const char *sent = argv[0].data;
    const Command *command =
        command_resolve_to_run(argv, call->argc, client_is(call->client, CLIENT_PRIMARY));
    /* As with an inline command, the bytes that came are then not those to record. */
    if (argv[0].data != sent) call->flags |= CALL_INLINE;
    return command;
}
