#include "cluster/roster.h"

#include "base/clock.h"
#include "cluster/election.h"
#include "cluster/failure.h"
#include "cluster/ownership.h"

enum { TOLERATED_SKEW_MS = 500 };

static bool addresses_equal(const NodeAddress *a, const NodeAddress *b) {
    return strcmp(a->ip, b->ip) == 0 && a->port == b->port && a->tls_port == b->tls_port &&
           a->bus_port == b->bus_port;
}

static Node *add(Membership *self, const NodeId *id, unsigned flags, const NodeAddress *address) {
    Node *node = view_add(&self->view, id, flags);
    if (!node) return NULL;
    node->address = *address;
    node->met_at = self->now;
    node->is_unacquainted = true;
    return node;
}

bool roster_meet(Membership *self, const NodeAddress *address, bool introduces) {
    unsigned flags = NODE_HANDSHAKE | (introduces ? NODE_NEEDS_MEET : 0);
    FOR_EACH_NODE (node, &self->view) {
        if (node_is(node, NODE_HANDSHAKE) && node->address.bus_port == address->bus_port &&
            strcmp(node->address.ip, address->ip) == 0) {
            return true;
        }
    }
    NodeId id = machine_random_id(self);
    return add(self, &id, flags, address);
}

void roster_remove(Membership *self, Node *node) {
    if (node == self->handover.successor || node == self->view.myself->primary)
        election_end_handover(self);
    machine_close_link(self, node->link);
    machine_close_link(self, node->inbound_link);
    if (!node_is(node, NODE_HANDSHAKE)) self->changes |= CHANGED_LAYOUT;
    view_remove(&self->view, node);
}

NodeAddress roster_address_of(Membership *self, const BusLink *link, const Message *message) {
    NodeAddress address = machine_address_from_wire(self, &message->address);
    if (!*address.ip) strncpy(address.ip, self->host->ip_of(self, link, false), NODE_IP_SIZE - 1);
    return address;
}

void roster_set_address(Membership *self, Node *node, const NodeAddress *address) {
    if (addresses_equal(&node->address, address) && !node_is(node, NODE_NO_ADDRESS)) return;
    if (strcmp(node->address.ip, address->ip) != 0 || node->address.bus_port != address->bus_port)
        machine_close_link(self, node->link);
    node->address = *address;
    node->flags &= ~(unsigned)NODE_NO_ADDRESS;
    self->changes |= CHANGED_FILE | CHANGED_ROUTES;
}

Node *roster_hear_answer(Membership *self, BusLink *link, const Message *message) {
    Node *dialled = link->node, *sender = view_find(&self->view, node_id_slice(&message->sender));
    if (!node_is(dialled, NODE_HANDSHAKE)) {
        if (sender == dialled) return sender;
        machine_log(self, LOG_NOTICE, "Node %s has left its address to %s", dialled->id.text,
                    message->sender.text);
        roster_set_address(self, dialled, &(NodeAddress){0});
        dialled->flags |= NODE_NO_ADDRESS;
        return NULL;
    }
    NodeAddress address = roster_address_of(self, link, message);
    if (sender) {
        roster_remove(self, dialled);
        if (!node_is(sender, NODE_MYSELF)) roster_set_address(self, sender, &address);
        return NULL;
    }
    machine_log(self, LOG_VERBOSE, "Met node %s at %s", message->sender.text, address.ip);
    view_rename(&self->view, dialled, &message->sender);
    dialled->flags &= ~(unsigned)NODE_HANDSHAKE;
    dialled->address.port = address.port;
    dialled->address.tls_port = address.tls_port;
    self->changes |= CHANGED_FILE;
    return dialled;
}

/* Forgetting. */

static Ban *find_ban(const Membership *self, Slice id) {
    for (size_t i = 0; i < self->ban_count; i++) {
        if (slice_equal(node_id_slice(&self->bans[i].id), id)) return &self->bans[i];
    }
    return NULL;
}

bool roster_is_banned(const Membership *self, Slice id) {
    return find_ban(self, id);
}

/* The time left is passed on in whole seconds, rounded down, so a ban can't circulate for ever. */
static void ban(Membership *self, const NodeId *id, uint64_t seconds) {
    Ban *found = find_ban(self, node_id_slice(id));
    if (!found && self->ban_count == MOST_NODES) return;
    if (!found) {
        self->bans = mem_resize(self->bans, (self->ban_count + 1) * sizeof(Ban));
        found = &self->bans[self->ban_count++];
    }
    *found = (Ban){*id, self->now + (int64_t)MIN(seconds, INT32_MAX) * MS_PER_SECOND};
}

void roster_forget(Membership *self, Node *node) {
    ban(self, &node->id, (uint64_t)self->settings.ban_seconds);
    roster_remove(self, node);
}

void roster_lift_old_bans(Membership *self) {
    for (size_t i = self->ban_count; i--;) {
        if (self->bans[i].until <= self->now) self->bans[i] = self->bans[--self->ban_count];
    }
}

void roster_reset(Membership *self, bool hard) {
    View *view = &self->view;
    Node *myself = view->myself;
    if (node_is(myself, NODE_REPLICA)) ownership_leave_shard(self);
    FOR_EACH_NODE (node, view) {
        if (node != myself) roster_remove(self, node);
    }
    view_unassign_all(view, myself);
    view_clear_transits(view);
    self->ban_count = 0;
    self->changes |= CHANGED_LAYOUT;
    if (!hard) return;
    view->current_epoch = view->last_vote_epoch = myself->config_epoch = 0;
    NodeId id = machine_random_id(self);
    view_rename(view, myself, &id);
    myself->shard = machine_random_id(self);
}

/* Gossip. */

static void hear_of_stranger(Membership *self, const Gossip *gossip) {
    if ((gossip->flags & (NODE_NO_ADDRESS | NODE_HANDSHAKE)) || !*gossip->address.ip ||
        roster_is_banned(self, node_id_slice(&gossip->id))) {
        return;
    }
    NodeAddress address = machine_address_from_wire(self, &gossip->address);
    unsigned role = gossip->flags & NODE_REPLICA ? NODE_REPLICA : gossip->flags & NODE_PRIMARY;
    if (add(self, &gossip->id, role, &address)) self->changes |= CHANGED_FILE;
}

static void hear_gossip(Membership *self, const Node *sender, const Gossip *gossip) {
    Node *node = view_find(&self->view, node_id_slice(&gossip->id));
    if (!node) hear_of_stranger(self, gossip);
    if (!node || node == sender || node_is(node, NODE_MYSELF | NODE_HANDSHAKE)) return;
    failure_hear_report(self, node, sender, gossip->flags & NODE_FAILING);
    if (gossip->flags & (NODE_FAILING | NODE_NO_ADDRESS)) return;
    if (node_is(node, NODE_FAILING)) {
        /* The sender reaches it, perhaps because it has moved. */
        NodeAddress address = machine_address_from_wire(self, &gossip->address);
        if (*address.ip && !gossip->awaited_since) roster_set_address(self, node, &address);
    } else if (!node->awaited_since && !failure_count_reports(self, node)) {
        /* Another's recent pong saves a ping. */
        int64_t pong_at = (int64_t)gossip->pong_at * MS_PER_SECOND - self->unix_lead;
        if (pong_at > node->pong_at && pong_at <= self->now + TOLERATED_SKEW_MS)
            node->pong_at = MIN(pong_at, self->now);
    }
}

void roster_hear_ping(Membership *self, Node *sender, const Message *message) {
    if (message->extensions.length && node_set_profile(sender, message->profile))
        self->changes |= CHANGED_FILE | CHANGED_ROUTES;
    Slice extensions = message->extensions;
    for (Forgotten forgotten; wire_next_forgotten(&extensions, &forgotten);) {
        Node *node = view_find(&self->view, node_id_slice(&forgotten.id));
        const Node *myself = self->view.myself;
        if (node && (node == sender || node == myself || node == myself->primary)) continue;
        ban(self, &forgotten.id, forgotten.seconds_left);
        if (node) roster_remove(self, node);
    }
    for (size_t i = 0; i < message->gossip_count; i++) {
        Gossip gossip = wire_gossip(message, i);
        hear_gossip(self, sender, &gossip);
    }
}
