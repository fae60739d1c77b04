#include "cluster/outbox.h"

#include "base/clock.h"

enum { LEAST_GOSSIP = 3, SHORTEST_SHARED = 4 * KIB };

/* Writes the message, with this node's header, as the draft. */
static void draft(Membership *self, Message message) {
    const Node *myself = self->view.myself, *leader = node_leader(myself);
    SlotSet slots;
    if (!message.light) {
        node_slots(leader, &slots);
        message.slots = (const char *)&slots;
        message.sender = myself->id;
        if (myself->primary) message.primary = leader->id;
        message.address = machine_address_to_wire(self, &myself->address);
        if (!self->announces_ip) message.address.ip[0] = '\0';
        message.node_flags = myself->flags | NODE_ABILITIES |
                             (node_is(leader, NODE_FAILED) ? NODE_KNOWS_PRIMARY_FAILED : 0);
        message.flags |= MESSAGE_READS_EXTENSIONS | (self->handover.is_paused ? MESSAGE_PAUSED : 0);
        message.current_epoch = self->view.current_epoch;
        message.config_epoch = leader->config_epoch;
        message.offset = self->offset;
        message.is_down = self->is_down;
    }
    wire_write(&self->draft, &message);
}

static void send_draft(Membership *self, BusLink *link, MessageType type, Blob *copy) {
    if (!link) return;
    self->sent.messages[type]++;
    self->sent.bytes[type] += self->draft.length;
    self->host->send(self, link, copy ? blob_slice(copy) : buffer_slice(&self->draft), copy);
}

static BusLink *link_to_member(const Node *node) {
    return node_is(node, NODE_HANDSHAKE) ? NULL : node_any_link(node);
}

static void broadcast(Membership *self, Message message) {
    draft(self, message);
    FOR_EACH_NODE (node, &self->view) send_draft(self, link_to_member(node), message.type, NULL);
}

static uint32_t unix_seconds(const Membership *self, int64_t time) {
    return time ? (uint32_t)((time + self->unix_lead) / MS_PER_SECOND) : 0;
}

static void add_gossip(Membership *self, const Node *node) {
    Gossip gossip = {node->id, machine_address_to_wire(self, &node->address), node->flags,
                     unix_seconds(self, node->awaited_since), unix_seconds(self, node->pong_at)};
    wire_add_gossip(&self->draft, &gossip);
}

static bool is_worth_telling(const Node *node) {
    return !node_is(node, NODE_MYSELF | NODE_HANDSHAKE | NODE_NO_ADDRESS) &&
           (node->link || node->slot_count);
}

/* Every suspect, and some nodes in a row from a random place, which needs no check for repeats. */
static void add_all_gossip(Membership *self, const Node *recipient) {
    const View *view = &self->view;
    size_t wanted = MAX(view->count * self->settings.gossip_percent / 100, LEAST_GOSSIP);
    size_t index = machine_random(self, view->count);
    for (size_t left = view->count; left && (wanted || self->has_suspects); left--) {
        const Node *node = view->nodes[index];
        index = index + 1 < view->count ? index + 1 : 0;
        if (node == recipient) continue;
        if (node_is(node, NODE_SUSPECT)) {
            add_gossip(self, node);
        } else if (wanted && is_worth_telling(node)) {
            add_gossip(self, node);
            wanted--;
        }
    }
}

static void add_extensions(Membership *self, const Node *recipient) {
    const Node *myself = self->view.myself;
    NodeProfile profile = *node_profile(myself);
    /* Redis would take it for the cluster's secret. */
    if (!node_is(recipient, NODE_READS_LIGHT)) profile.labels[LABEL_CLIENT_IPV4] = S("");
    wire_add_profile(&self->draft, &myself->shard, &profile);
    for (size_t i = 0; i < self->ban_count; i++) {
        const Ban *ban = &self->bans[i];
        int64_t seconds = (ban->until - self->now) / MS_PER_SECOND;
        if (seconds > 0) wire_add_forgotten(&self->draft, &(Forgotten){ban->id, (uint64_t)seconds});
    }
}

void outbox_ping(Membership *self, BusLink *link, MessageType type) {
    if (!link) return;
    Node *node = link->node;
    if (type != MESSAGE_PONG) {
        node->pinged_at = self->now;
        if (!node->awaited_since) node->awaited_since = self->now;
    }
    draft(self, (Message){type});
    add_all_gossip(self, node);
    if (node && node_is(node, NODE_READS_EXTENSIONS)) add_extensions(self, node);
    send_draft(self, link, type, NULL);
}

void outbox_announce(Membership *self) {
    self->owes_announcement = false;
    FOR_EACH_NODE (node, &self->view) outbox_ping(self, link_to_member(node), MESSAGE_PONG);
}

void outbox_announce_in_shard(Membership *self) {
    FOR_EACH_REPLICA_OF (sibling, node_leader(self->view.myself))
        outbox_ping(self, sibling->link, MESSAGE_PONG);
}

void outbox_signal(Membership *self, BusLink *link, MessageType type) {
    draft(self, (Message){type});
    send_draft(self, link, type, NULL);
}

void outbox_request_votes(Membership *self, bool forced) {
    broadcast(self, (Message){MESSAGE_VOTE_REQUEST, .flags = forced ? MESSAGE_FORCES_VOTE : 0});
}

void outbox_declare_failed(Membership *self, const Node *node) {
    broadcast(self, (Message){MESSAGE_FAIL, .subject = node->id});
}

void outbox_update(Membership *self, BusLink *link, const Node *owner) {
    SlotSet slots;
    node_slots(owner, &slots);
    for (size_t i = 0; i < SLOT_WORDS; i++) slots.words[i] &= ~self->disclaimed.words[i];
    draft(self,
          (Message){MESSAGE_UPDATE, .subject = owner->id, .subject_epoch = owner->config_epoch,
                    .subject_slots = (const char *)&slots});
    send_draft(self, link, MESSAGE_UPDATE, NULL);
}

static bool takes_light(const Node *node) {
    return node_is(node, NODE_READS_LIGHT) && node->link &&
           node->link->answers == ANSWERS_BEFORE_LIGHT && !node->is_unacquainted;
}

static void publish_in_one_form(Membership *self, Message message) {
    const Node *myself = self->view.myself;
    bool drafted = false;
    Blob *copy = NULL;
    FOR_EACH_NODE (node, &self->view) {
        if (!link_to_member(node) || takes_light(node) != message.light) continue;
        if (message.type == MESSAGE_SHARD_PUBLISH && !nodes_share_shard(node, myself)) continue;
        if (!drafted) draft(self, message);
        drafted = true;
        if (!copy && self->draft.length >= SHORTEST_SHARED) {
            copy = blob_new(self->draft.length);
            slice_copy(copy->data, buffer_slice(&self->draft));
        }
        send_draft(self, link_to_member(node), message.type, copy);
    }
    if (copy) blob_release(copy);
}

void outbox_publish(Membership *self, MessageType type, Slice channel, Slice payload) {
    publish_in_one_form(self, (Message){type, true, .channel = channel, .payload = payload});
    publish_in_one_form(self, (Message){type, false, .channel = channel, .payload = payload});
    buffer_reset(&self->draft);
}
