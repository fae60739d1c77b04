#include "cluster/effects.h"

#include "client/pause.h"
#include "cluster/election.h"
#include "cluster/exports.h"
#include "cluster/imports.h"
#include "cluster/routing_table.h"
#include "config/tls.h"
#include "dispatch/slot_keys.h"
#include "repl/history.h"
#include "repl/role.h"
#include "repl/upstream.h"

enum { FOR_WORKERS = CHANGED_ROUTES | CHANGED_SHARD | CHANGED_PAUSE };

static bool is_up; /* changes behind the exclusive gate */

/* Under the bus's lock. */
static bool is_scheduled;
static int64_t in_touch_at; /* when the data was last known to be its shard's; zero for never */

void effects_watch_upstream(void) {
    if (!role_is_replica()) {
        in_touch_at = clock_monotonic_ms();
    } else if (!history_is_kept()) {
        in_touch_at = 0;
    } else {
        in_touch_at = MAX(in_touch_at, upstream_is_up() ? upstream.heard_at : upstream.down_since);
    }
}

void effects_describe_data(Membership *self) {
    bool has_data = node_is(self->view.myself, NODE_PRIMARY) ||
                    (in_touch_at && !(self->changes & CHANGED_SHARD));
    self->offset = has_data ? history_offset() : 0;
    self->data_age = has_data ? self->host_time - in_touch_at : NEVER_SYNCED;
}

bool effects_cluster_is_up(void) {
    return is_up;
}

/* The role. */

typedef struct Role {
    bool is_replica;
    char host[NODE_IP_SIZE]; /* empty while the primary's address is unknown */
    int port;
} Role;

static Role role_of(const Node *myself) {
    Role role = {.is_replica = node_is(myself, NODE_REPLICA)};
    if (!myself->primary) return role;
    const NodeAddress *address = &myself->primary->address;
    memcpy(role.host, address->ip, NODE_IP_SIZE);
    role.port = tls_settings.replication ? address->tls_port : address->port;
    return role;
}

static void introduce_myself(const Node *myself) {
    memcpy(handshake_node_id, myself->id.text, sizeof myself->id.text);
}

void effects_prepare_role(const Membership *self) {
    Role role = role_of(self->view.myself);
    introduce_myself(self->view.myself);
    if (role.is_replica) replication_settings_name_primary(slice_of(role.host), role.port);
}

static bool is_in_force(const Role *role) {
    if (!role->is_replica || !role_is_replica()) return role->is_replica == role_is_replica();
    return strcmp(role->host, replication_settings.primary_host) == 0 &&
           role->port == replication_settings.primary_port;
}

static void assume(const Role *role) {
    /* Earlier writes of the same transaction belong to the history as it was. */
    batch_commit(&this_executor->scope->batch, FOR_ALL);
    if (role->is_replica) {
        role_become_replica(slice_of(role->host), role->port);
    } else {
        role_become_primary();
    }
}

/* Applying. */

static void drop_lost_keys(Membership *self) {
    const View *view = &self->view;
    FOR_EACH_SLOT (slot, &self->lost_slots) {
        if (node_is(view->myself, NODE_PRIMARY) && view->owners[slot] != view->myself &&
            !view_transit(view, slot).importing_from) {
            slot_drop_keys(slot);
        }
    }
    self->lost_slots = (SlotSet){0};
}

/* Only between commands is the offset final. */
static void apply_pause(Membership *self) {
    if (!self->handover.successor) {
        pause_end(PAUSE_FAILOVER);
        return;
    }
    if (!pause_reach(PAUSE_FAILOVER)) {
        pause_start(PAUSE_FAILOVER, PAUSE_WRITES, INT64_MAX);
        replicas_ask_for_offsets();
    }
    effects_describe_data(self);
    election_note_paused(self);
}

/* The lock is held throughout, so that the bus says nothing of a state that is half in effect. */
void effects_apply(void) {
    Membership *self = bus_lock();
    membership_settle(self);
    unsigned changes = self->changes & FOR_WORKERS;
    if (this_executor->call) changes &= ~(unsigned)CHANGED_PAUSE;
    self->changes &= ~changes;

    introduce_myself(self->view.myself);
    if (changes & CHANGED_ROUTES) routes_install(routing_table_of(self));
    is_up = !self->is_down;
    if (changes & CHANGED_SHARD) in_touch_at = 0;
    Role role = role_of(self->view.myself);
    if (!is_in_force(&role) || (changes & CHANGED_SHARD)) assume(&role);
    drop_lost_keys(self);
    imports_review(&self->view);
    exports_review(self);
    if (changes & CHANGED_PAUSE) apply_pause(self);

    effects_describe_data(self);
    membership_announce(self);
    effects_schedule(self);
    bus_unlock();
}

static void apply_between_commands(uint64_t unused, Slice content) {
    executor_enter_exclusive();
    bus_lock();
    is_scheduled = false;
    bus_unlock();
    effects_apply();
    executor_leave();
}

void effects_schedule(Membership *self) {
    if (is_scheduled || !(self->changes & FOR_WORKERS)) return;
    is_scheduled = true;
    executor_post_chore(executor_at(0), apply_between_commands, 0, S(""));
}
