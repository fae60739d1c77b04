/* The memory limits' part in the server's life: the work that goes on between commands. */
#include "config/memory.h"

#include <stdlib.h>

#include "base/log.h"
#include "config/setting.h"
#include "dispatch/room.h"
#include "keyspace/compaction.h"
#include "server/service.h"
#include "session/describe.h"
#include "stats/stalls.h"

/* Between slices of work that no command waits for. A timer is due at the next millisecond at the
 * earliest, so the clients have a turn even after no rest. */
enum { EVICTION_REST_MS = 0, COMPACTION_REST_MS = 1 };

static Timer tending;

static void tend(Timer *timer) {
    int64_t started = clock_monotonic_ns();
    if (room_tend()) {
        timer_start(timer, EVICTION_REST_MS, tend);
    } else if (compaction_proceed(this_executor->scope)) {
        timer_start(timer, COMPACTION_REST_MS, tend);
    }
    stalls_suspect_job("compaction", started); /* eviction has named itself */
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

static bool is_limited(const Client *client) {
    return !client_is(client, CLIENT_REPLICA | CLIENT_PRIMARY);
}

static void add_bytes(Client *client, void *bytes) {
    if (is_limited(client)) *(size_t *)bytes += client_memory(client);
}

static void weigh_client(Client *client, void *context) {
    Holdings *holdings = context;
    if (!is_limited(client)) return;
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
    size_t clients_limit = memory_limit_of_clients(), clients_bytes = 0;
    if (clients_limit) clients_inspect(add_bytes, &clients_bytes);
    if (clients_bytes > clients_limit) {
        executor_enter_exclusive();
        evict_clients(clients_limit);
    }
    executor_leave();
    if (!tending.node.position) timer_start(&tending, 0, tend);
}

static const char *apply_settings(void) {
    usage_mode &= ~(unsigned)USAGE_FREQUENCY;
    if (memory_policy_is_lfu()) usage_mode |= USAGE_FREQUENCY;
    return NULL;
}

static bool start(void) {
    setting_on_change(&memory_settings.policy, apply_settings);
    apply_settings();
    return true;
}

const Service memory_service = {.name = "memory", .start = start, .tick = tick};
