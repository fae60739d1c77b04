/* The memory limits' part in the server's life: the guard that makes room for a command or refuses
 * it, and the work that goes on between commands. */
#include "config/memory.h"

#include <stdlib.h>

#include "base/background.h"
#include "base/log.h"
#include "config/setting.h"
#include "engine/admission.h"
#include "engine/latency.h"
#include "keyspace/compaction.h"
#include "keyspace/evict.h"
#include "server/service.h"

enum {
    REST_MS = 1, /* between slices of work that no command waits for */
    /* Free pages are kept for reuse only while they add less than this to the limit. */
    SPARE_SHARE = 32,
    LEAST_SPARE = 24 * 1024 * 1024,
    PURGE_CHECK_MS = 10,
};

/* Was there no room when this worker's command began? What it runs in turn is judged by that. */
static _Thread_local bool began_full;
static _Thread_local int64_t next_purge_check;
static Timer tending;
static _Atomic bool purging;

/* Giving memory back. */

static void purge(void *unused) {
    mem_purge(true);
    purging = false;
}

/* Small and large blocks can't use each other's pages, so when sizes shift, the usual second or two
 * before free pages are returned would be too long. */
static void purge_if_over(size_t limit, int64_t now_ms) {
    if (now_ms < next_purge_check) return;
    next_purge_check = now_ms + PURGE_CHECK_MS;
    size_t active = mem_allocator_use().active;
    if (mem_resident() <= MAX(limit, active) + MAX(limit / SPARE_SHARE, LEAST_SPARE)) return;
    if (!atomic_exchange(&purging, true)) background_run(purge, NULL);
}

/* The limit on data. */

static bool limit_applies(void) {
    unsigned holds = expiry_holds;
    if (!memory_settings.replica_ignores_limit) holds &= ~(unsigned)HOLD_REPLICA;
    return memory_settings.limit && !holds && !server_is_busy();
}

static void note_excess(bool exceeded) {
    if (exceeded == (gauge_value(GAUGE_EVICTION_EXCEEDED_SINCE_MS) != 0)) return;
    int64_t now = clock_monotonic_ms();
    int64_t since = atomic_exchange(&gauges[GAUGE_EVICTION_EXCEEDED_SINCE_MS], exceeded ? now : 0);
    if (since) counter_add(COUNT_EVICTION_EXCEEDED_MS, (uint64_t)MAX(now - since, 0));
}

/* The deletions are the server's own, whichever client's command is waiting for them. */
static EvictionResult evict_as_server(bool insistent) {
    Scope *scope = this_executor->scope;
    Call *waiting = this_executor->call;
    int64_t started = clock_monotonic_ns();
    this_executor->call = NULL;
    EvictionResult result = evict(scope, insistent);
    this_executor->call = waiting;
    latency_record("eviction-cycle", (clock_monotonic_ns() - started) / NS_PER_MS);
    purge_if_over((size_t)memory_settings.limit, started / NS_PER_MS);
    return result;
}

static NOINLINE EvictionResult make_room(bool insistent) {
    if (!limit_applies()) return EVICTION_DONE;
    bool keeps_all = memory_settings.policy == POLICY_NO_EVICTION || data_settings.import_mode;
    EvictionResult result = keeps_all ? EVICTION_IMPOSSIBLE : evict_as_server(insistent);
    note_excess(result != EVICTION_DONE);
    return result;
}

static bool guard(Call *call, unsigned flags) {
    if (LIKELY(!(call->flags & (CALL_IN_TRANSACTION | CALL_IN_SCRIPT | CALL_RETRY)))) {
        /* A script's flags don't say whether it will write, and EXEC's don't if it holds one. */
        bool may_grow =
            (flags & (CMD_DENYOOM | CMD_COMMITS)) || (call->command->categories & ACL_SCRIPTING);
        began_full = evict_is_needed() && make_room(may_grow) == EVICTION_IMPOSSIBLE;
        if (may_grow && !server_is_busy()) compaction_keep_pace(call->scope);
    }
    if (LIKELY(!began_full) || !(flags & CMD_DENYOOM)) return true;
    return call_reject(call, "OOM command not allowed when used memory > 'maxmemory'.");
}

static void tend(Timer *timer) {
    if (server_is_busy()) return;
    bool exceeded = limit_applies() && evict_is_needed();
    if (!exceeded) note_excess(false);
    bool evicting = exceeded && make_room(true) == EVICTION_UNFINISHED;
    bool compacting = compaction_proceed(this_executor->scope);
    if (evicting || compacting) timer_start(timer, REST_MS, tend);
}

/* The limit on clients. */

typedef struct Holder {
    Client *client;
    size_t bytes;
} Holder;

typedef struct Holdings {
    size_t bytes;
    Buffer evictable; /* of Holder */
} Holdings;

static void weigh_client(Client *client, void *context) {
    Holdings *holdings = context;
    if (client_is(client, CLIENT_REPLICA | CLIENT_PRIMARY)) return;
    Holder holder = {client, client_memory(client)};
    holdings->bytes += holder.bytes;
    if (client->traits & CLIENT_NO_EVICT) return;
    buffer_append(&holdings->evictable, (Slice){(const char *)&holder, sizeof holder});
}

static int largest_first(const void *first, const void *second) {
    size_t one = ((const Holder *)first)->bytes;
    size_t other = ((const Holder *)second)->bytes;
    return (one < other) - (one > other);
}

static void evict_clients(size_t limit) {
    Holdings holdings = {0};
    clients_visit(weigh_client, &holdings);
    Holder *holders = (Holder *)holdings.evictable.data;
    size_t count = holdings.evictable.length / sizeof *holders;
    if (count && holdings.bytes > limit) qsort(holders, count, sizeof *holders, largest_first);
    for (size_t i = 0; i < count && holdings.bytes > limit; i++) {
        log_warning("Closing client %s, which holds %zu bytes: clients passed maxmemory-clients",
                    holders[i].client->peer_name, holders[i].bytes);
        counter_add(COUNT_EVICTED_CLIENTS, 1);
        client_kill(holders[i].client);
        holdings.bytes -= holders[i].bytes;
    }
    buffer_free(&holdings.evictable);
}

/* The service. */

static void tick(void) {
    executor_enter();
    size_t limit = (size_t)memory_settings.limit;
    size_t clients_limit = memory_limit_of_clients();
    if (clients_limit) {
        executor_enter_exclusive();
        if (!server_is_busy()) evict_clients(clients_limit);
    }
    executor_leave();
    if (!tending.node.position) timer_start(&tending, 0, tend);
    if (limit) purge_if_over(limit, clock_monotonic_ms());
}

static const char *apply_settings(void) {
    usage_mode &= ~(unsigned)USAGE_FREQUENCY;
    if (memory_policy_is_lfu()) usage_mode |= USAGE_FREQUENCY;
    admission_set_guard(GUARD_MEMORY, memory_settings.limit ? guard : NULL);
    return NULL;
}

static bool start(void) {
    setting_on_change(&memory_settings.limit, apply_settings);
    setting_on_change(&memory_settings.policy, apply_settings);
    apply_settings();
    return true;
}

const Service memory_service = {.start = start, .tick = tick};
