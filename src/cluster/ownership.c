#include "cluster/ownership.h"

#include <inttypes.h>

#include "cluster/outbox.h"

enum { ORPHAN_PATIENCE_MS = 5000 };

void ownership_assign(Membership *self, unsigned slot, Node *owner) {
    slot_set_remove(&self->disclaimed, slot);
    if (self->view.owners[slot] == owner) return;
    view_assign(&self->view, slot, owner);
    self->changes |= CHANGED_LAYOUT;
}

void ownership_set_transit(Membership *self, unsigned slot, Transit transit) {
    view_set_transit(&self->view, slot, transit);
    self->changes |= CHANGED_FILE | CHANGED_ROUTES;
}

static void take_new_epoch(Membership *self) {
    View *view = &self->view;
    view->myself->config_epoch = view->current_epoch = view_highest_epoch(view) + 1;
    self->changes |= CHANGED_FILE;
    machine_log(self, LOG_NOTICE, "This node's config epoch is now %" PRIu64, view->current_epoch);
}

bool ownership_bump_epoch(Membership *self) {
    uint64_t epoch = self->view.myself->config_epoch;
    if (epoch && epoch == view_highest_epoch(&self->view)) return false;
    take_new_epoch(self);
    return true;
}

static void finish_import(Membership *self, unsigned slot) {
    ownership_assign(self, slot, self->view.myself);
    ownership_set_transit(self, slot, (Transit){0});
    self->owes_announcement = true;
}

void ownership_claim_imported(Membership *self, const SlotSet *slots) {
    FOR_EACH_SLOT (slot, slots) finish_import(self, slot);
    take_new_epoch(self);
}

/* Roles. */

static void note_new_role(Membership *self) {
    if (self->handover.successor) self->changes |= CHANGED_PAUSE;
    self->handover = (Handover){0};
    self->election = (Election){0};
    self->changes |= CHANGED_LAYOUT;
    self->owes_announcement = true;
}

void ownership_follow(Membership *self, Node *primary) {
    Node *myself = self->view.myself;
    if (!nodes_share_shard(myself, primary)) {
        view_clear_transits(&self->view);
        self->changes |= CHANGED_SHARD;
        self->offset = 0;
        self->data_age = NEVER_SYNCED;
    }
    machine_log(self, LOG_NOTICE, "Following node %s", primary->id.text);
    view_make_replica(&self->view, myself, primary);
    note_new_role(self);
}

void ownership_take_over(Membership *self) {
    Node *myself = self->view.myself;
    SlotSet slots;
    node_slots(myself->primary, &slots);
    view_make_primary(&self->view, myself);
    FOR_EACH_SLOT (slot, &slots) {
        /* With this node's new epoch, it would take the slot from whoever has it by now. */
        bool has_left = slot_set_has(&self->disclaimed, slot);
        ownership_assign(self, slot, has_left ? NULL : myself);
    }
    self->serves_from = 0;
    note_new_role(self);
}

void ownership_leave_shard(Membership *self) {
    view_make_primary(&self->view, self->view.myself);
    self->view.myself->shard = machine_random_id(self);
    view_clear_transits(&self->view);
    note_new_role(self);
}

void ownership_hand_slot(Membership *self, unsigned slot, Node *owner) {
    Node *myself = self->view.myself;
    bool was_mine = self->view.owners[slot] == myself;
    bool was_imported = view_transit(&self->view, slot).importing_from;
    ownership_assign(self, slot, owner);
    ownership_set_transit(self, slot, (Transit){0});
    if (owner == myself->primary) self->slot_handed_at = self->now;
    if (owner == myself && was_imported) {
        ownership_bump_epoch(self);
        self->owes_announcement = true;
    } else if (was_mine && !myself->slot_count && self->settings.migrates_replicas) {
        ownership_follow(self, owner);
    }
}

/* Claims. */

/* A slot in transit goes to, or comes from, whoever leads the other shard. */
static void follow_transits(Membership *self, Node *heir) {
    if (!self->view.transits || nodes_share_shard(heir, self->view.myself)) return;
    for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
        Transit transit = self->view.transits[slot];
        Node **other = transit.migrating_to ? &transit.migrating_to : &transit.importing_from;
        if (!*other || *other == heir || !nodes_share_shard(*other, heir)) continue;
        *other = heir;
        ownership_set_transit(self, slot, transit);
    }
}

static void transfer(Membership *self, unsigned slot, Node *claimant) {
    const Node *myself = self->view.myself;
    bool stays_in_shard = nodes_share_shard(claimant, myself);
    Transit transit = view_transit(&self->view, slot);
    if (self->view.owners[slot] == myself) slot_set_add(&self->lost_slots, slot);
    if (!stays_in_shard) transit.migrating_to = NULL;
    if (transit.importing_from && !nodes_share_shard(transit.importing_from, claimant))
        transit.importing_from = NULL;
    ownership_assign(self, slot, claimant);
    view_set_transit(&self->view, slot, transit);
}

/* The shard has lost its last slot. */
static bool should_follow(const Membership *self, const Node *winner) {
    if (nodes_share_shard(winner, self->view.myself)) return true;
    bool may_be_early =
        self->slot_handed_at && self->now - self->slot_handed_at <= self->settings.node_timeout;
    return self->settings.migrates_replicas && !may_be_early;
}

static void hear_claim(Membership *self, Node *claimant, uint64_t epoch, const char *claimed) {
    if (node_has_exactly(claimant, claimed)) return;
    const Node *leader = node_leader(self->view.myself);
    bool leader_has_lost = false;
    SlotSet news;
    node_slots(claimant, &news);
    for (size_t i = 0; i < SLOT_WORDS; i++)
        news.words[i] = load64(claimed + i * sizeof(uint64_t)) & ~news.words[i];
    FOR_EACH_SLOT (slot, &news) {
        const Node *owner = self->view.owners[slot];
        if (owner && owner->config_epoch >= epoch && !slot_set_has(&self->disclaimed, slot))
            continue;
        leader_has_lost |= owner == leader;
        transfer(self, slot, claimant);
    }
    if (leader_has_lost && !leader->slot_count && should_follow(self, claimant))
        ownership_follow(self, claimant);
}

/* A slot stays with an owner that no longer claims it, so that the cluster is not down while the
 * next claim is on its way. */
static void hear_disclaimer(Membership *self, const Node *owner, const char *claimed) {
    for (size_t i = 0; i < owner->word_count; i++) {
        size_t word = owner->first_word + i;
        uint64_t *disclaimed = &self->disclaimed.words[word], owned = owner->slot_words[i];
        *disclaimed = (*disclaimed & ~owned) | (owned & ~load64(claimed + word * sizeof(uint64_t)));
    }
}

/* The source has let go of a slot, but the word to take it never reached this node. */
static void finish_abandoned_imports(Membership *self, const Node *source) {
    if (!self->view.transits || !node_is(self->view.myself, NODE_PRIMARY)) return;
    FOR_EACH_SLOT (slot, &self->disclaimed) {
        if (self->view.owners[slot] != source || self->view.transits[slot].importing_from != source)
            continue;
        finish_import(self, slot);
        ownership_bump_epoch(self);
    }
}

const Node *ownership_find_rival(const Membership *self, const Node *claimant,
                                 const Message *message) {
    bool is_current = claimant && claimant->config_epoch <= message->config_epoch;
    if (is_current && node_has_exactly(claimant, message->slots)) return NULL;
    SlotSet disputed = {0};
    if (is_current) node_slots(claimant, &disputed);
    for (size_t i = 0; i < SLOT_WORDS; i++) {
        disputed.words[i] = load64(message->slots + i * sizeof(uint64_t)) & ~disputed.words[i] &
                            ~self->disclaimed.words[i];
    }
    FOR_EACH_SLOT (slot, &disputed) {
        const Node *owner = self->view.owners[slot];
        if (owner && owner->config_epoch > message->config_epoch) return owner;
    }
    return NULL;
}

static void recognise_primary(Membership *self, Node *node, uint64_t epoch) {
    if (!node_is(node, NODE_PRIMARY)) {
        view_make_primary(&self->view, node);
        node->promoted_at = self->now;
        follow_transits(self, node);
        self->changes |= CHANGED_FILE | CHANGED_HEALTH;
    }
    if (epoch <= node->config_epoch) return;
    node->config_epoch = epoch;
    self->view.current_epoch = MAX(self->view.current_epoch, epoch);
    self->changes |= CHANGED_FILE;
}

static void hear_primary(Membership *self, Node *sender, const Message *message) {
    const Node *myself = self->view.myself;
    if (*message->shard.text && node_id_compare(&message->shard, &sender->shard) != 0) {
        view_set_shard(sender, &message->shard);
        self->changes |= CHANGED_FILE;
    }
    /* Each pair of nodes has two links, so a message may be overtaken. */
    bool is_current = message->config_epoch >= sender->config_epoch;
    recognise_primary(self, sender, message->config_epoch);
    if (is_current) {
        hear_disclaimer(self, sender, message->slots);
        finish_abandoned_imports(self, sender);
        hear_claim(self, sender, message->config_epoch, message->slots);
    }
    /* No two primaries keep the same epoch, or their claims could never be told apart. */
    if (node_is(myself, NODE_PRIMARY) && myself->config_epoch == sender->config_epoch &&
        node_id_compare(&myself->id, &sender->id) < 0) {
        take_new_epoch(self);
    }
}

static void hear_replica(Membership *self, Node *sender, const Message *message) {
    Node *primary = view_find(&self->view, node_id_slice(&message->primary));
    if (node_is(sender, NODE_REPLICA) && (!primary || sender->primary == primary)) return;
    if (node_is(sender, NODE_PRIMARY) && primary && nodes_share_shard(sender, primary)) {
        bool is_overtaken = message->config_epoch < sender->config_epoch &&
                            self->now - sender->promoted_at <= self->settings.node_timeout;
        if (is_overtaken) return;
        /* The first news of a failover: it speaks for its successor. */
        if (primary != self->view.myself && message->config_epoch > sender->config_epoch) {
            recognise_primary(self, primary, message->config_epoch);
            hear_claim(self, primary, message->config_epoch, message->slots);
        }
    }
    self->changes |= sender->slot_count ? CHANGED_LAYOUT : CHANGED_FILE;
    view_make_replica(&self->view, sender, primary);
}

/* No replica follows a replica. */
static void skip_middleman(Membership *self) {
    const Node *myself = self->view.myself;
    Node *above = myself->primary ? myself->primary->primary : NULL;
    if (above && node_is(above, NODE_PRIMARY)) ownership_follow(self, above);
}

void ownership_hear_ping(Membership *self, Node *sender, const Message *message) {
    NodeId shard = self->view.myself->shard;
    if (*message->primary.text) {
        hear_replica(self, sender, message);
        /* If that was this node's primary, this one changes shards only by following anew. */
        if (node_id_compare(&shard, &self->view.myself->shard) != 0)
            self->view.myself->shard = shard;
    } else if (!(message->node_flags & NODE_REPLICA)) {
        hear_primary(self, sender, message);
    }
    skip_middleman(self);
    const Node *rival = ownership_find_rival(self, node_leader(sender), message);
    if (rival && rival != sender) outbox_update(self, node_any_link(sender), rival);
}

void ownership_hear_update(Membership *self, const Message *message) {
    Node *owner = view_find(&self->view, node_id_slice(&message->subject));
    if (!owner || node_is(owner, NODE_MYSELF | NODE_HANDSHAKE)) return;
    if (message->subject_epoch <= owner->config_epoch) return;
    recognise_primary(self, owner, message->subject_epoch);
    hear_disclaimer(self, owner, message->subject_slots);
    hear_claim(self, owner, message->subject_epoch, message->subject_slots);
}

/* Replica migration. */

static size_t working_replicas(const Node *primary) {
    size_t count = 0;
    FOR_EACH_REPLICA_OF (replica, primary) count += !node_is(replica, NODE_FAILING);
    return count;
}

static const Node *first_working_replica(const Node *primary) {
    const Node *replica = primary->first_replica;
    while (node_is(replica, NODE_FAILING)) replica = replica->next_sibling;
    return replica;
}

/* The one that moves has the lowest id among the replicas of the primaries that have most. */
void ownership_review_orphans(Membership *self) {
    const Node *myself = self->view.myself, *mover = NULL;
    if (!myself->primary || !self->settings.migrates_replicas) return;
    Node *orphan = NULL;
    size_t most = 0;
    FOR_EACH_NODE (node, &self->view) {
        bool is_working = node_is(node, NODE_PRIMARY) && !node_is(node, NODE_FAILED);
        size_t count = is_working ? working_replicas(node) : 0;
        if (!is_working || count || !node->slot_count || !node_is(node, NODE_WANTS_REPLICAS)) {
            node->orphaned_at = 0;
        } else if (!node->orphaned_at) {
            node->orphaned_at = self->now;
        } else if (self->now - node->orphaned_at > ORPHAN_PATIENCE_MS) {
            orphan = node;
        }
        if (!count || count < most) continue;
        const Node *first = first_working_replica(node);
        if (count > most || node_id_compare(&first->id, &mover->id) < 0) mover = first;
        most = count;
    }
    if (orphan && mover == myself && most >= 2 && most > self->settings.migration_barrier &&
        !self->is_down) {
        ownership_follow(self, orphan);
    }
}
