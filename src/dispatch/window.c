#include "dispatch/window.h"

enum { MOST_PAYLOAD_PREFETCHED = 1024 };

/* The first stage hashes the key and asks for its bucket. */

static ALWAYS_INLINE void aim(Probe *probe, int db, Slice name) {
    probe->name = name;
    probe->ref.hash = hash_bytes(name);
    probe->ref.table = &database_shard(db, probe->ref.hash)->table;
    table_prefetch_bucket(probe->ref.table, probe->ref.hash);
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
    aim(&window->further[window->further_count++], keys->call->client->db, name);
}

/* Returns whether it has a first key. */
static NOINLINE bool aim_at_any_keys(Window *window, Call *call) {
    const Command *command = call->command;
    static Table no_keys; /* so that the next stage need not ask whether there is a key */
    call->probe.name.data = NULL;
    call->probe.ref = (ObjectRef){.table = &no_keys};
    if (command->first_key) aim(&call->probe, call->client->db, call->argv[command->first_key]);
    if (command->lock_mode == LOCK_KEYS) {
        command_visit_keys(command, call->argv, call->argc, aim_at_further_key,
                           &(FurtherKeys){window, call});
    }
    return command->first_key;
}

/* Returns how many keys it aimed at. */
__attribute__((flatten)) static size_t aim_all(Window *window) {
    size_t keyless = 0;
    window->further_count = 0;
    for (Call *call = window->calls, *end = call + window->count; call < end; call++) {
        call->probe.generation = 0;
        if (LIKELY(!call->command->ends_streak)) {
            aim(&call->probe, call->client->db, call->argv[call->command->first_key]);
        } else if (!aim_at_any_keys(window, call)) {
            keyless++;
        }
    }
    return window->count - keyless + window->further_count;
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

static Lock *lock_of(const Probe *probe) {
    return partition_lock(partition_of(probe->ref.hash));
}

/* A bucket may be read only with its partition held, and a busy one is not worth waiting for. */
static void prefetch_if_free(const Probe *probe) {
    if (!lock_try(lock_of(probe))) return;
    table_prefetch_item(probe->ref.table, probe->ref.hash);
    lock_release(lock_of(probe));
}

static NOINLINE void prefetch_shared(const Window *window) {
    const Call *end = window->calls + window->count;
    for (const Call *call = window->calls; call < end; call++) {
        if (call->probe.name.data) PREFETCH_TO_WRITE(lock_of(&call->probe));
    }
    for (size_t i = 0; i < window->further_count; i++) {
        PREFETCH_TO_WRITE(lock_of(&window->further[i]));
    }
    for (const Call *call = window->calls; call < end; call++) {
        if ((call->command->ends_streak || client_is(call->client, ~(unsigned)STREAKING_STATES)) &&
            call->probe.name.data)
            prefetch_if_free(&call->probe);
    }
    for (size_t i = 0; i < window->further_count; i++) prefetch_if_free(&window->further[i]);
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

const Command *call_resolve(Call *call, Slice *argv) {
    const char *sent = argv[0].data;
    const Command *command =
        command_resolve_to_run(argv, call->argc, client_is(call->client, CLIENT_PRIMARY));
    /* As with an inline command, the bytes that came are then not those to record. */
    if (argv[0].data != sent) call->flags |= CALL_INLINE;
    return command;
}
