#include "cluster/membership.h"

#include "base/clock.h"
#include "cluster/election.h"
#include "cluster/failure.h"
#include "cluster/outbox.h"
#include "cluster/ownership.h"
#include "cluster/roster.h"

enum {
    RESTART_DELAY_MS = 2000,
    SHORTEST_HANDSHAKE_MS = 1000,
    SHORTEST_STALL_MS = 500,
    LONGEST_REDIAL_MS = 1000,
    REDIALS_PER_TIMEOUT = 10,
    RANDOM_PING_CANDIDATES = 5,
};

/* So far from zero, which stands for never, that never is longer ago than any timeout. */
#define FIRST_MOMENT ((int64_t)1 << 40)

void membership_start(Membership *self, uint64_t seed, HostTime time) {
    self->random = seed;
    self->now = FIRST_MOMENT;
    self->host_time = time.monotonic_ms;
    membership_set_time(self, time);
    self->data_age = NEVER_SYNCED;
    self->is_down = true;
    self->changes = CHANGED_LAYOUT;
    View *view = &self->view;
    if (!view->myself) {
        NodeId id = machine_random_id(self);
        view->myself = view_add(view, &id, NODE_MYSELF | NODE_PRIMARY);
        view->myself->shard = machine_random_id(self);
    }
}

void membership_join(Membership *self) {
    if (self->view.count > 1) self->serves_from = self->now + RESTART_DELAY_MS;
    FOR_EACH_NODE (node, &self->view) node->failed_at = self->now;
}

void membership_free(Membership *self) {
    view_free(&self->view);
    mem_free(self->bans);
    buffer_free(&self->draft);
}

/* While this node stood still it could hear no answer, so that time counts against nobody. */
static void excuse_silence(Membership *self, int64_t stall) {
    FOR_EACH_NODE (node, &self->view) {
        if (node->awaited_since) node->awaited_since += stall;
        if (node->heard_at) node->heard_at += stall;
    }
}

void membership_set_time(Membership *self, HostTime time) {
    int64_t step = MAX(time.monotonic_ms - self->host_time, 0);
    self->host_time = time.monotonic_ms;
    self->now += step;
    self->unix_lead = time.unix_ms - self->now;
    if (step > MAX(self->settings.node_timeout / 2, SHORTEST_STALL_MS))
        excuse_silence(self, step - MEMBERSHIP_TICK_MS);
}

static void copy_flags(Node *node, unsigned mask, unsigned flags) {
    node->flags = (node->flags & ~mask) | (flags & mask);
}

void membership_describe_myself(Membership *self, const NodeAddress *address, NodeProfile profile,
                                bool stands_for_election) {
    Node *myself = self->view.myself;
    NodeAddress own = *address;
    if (!*own.ip && !self->announces_ip) memcpy(own.ip, myself->address.ip, NODE_IP_SIZE);
    self->announces_ip = *address->ip;
    roster_set_address(self, myself, &own);
    if (node_set_profile(myself, profile) ||
        node_is(myself, NODE_NO_FAILOVER) == stands_for_election)
        self->changes |= CHANGED_FILE | CHANGED_ROUTES;
    copy_flags(myself, NODE_NO_FAILOVER, stands_for_election ? 0 : NODE_NO_FAILOVER);
}

/* Receiving. */

void membership_accept(Membership *self, BusLink *link) {
    *link = (BusLink){.inbound = true, .created_at = self->now};
}

void membership_lose_link(Membership *self, BusLink *link) {
    machine_release_link(self, link);
}

static int64_t handshake_timeout(const Membership *self) {
    return MAX(self->settings.node_timeout, SHORTEST_HANDSHAKE_MS);
}

static void tie_inbound_link(Membership *self, BusLink *link, Node *sender) {
    if (link->node == sender) return;
    machine_release_link(self, link);
    if (!sender) return;
    machine_close_link(self, sender->inbound_link);
    sender->inbound_link = link;
    if (sender->is_unacquainted && sender->link) sender->link->answers = 0;
    sender->is_unacquainted = false;
    link->node = sender;
}

/* Returns false if the link has been closed. `*sender` is NULL for a stranger. */
static bool identify(Membership *self, BusLink *link, const Message *message, Node **sender) {
    if (message->light) {
        *sender = link->node && !node_is(link->node, NODE_HANDSHAKE) ? link->node : NULL;
        return true;
    }
    if (!link->inbound && message->type == MESSAGE_PONG)
        return (*sender = roster_hear_answer(self, link, message));
    *sender = view_find(&self->view, node_id_slice(&message->sender));
    if (*sender && node_is(*sender, NODE_MYSELF | NODE_HANDSHAKE)) *sender = NULL;
    if (link->inbound) {
        tie_inbound_link(self, link, *sender);
    } else if (*sender != link->node) {
        *sender = NULL;
    }
    return true;
}

static void hear_header(Membership *self, Node *sender, const Message *message) {
    if (message->current_epoch > self->view.current_epoch) {
        self->view.current_epoch = message->current_epoch;
        self->changes |= CHANGED_FILE;
    }
    sender->offset = message->offset;
    copy_flags(sender, NODE_NO_FAILOVER | NODE_ABILITIES | NODE_KNOWS_PRIMARY_FAILED,
               message->node_flags |
                   (message->flags & MESSAGE_READS_EXTENSIONS ? NODE_READS_EXTENSIONS : 0));
}

static void learn_own_ip(Membership *self, const BusLink *link, MessageType type) {
    NodeAddress own = self->view.myself->address;
    if (self->announces_ip || (*own.ip && type != MESSAGE_MEET)) return;
    strncpy(own.ip, self->host->ip_of(self, link, true), NODE_IP_SIZE - 1);
    roster_set_address(self, self->view.myself, &own);
}

/* A PING or MEET on a link that came in. */
static void hear_caller(Membership *self, BusLink *link, Node *sender, const Message *message) {
    learn_own_ip(self, link, message->type);
    NodeAddress address = roster_address_of(self, link, message);
    if (sender) {
        roster_set_address(self, sender, &address);
        /* It has not been dialled, so the link that seems to lead there does not. */
        if (message->type == MESSAGE_MEET && sender->link &&
            self->now - sender->link->created_at > handshake_timeout(self)) {
            machine_close_link(self, sender->link);
        }
    } else if (message->type == MESSAGE_MEET) {
        roster_meet(self, &address, false);
    }
}

static void hear_ping(Membership *self, BusLink *link, Node *sender, const Message *message) {
    bool is_call = link->inbound && message->type != MESSAGE_PONG;
    if (is_call) hear_caller(self, link, sender, message);
    if (sender) {
        ownership_hear_ping(self, sender, message);
        if (!link->inbound && message->type == MESSAGE_PONG) {
            link->answers = MIN(link->answers + 1, ANSWERS_BEFORE_LIGHT);
            sender->flags &= ~(unsigned)NODE_NEEDS_MEET;
            failure_hear_answer(self, sender);
        }
        roster_hear_ping(self, sender, message);
    }
    if (is_call) outbox_ping(self, link, MESSAGE_PONG);
}

void membership_receive(Membership *self, BusLink *link, Slice bytes) {
    Message message;
    const char *fault = wire_read(bytes, &message);
    if (fault) {
        machine_log(self, LOG_WARNING, "Closing a bus link with %s over a message: %s",
                    self->host->ip_of(self, link, false), fault);
        machine_close_link(self, link);
        return;
    }
    if (message.type == MESSAGE_TYPES) return;
    self->received.messages[message.type]++;
    self->received.bytes[message.type] += bytes.length;

    Node *sender;
    if (!identify(self, link, &message, &sender)) return;
    if (sender) sender->heard_at = self->now;
    if (sender && !message.light) hear_header(self, sender, &message);
    if (message_is_ping(message.type)) hear_ping(self, link, sender, &message);
    if (!sender) return;
    if (message_is_published(message.type)) {
        self->host->deliver(self, link, &message);
    } else if (message.type == MESSAGE_UPDATE) {
        ownership_hear_update(self, &message);
    } else if (message.type == MESSAGE_FAIL) {
        Node *node = view_find(&self->view, node_id_slice(&message.subject));
        if (node) failure_hear_verdict(self, node);
    }
    if (!message.light) election_hear(self, sender, &message);
}

/* Ticking. */

static void dial(Membership *self, Node *node) {
    if (!node->awaited_since) node->awaited_since = self->now;
    int64_t rest = MIN(self->settings.node_timeout / REDIALS_PER_TIMEOUT, LONGEST_REDIAL_MS);
    if (node_is(node, NODE_NO_ADDRESS) ||
        (node_is(node, NODE_FAILING) && self->now - node->dialled_at < rest)) {
        return;
    }
    node->dialled_at = self->now;
    node->link = self->host->dial(self, node->address.ip, node->address.bus_port);
    if (!node->link) return;
    *node->link = (BusLink){.node = node, .created_at = self->now};
    outbox_ping(self, node->link, node_is(node, NODE_NEEDS_MEET) ? MESSAGE_MEET : MESSAGE_PING);
}

/* The fault may be the link's alone, and a new one may get through before the node is suspected. */
static bool link_seems_dead(const Membership *self, const Node *node) {
    int64_t timeout = self->settings.node_timeout, waited = self->now - node->awaited_since;
    return node->awaited_since && self->now - node->link->created_at > handshake_timeout(self) &&
           waited > timeout / 2 && (self->now - node->heard_at > timeout / 2 || waited > timeout);
}

/* It answers, but has never dialled back, so it may not know this node. */
static bool needs_meeting_again(const Membership *self, const Node *node) {
    return node->is_unacquainted && node_is(node, NODE_TAKES_MEET_AGAIN) && node->link->answers &&
           self->now - node->met_at > handshake_timeout(self);
}

static bool is_due_for_ping(const Membership *self, const Node *node) {
    const MembershipSettings *settings = &self->settings;
    int64_t interval =
        settings->ping_interval ? settings->ping_interval : settings->node_timeout / 2;
    return (!node->awaited_since && self->now - node->pong_at > interval) ||
           (node == self->handover.successor && self->handover.is_paused);
}

static void tend(Membership *self, Node *node) {
    if (node_is(node, NODE_HANDSHAKE) && self->now - node->met_at > handshake_timeout(self)) {
        roster_remove(self, node);
        return;
    }
    if (node->link && link_seems_dead(self, node)) machine_close_link(self, node->link);
    if (!node->link) {
        dial(self, node);
    } else if (needs_meeting_again(self, node)) {
        node->met_at = self->now;
        outbox_ping(self, node->link, MESSAGE_MEET);
    } else if (is_due_for_ping(self, node)) {
        outbox_ping(self, node->link, MESSAGE_PING);
    }
    failure_watch(self, node);
}

static void ping_at_random(Membership *self) {
    const Node *stalest = NULL;
    for (int i = 0; i < RANDOM_PING_CANDIDATES; i++) {
        const Node *node = self->view.nodes[machine_random(self, self->view.count)];
        if (node->link && !node->awaited_since && (!stalest || node->pong_at < stalest->pong_at))
            stalest = node;
    }
    if (stalest) outbox_ping(self, stalest->link, MESSAGE_PING);
    self->next_random_ping = self->now + MS_PER_SECOND;
}

void membership_tick(Membership *self) {
    FOR_EACH_NODE (node, &self->view) {
        if (node != self->view.myself) tend(self, node);
    }
    if (self->now >= self->next_random_ping) {
        ping_at_random(self);
        roster_lift_old_bans(self);
        ownership_review_orphans(self);
    }
    if (self->is_down) self->changes |= CHANGED_HEALTH;
    membership_announce(self);
}

void membership_settle(Membership *self) {
    election_review(self);
    if (self->changes & CHANGED_HEALTH) failure_review_health(self);
    if ((self->changes & CHANGED_FILE) && self->now >= self->next_save) machine_save(self);
}

void membership_announce(Membership *self) {
    if (!self->owes_announcement) return;
    membership_settle(self);
    outbox_announce(self);
}
