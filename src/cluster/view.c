#include "cluster/view.h"

#include "base/hashing.h"
#include "base/memory.h"

static Slice id_of(const void *node) {
    return node_id_slice(&((const Node *)node)->id);
}

Node *view_find(const View *view, Slice id) {
    return table_find(&view->by_id, hash_bytes(id), id, id_of);
}

Node *view_add(View *view, const NodeId *id, unsigned flags) {
    if (view->count == MOST_NODES) return NULL;
    Node *node = NEW(Node);
    *node = (Node){.id = *id, .shard = *id, .flags = flags, .index = (uint32_t)view->count};
    view->nodes = mem_resize(view->nodes, (view->count + 1) * sizeof(Node *));
    view->nodes[view->count++] = node;
    table_insert(&view->by_id, hash_bytes(id_of(node)), node, id_of);
    return node;
}

void view_rename(View *view, Node *node, const NodeId *id) {
    table_remove(&view->by_id, hash_bytes(id_of(node)), node, id_of);
    node->id = *id;
    table_insert(&view->by_id, hash_bytes(id_of(node)), node, id_of);
}

static void leave_primary(View *view, Node *node) {
    if (!node->primary) return;
    Node **place = &node->primary->first_replica;
    while (*place != node) place = &(*place)->next_sibling;
    *place = node->next_sibling;
    if (!node->primary->first_replica) node->primary->flags &= ~(unsigned)NODE_WANTS_REPLICAS;
    node->primary = node->next_sibling = NULL;
    view->replica_count--;
}

void node_drop_report(Node *node, const Node *reporter) {
    for (size_t i = 0; i < node->report_count; i++) {
        if (node->reports[i].reporter != reporter) continue;
        node->reports[i] = node->reports[--node->report_count];
        return;
    }
}

void view_remove(View *view, Node *node) {
    view_unassign_all(view, node);
    leave_primary(view, node);
    while (node->first_replica) leave_primary(view, node->first_replica);
    for (unsigned slot = 0; view->transits && slot < SLOT_COUNT; slot++) {
        Transit *transit = &view->transits[slot];
        if (transit->migrating_to == node) transit->migrating_to = NULL;
        if (transit->importing_from == node) transit->importing_from = NULL;
    }
    if (!node_is(node, NODE_HANDSHAKE)) {
        FOR_EACH_NODE (other, view) node_drop_report(other, node);
    }
    Node *last = view->nodes[--view->count];
    last->index = node->index;
    view->nodes[last->index] = last;
    table_remove(&view->by_id, hash_bytes(id_of(node)), node, id_of);
    node_free(node);
}

void view_free(View *view) {
    table_free(&view->by_id, NULL);
    FOR_EACH_NODE (node, view) node_free(node);
    mem_free(view->nodes);
    mem_free(view->transits);
    memset(view, 0, sizeof *view);
}

void view_assign(View *view, unsigned slot, Node *owner) {
    if (view->owners[slot]) node_remove_slot(view->owners[slot], slot);
    view->owners[slot] = owner;
    if (!owner) return;
    /* A new shard is to have replicas if the others do. */
    if (!owner->slot_count && view->replica_count) owner->flags |= NODE_WANTS_REPLICAS;
    node_add_slot(owner, slot);
}

void view_unassign_all(View *view, Node *owner) {
    for (unsigned slot = owner->first_word * 64U; owner->slot_count; slot++) {
        if (view->owners[slot] == owner) view_assign(view, slot, NULL);
    }
}

void view_make_primary(View *view, Node *node) {
    if (node->primary) node->flags |= NODE_WANTS_REPLICAS;
    leave_primary(view, node);
    node->flags = (node->flags & ~(unsigned)NODE_REPLICA) | NODE_PRIMARY;
}

void view_make_replica(View *view, Node *node, Node *primary) {
    view_unassign_all(view, node);
    leave_primary(view, node);
    node->flags = (node->flags & ~(unsigned)(NODE_PRIMARY | NODE_WANTS_REPLICAS)) | NODE_REPLICA;
    if (!primary) return;
    Node **place = &primary->first_replica;
    while (*place && node_id_compare(&(*place)->id, &node->id) < 0) place = &(*place)->next_sibling;
    node->next_sibling = *place;
    *place = node;
    node->primary = primary;
    primary->flags |= NODE_WANTS_REPLICAS;
    view->replica_count++;
    view_set_shard(node, &primary->shard);
}

void view_set_shard(Node *node, const NodeId *shard) {
    NodeId copy = *shard;
    node->shard = copy;
    FOR_EACH_REPLICA_OF (replica, node) replica->shard = copy;
}

void view_set_transit(View *view, unsigned slot, Transit transit) {
    if (!view->transits && !transit.migrating_to && !transit.importing_from) return;
    if (!view->transits) view->transits = mem_alloc_zeroed(SLOT_COUNT * sizeof(Transit));
    view->transits[slot] = transit;
}

void view_clear_transits(View *view) {
    mem_free(view->transits);
    view->transits = NULL;
}

unsigned view_run_end(const View *view, unsigned first) {
    const Node *owner = view->owners[first];
    unsigned next = first + 1;
    while (next < SLOT_COUNT && view->owners[next] == owner) {
        bool has_word = owner && next % 64 == 0 &&
                        owner->slot_words[next / 64 - owner->first_word] == UINT64_MAX;
        next += has_word ? 64 : 1;
    }
    return next - 1;
}

uint64_t view_highest_epoch(const View *view) {
    uint64_t highest = view->current_epoch;
    FOR_EACH_NODE (node, view) highest = MAX(highest, node->config_epoch);
    return highest;
}

ViewTotals view_totals(const View *view) {
    ViewTotals totals = {0};
    FOR_EACH_NODE (node, view) {
        bool votes = node_is_voter(node);
        totals.assigned_slots += node->slot_count;
        totals.voters += votes;
        if (node_is(node, NODE_FAILED)) {
            totals.failed_slots += node->slot_count;
            totals.failed_nodes++;
            totals.failed_voters += votes;
        } else if (node_is(node, NODE_SUSPECT)) {
            totals.suspect_slots += node->slot_count;
            totals.suspect_nodes++;
            totals.suspect_voters += votes;
        }
    }
    return totals;
}
