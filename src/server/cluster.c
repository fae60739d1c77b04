/* The two services of cluster mode. The first reads nodes.conf before the data is loaded, since the
 * role decides how that is done. The second joins the bus once the node can serve. */
#include "config/cluster.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/random.h"
#include "cluster/effects.h"
#include "cluster/exports.h"
#include "cluster/imports.h"
#include "cluster/nodes_file.h"
#include "cluster/open_slots.h"
#include "cluster/ownership.h"
#include "cluster/relay.h"
#include "cluster/store.h"
#include "config/general.h"
#include "config/setting.h"
#include "config/tls.h"
#include "dispatch/slot_keys.h"
#include "io/socket.h"
#include "repl/role.h"
#include "server/service.h"

static int64_t bus_port;

/* Settings. */

static uint16_t announced(int64_t port, int64_t otherwise) {
    return (uint16_t)(port ? port : otherwise);
}

static MembershipSettings read_settings(void) {
    const ClusterSettings *given = &cluster_settings;
    int64_t timeout = MIN(given->node_timeout_ms, INT32_MAX),
            factor = given->replica_validity_factor;
    return (MembershipSettings){
        .node_timeout = timeout,
        .ping_interval = MIN(given->ping_interval_ms, INT32_MAX),
        .manual_failover_timeout = given->manual_failover_timeout_ms,
        .ban_seconds = given->blacklist_seconds,
        .oldest_data =
            factor ? timeout * (factor + 1) + replication_settings.ping_period * MS_PER_SECOND : 0,
        .gossip_percent = (size_t)given->gossip_percent,
        .migration_barrier = (size_t)given->migration_barrier,
        .tls = tls_settings.cluster,
        .migrates_replicas = given->allow_replica_migration,
        .needs_full_coverage = given->require_full_coverage,
    };
}

static void follow_settings(Membership *self) {
    const Announcement *announce = &cluster_settings.announce;
    self->settings = read_settings();
    NodeAddress address = {"", announced(announce->port, network_settings.port),
                           announced(announce->tls_port, tls_settings.port),
                           announced(announce->bus_port, bus_port)};
    strncpy(address.ip, announce->ip, NODE_IP_SIZE - 1);
    NodeProfile profile = {
        {
            [LABEL_HOSTNAME] = slice_of(announce->hostname),
            [LABEL_HUMAN_NAME] = slice_head(slice_of(announce->human_name), LONGEST_NODE_LABEL),
            [LABEL_CLIENT_IPV4] = slice_of(announce->client_ipv4),
            [LABEL_CLIENT_IPV6] = slice_of(announce->client_ipv6),
            [LABEL_ZONE] = slice_of(general_settings.availability_zone),
        },
        (uint16_t)announce->client_port,
        (uint16_t)announce->client_tls_port,
    };
    membership_describe_myself(self, &address, profile, !cluster_settings.replica_no_failover);
}

static const char *apply_settings(void) {
    Membership *self = bus_lock();
    follow_settings(self);
    self->changes |= CHANGED_HEALTH;
    bus_unlock();
    effects_apply();
    return NULL;
}

static void watch_settings(void) {
    const ClusterSettings *given = &cluster_settings;
    for (size_t i = 0; i < setting_count(); i++) {
        const char *value = setting_at(i)->value;
        if (value >= (const char *)given && value < (const char *)(given + 1) &&
            !setting_applier(setting_at(i))) {
            setting_on_change(value, apply_settings);
        }
    }
    setting_on_change(&general_settings.availability_zone, apply_settings);
}

/* What the bus asks for. */

static bool save(Membership *self) {
    if (store_save(self)) return true;
    bool stops = PEEK(cluster_settings.config_saving) == CONFIG_SAVED_IN_SYNC;
    log_warning("Can't save the cluster's configuration: %s%s", strerror(errno),
                stops ? ". Stopping, as cluster-config-save-behavior is sync" : "");
    if (stops) _exit(EXIT_FAILURE);
    return false;
}

/* When each worker was asked for a sign of life that it has yet to give, or zero. */
static _Atomic int64_t asked_at[MOST_WORKERS];

static void give_sign_of_life(uint64_t worker, Slice unused) {
    asked_at[worker] = 0;
}

static bool is_wedged(int64_t node_timeout) {
    int64_t now = clock_monotonic_ms();
    bool wedged = false;
    for (size_t i = 0; i < executor_count(); i++) {
        int64_t asked = asked_at[i];
        wedged |= asked && now - asked > node_timeout;
        if (asked) continue;
        asked_at[i] = now;
        executor_post_task(executor_at(i), give_sign_of_life, i, S(""));
    }
    return wedged;
}

/* Before the data. */

static bool choose_bus_port(void) {
    int64_t port = tls_settings.cluster ? tls_settings.port : network_settings.port;
    bus_port = cluster_settings.port ? cluster_settings.port : port + BUS_PORT_DISTANCE;
    if (!port) {
        log_warning("Cluster mode needs %s", tls_settings.cluster
                                                 ? "tls-port, as tls-cluster is yes"
                                                 : "port, or else tls-cluster yes");
    } else if (bus_port > HIGHEST_PORT) {
        log_warning("The cluster bus would be on port %" PRId64 ", which is too high. Set "
                    "cluster-port, or a port of at most %d",
                    bus_port, HIGHEST_PORT - BUS_PORT_DISTANCE);
    }
    return port && bus_port <= HIGHEST_PORT;
}

/* An address that this host lacks has been judged already, for the clients' port. */
static bool listen_for_nodes(void) {
    const char *rest = network_settings.bind;
    bool good = true;
    for (Slice word; good && setting_next_word(&rest, &word);) {
        char *address = mem_copy_text(slice_from(word, word.data[0] == '-'));
        int fd = socket_listen_tcp(address, (int)bus_port, (int)network_settings.tcp_backlog);
        good =
            fd >= 0 || errno == EADDRNOTAVAIL || errno == EAFNOSUPPORT || errno == EPROTONOSUPPORT;
        if (fd >= 0) bus_add_listener(fd);
        if (!good) {
            log_warning("Can't listen on %s, port %" PRId64 ", for the cluster bus: %s", address,
                        bus_port, strerror(errno));
        }
        mem_free(address);
    }
    return good;
}

static bool load_view(View *view) {
    Buffer text = {0}, error = {0};
    const char *reason = store_open(cluster_settings.config_file, &text);
    if (!reason && !nodes_file_parse(buffer_slice(&text), tls_settings.cluster, view, &error))
        reason = buffer_text(&error);
    if (reason) log_warning("Can't use %s: %s", cluster_settings.config_file, reason);
    buffer_free(&text);
    buffer_free(&error);
    return !reason;
}

static bool prepare(void) {
    static const BusHooks hooks = {effects_describe_data, save,
                                   relay_receive,         relay_is_congested,
                                   effects_schedule,      is_wedged};
    if (!cluster_settings.enabled) return true;
    if (role_is_replica()) {
        log_warning("replicaof is not allowed in cluster mode; use CLUSTER REPLICATE");
        return false;
    }
    Membership *self = bus_init(&hooks);
    if (!choose_bus_port() || !load_view(&self->view) || !listen_for_nodes()) return false;
    imports_init();
    open_slots_init();
    uint64_t seed;
    random_secure_bytes(&seed, sizeof seed);
    membership_start(self, seed, bus_time());
    follow_settings(self);
    effects_prepare_role(self);
    log_notice("This is cluster node %s, with its bus on port %" PRId64, self->view.myself->id.text,
               bus_port);
    bus_unlock();
    return true;
}

const Service cluster_identity_service = {.name = "cluster", .start = prepare};

/* After the data. */

/* The file and the data are saved at different moments, and the data may be a standalone server's.
 */
static void reconcile_keys(Membership *self) {
    const View *view = &self->view;
    size_t claimed = 0, lost = 0;
    for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
        if (view->owners[slot] == view->myself || view_transit(view, slot).importing_from ||
            !slot_key_count(slot)) {
            continue;
        }
        if (view->owners[slot]) {
            slot_set_add(&self->lost_slots, slot);
            lost++;
        } else {
            ownership_assign(self, slot, view->myself);
            claimed++;
        }
    }
    if (claimed) log_notice("Taking on %zu unassigned slots that have keys here", claimed);
    if (lost) log_warning("Deleting the keys of %zu slots that belong to other nodes", lost);
}

static bool join(void) {
    if (!cluster_settings.enabled) return true;
    Membership *self = bus_lock();
    if (!role_is_replica()) reconcile_keys(self);
    membership_join(self);
    bus_unlock();
    effects_apply();
    watch_settings();
    bus_start();
    return true;
}

/* It also follows those settings that have another owner, such as the ports. */
static void tick(void) {
    if (!cluster_settings.enabled) return;
    executor_enter();
    Membership *self = bus_try_lock();
    if (self) {
        follow_settings(self);
        effects_watch_upstream();
        bus_unlock();
    }
    imports_tick();
    exports_tick();
    executor_leave();
}

/* The lock is kept, so that the process does not end in the middle of a save. */
static bool stop(unsigned options) {
    if (cluster_settings.enabled) bus_lock();
    return true;
}

const Service cluster_service = {.name = "cluster", .start = join, .tick = tick, .stop = stop};
