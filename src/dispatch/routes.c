#include "dispatch/routes.h"

#include "client/parking.h"
#include "client/push.h"
#include "config/cluster.h"
#include "notify/pubsub.h"
#include "stats/slots.h"

uint8_t slot_states[SLOT_COUNT];

static Routes *current; /* NULL until the first is installed */

const char *endpoint_ip(const Endpoint *endpoint, const Client *client) {
    const char *own = client->traits & CLIENT_IPV6 ? endpoint->client_ipv6 : endpoint->client_ipv4;
    return *own ? own : endpoint->ip;
}

const char *endpoint_host(const Endpoint *endpoint, const Client *client) {
    switch (cluster_settings.endpoint_type) {
    case ENDPOINT_IP: return endpoint_ip(endpoint, client);
    case ENDPOINT_HOSTNAME: return *endpoint->hostname ? endpoint->hostname : "?";
    default: return "";
    }
}

unsigned endpoint_port(const Endpoint *endpoint, const Client *client) {
    return client->traits & CLIENT_TLS ? endpoint->tls_port : endpoint->port;
}

Routes *routes_new(size_t node_count) {
    Routes *routes = mem_alloc_zeroed(sizeof *routes + node_count * sizeof(Endpoint));
    routes->myself = routes->my_primary = ROUTE_NOBODY;
    for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
        routes->owner[slot] = routes->migrating_to[slot] = ROUTE_NOBODY;
    }
    return routes;
}

/* Reading the table. */

static bool is_in_shard(const Routes *routes, unsigned slot) {
    RouteNode owner = routes ? routes->owner[slot] : ROUTE_NOBODY;
    return owner != ROUTE_NOBODY && (owner == routes->myself || owner == routes->my_primary);
}

static bool is_migrating(unsigned slot) {
    return is_in_shard(current, slot) && current->migrating_to[slot] != ROUTE_NOBODY;
}

static bool is_importing(unsigned slot) {
    return current && current->importing[slot];
}

bool routes_has_in_shard(unsigned slot) {
    return is_in_shard(current, slot);
}

bool routes_is_open(unsigned slot) {
    return is_migrating(slot) || is_importing(slot);
}

static Redirect judge_while_down(const Demand *demand) {
    bool allowed = demand->has_keys ? cluster_settings.allow_reads_when_down
                                    : cluster_settings.allow_shard_channels_when_down;
    if (!allowed) return REDIRECT_DOWN;
    return demand->writes ? REDIRECT_DOWN_FOR_WRITES : REDIRECT_NONE;
}

Redirect routes_judge(const Client *client, const Demand *demand) {
    if (demand->slot < 0) return demand->slot == NO_SLOT ? REDIRECT_NONE : REDIRECT_CROSS_SLOT;
    unsigned slot = (unsigned)demand->slot;
    if (!current || current->owner[slot] == ROUTE_NOBODY) return REDIRECT_UNSERVED;
    Redirect down = current->down ? judge_while_down(demand) : REDIRECT_NONE;
    if (down) return down;
    bool reads_replica = client->traits & CLIENT_READS_REPLICA;
    if (routes_is_open(slot) && (current->my_primary == ROUTE_NOBODY || reads_replica)) {
        if (demand->is_migrate) return REDIRECT_NONE;
        if (demand->spans_databases) return REDIRECT_TRY_AGAIN;
        if (is_migrating(slot)) {
            if (demand->has_absent) return demand->has_present ? REDIRECT_TRY_AGAIN : REDIRECT_ASK;
        } else if (demand->asking) {
            return demand->has_different && demand->has_absent ? REDIRECT_TRY_AGAIN : REDIRECT_NONE;
        }
    }
    if (current->owner[slot] == current->myself) return REDIRECT_NONE;
    bool suits_replica = !demand->writes && (reads_replica || !demand->has_keys);
    return suits_replica && is_in_shard(current, slot) ? REDIRECT_NONE : REDIRECT_MOVED;
}

void redirect_describe(Redirect redirect, const Client *client, int slot, Buffer *out) {
    static const char *const texts[] = {
        [REDIRECT_CROSS_SLOT] = "CROSSSLOT Keys in request don't hash to the same slot",
        [REDIRECT_UNSERVED] = "CLUSTERDOWN Hash slot not served",
        [REDIRECT_DOWN] = "CLUSTERDOWN The cluster is down",
        [REDIRECT_DOWN_FOR_WRITES] =
            "CLUSTERDOWN The cluster is down and only accepts read commands",
        [REDIRECT_TRY_AGAIN] = "TRYAGAIN Multiple keys request during rehashing of slot",
        [REDIRECT_ASK] = "ASK",
        [REDIRECT_MOVED] = "MOVED",
    };
    buffer_append(out, slice_of(texts[redirect]));
    if (redirect != REDIRECT_ASK && redirect != REDIRECT_MOVED) return;
    const RouteNode *nodes = redirect == REDIRECT_ASK ? current->migrating_to : current->owner;
    const Endpoint *there = &current->nodes[nodes[slot]];
    buffer_printf(out, " %d %s:%u", slot, endpoint_host(there, client),
                  endpoint_port(there, client));
}

/* Installing one. */

/* While the cluster is down, no write can come to end a wait. */
static void redirect_if_waiting(Client *client, void *unused) {
    if (!client->parking || client->slot < 0) return;
    unsigned flags = client->parking->command->flags;
    Demand demand = {client->slot, .writes = flags & CMD_WRITE, .asking = true, .has_keys = true};
    Redirect redirect = current->down ? REDIRECT_DOWN : routes_judge(client, &demand);
    if (!redirect || !(flags & CMD_BLOCKING)) return;
    Buffer message = {0};
    redirect_describe(redirect, client, client->slot, &message);
    parking_interrupt(client, buffer_text(&message));
    buffer_free(&message);
}

static void tell_unsubscribed(Client *client, Slice channel) {
    Reply message = {.protocol = 3};
    Buffer spill = {0};
    reply_push(&message, 3);
    reply_text(&message, "sunsubscribe");
    reply_bulk(&message, channel);
    reply_integer(&message, (int64_t)pubsub_count_of(client, TOPIC_SHARD));
    Push push = {reply_flatten(&message, &spill)};
    push_send(&push, client);
    push_done(&push);
    buffer_free(&spill);
    reply_clear(&message);
}

static void leave_lost_channels_of(Client *client, void *unused) {
    if (client->address.executor != this_executor || !pubsub_count_of(client, TOPIC_SHARD)) return;
    SliceList lost = {0};
    TableWalk walk = map_walk(pubsub_subscriptions(client, TOPIC_SHARD));
    for (const MapEntry *each; (each = table_next(&walk));) {
        unsigned slot = key_slot(each->name);
        if (!routes_has_in_shard(slot) && !is_importing(slot)) slice_list_append(&lost, each->name);
    }
    Slice *channels = mem_copy_slices(lost.items, lost.count);
    for (size_t i = 0; i < lost.count; i++) {
        pubsub_unsubscribe(client, TOPIC_SHARD, channels[i]);
        tell_unsubscribed(client, channels[i]);
    }
    mem_free(channels);
    slice_list_free(&lost);
}

/* A chore for each worker, since only a client's own may change its state. */
static void leave_lost_channels(uint64_t unused, Slice content) {
    executor_enter_exclusive();
    clients_visit(leave_lost_channels_of, NULL);
    mailbox_read(&this_executor->letters);
    executor_leave();
}

static SlotState state_of(unsigned slot) {
    if (current->down || !is_in_shard(current, slot) || routes_is_open(slot)) return SLOT_JUDGED;
    return current->owner[slot] == current->myself ? SLOT_SERVED : SLOT_FOLLOWED;
}

void routes_install(Routes *routes) {
    Routes *former = current;
    bool has_lost = false;
    current = routes;
    for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
        slot_states[slot] = (uint8_t)state_of(slot);
        if (!former || is_in_shard(routes, slot) || routes->importing[slot]) continue;
        if (!is_in_shard(former, slot) && !former->importing[slot]) continue;
        slot_stats_reset(slot);
        has_lost = true;
    }
    mem_free(former);
    if (gauge_value(GAUGE_BLOCKING_KEYS)) clients_visit(redirect_if_waiting, NULL);
    if (!has_lost || !pubsub_topic_count(TOPIC_SHARD)) return;
    for (size_t i = 0; i < executor_count(); i++) {
        executor_post_chore(executor_at(i), leave_lost_channels, 0, S(""));
    }
}
