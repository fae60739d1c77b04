/* What one node believes of the cluster: the nodes, who follows whom, who owns each slot, and the
 * epochs. This is what nodes.conf holds. A zeroed view is empty. */
#pragma once

#include "cluster/node.h"
#include "ds/table.h"

enum { MOST_NODES = 16384 };

/* A slot that this node's shard is moving key by key. */
typedef struct Transit {
    Node *migrating_to, *importing_from;
} Transit;

typedef struct View {
    Node *myself;
    uint64_t current_epoch, last_vote_epoch;
    Node **nodes; /* in an order that depends on no hash */
    size_t count;
    size_t replica_count; /* those whose primary is known */
    Table by_id;
    Transit *transits; /* for each slot, or NULL if there has been none */
    Node *owners[SLOT_COUNT];
} View;

/* The body may remove `node`, and no other. */
#define FOR_EACH_NODE(node, view)                                                                  \
    for (Node * (node) = view_node_before(view, (view)->count), *node##_next;                      \
         (node) && (node##_next = view_node_before(view, (node)->index), true);                    \
         (node) = node##_next)

static inline Node *view_node_before(const View *view, size_t index) {
    return index ? view->nodes[index - 1] : NULL;
}

Node *view_find(const View *view, Slice id);

/* The id must be new. The node starts in a shard of its own. NULL if the view is full. */
Node *view_add(View *view, const NodeId *id, unsigned flags);
void view_rename(View *view, Node *node, const NodeId *id);

/* Frees it, with every mention of it. Its links must be closed. */
void view_remove(View *view, Node *node);
void view_free(View *view);

/* `owner` may be NULL. */
void view_assign(View *view, unsigned slot, Node *owner);
void view_unassign_all(View *view, Node *owner);

void view_make_primary(View *view, Node *node);

/* It gives up its slots, and joins the shard of `primary`, unless that is NULL. */
void view_make_replica(View *view, Node *node, Node *primary);

/* Its replicas go with it. */
void view_set_shard(Node *node, const NodeId *shard);

static inline Transit view_transit(const View *view, unsigned slot) {
    return view->transits ? view->transits[slot] : (Transit){0};
}

void view_set_transit(View *view, unsigned slot, Transit transit);
void view_clear_transits(View *view);

/* The last slot of the run that has the same owner as `first`. */
unsigned view_run_end(const View *view, unsigned first);

uint64_t view_highest_epoch(const View *view);

void node_drop_report(Node *node, const Node *reporter);

typedef struct ViewTotals {
    size_t assigned_slots, suspect_slots, failed_slots;
    size_t suspect_nodes, failed_nodes;
    size_t voters, suspect_voters, failed_voters;
} ViewTotals;

ViewTotals view_totals(const View *view);
