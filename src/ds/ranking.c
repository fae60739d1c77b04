#include "ds/ranking.h"

#include "base/check.h"
#include "base/memory.h"

enum {
    SLOTS = 63,         /* which makes a leaf 512 bytes; a node that fills is relieved at once */
    FEWEST = SLOTS / 3, /* in any node but the root */
    WORTH_SPILLING = 2, /* free slots in a neighbour */
    MOST_MERGED = SLOTS - SLOTS / 8,
    MOST_LEVELS = 12,
    PROBE_STRIDE = 8,
};

/* Its slots follow it: items in a leaf, branches in any other. */
typedef struct RankingNode {
    uint32_t used;
    uint32_t slot_size;
} Node;

typedef struct Branch {
    double score; /* of `first`, so that a descent reads items only to break ties */
    const Scored *first;
    Node *child;
    size_t count; /* of all the items below */
} Branch;

/* The way to one slot of a leaf, by level: the leaf is at zero. */
typedef struct Path {
    Node *nodes[MOST_LEVELS];
    unsigned slots[MOST_LEVELS];
} Path;

static Scored **items_of(const Node *leaf) {
    return (Scored **)(leaf + 1);
}

static Branch *branches_of(const Node *node) {
    return (Branch *)(node + 1);
}

static char *slot_at(const Node *node, size_t index) {
    return (char *)(node + 1) + index * node->slot_size;
}

static bool is_leaf(const Node *node) {
    return node->slot_size != sizeof(Branch);
}

static Node *node_new(Ranking *ranking, uint32_t slot_size) {
    Node *node = mem_alloc(sizeof(Node) + SLOTS * slot_size);
    *node = (Node){.slot_size = slot_size};
    ranking->bytes += mem_size(node);
    return node;
}

static void node_free(Ranking *ranking, Node *node) {
    ranking->bytes -= mem_size(node);
    mem_free(node);
}

static void open_slots(Node *node, unsigned at, unsigned count) {
    memmove(slot_at(node, at + count), slot_at(node, at), (node->used - at) * node->slot_size);
    node->used += count;
}

static void close_slots(Node *node, unsigned at, unsigned count) {
    node->used -= count;
    memmove(slot_at(node, at), slot_at(node, at + count), (node->used - at) * node->slot_size);
}

static void move_slots(Node *to, unsigned to_at, Node *from, unsigned from_at, unsigned count) {
    open_slots(to, to_at, count);
    memcpy(slot_at(to, to_at), slot_at(from, from_at), count * from->slot_size);
    close_slots(from, from_at, count);
}

static size_t count_under(const Node *node, unsigned slots) {
    if (is_leaf(node)) return slots;
    size_t count = 0;
    for (unsigned i = 0; i < slots; i++) count += branches_of(node)[i].count;
    return count;
}

static void update_first(Branch *branch) {
    const Node *child = branch->child;
    branch->first = is_leaf(child) ? items_of(child)[0] : branches_of(child)[0].first;
    branch->score = branch->first->score;
}

static void update_branch(Branch *branch) {
    update_first(branch);
    branch->count = count_under(branch->child, branch->child->used);
}

/* Shares slots equally between the children of two adjacent branches. */
static void even_out(Branch pair[2]) {
    Node *left = pair[0].child, *right = pair[1].child;
    unsigned half = (left->used + right->used) / 2;
    if (left->used > half) {
        move_slots(right, 0, left, half, left->used - half);
    } else {
        move_slots(left, left->used, right, 0, half - left->used);
    }
    update_branch(&pair[0]);
    update_branch(&pair[1]);
}

static bool has_room(const Branch *branch) {
    return branch->child->used <= SLOTS - WORTH_SPILLING;
}

/* Makes room in a full child. */
static void relieve(Ranking *ranking, Node *parent, unsigned slot) {
    Branch *branch = &branches_of(parent)[slot];
    if (slot > 0 && has_room(branch - 1)) {
        even_out(branch - 1);
        return;
    }
    if (slot + 1 == parent->used || !has_room(branch + 1)) {
        open_slots(parent, slot + 1, 1);
        branch[1].child = node_new(ranking, branch->child->slot_size);
    }
    even_out(branch);
}

/* Refills a child that has too few slots, perhaps none, or merges it with a neighbour. */
static void replenish(Ranking *ranking, Node *parent, unsigned slot) {
    if (slot > 0) slot--;
    Branch *pair = &branches_of(parent)[slot];
    Node *left = pair[0].child, *right = pair[1].child;
    if (left->used + right->used > MOST_MERGED) {
        even_out(pair);
        return;
    }
    move_slots(left, left->used, right, 0, right->used);
    node_free(ranking, right);
    close_slots(parent, slot + 1, 1);
    update_branch(pair);
}

/* Fills the path down to the leaf in which the cut falls, but not the slot there. */
static ALWAYS_INLINE Node *descend(const Ranking *ranking, const Cut *cut, Path *path) {
    Node *node = ranking->root;
    for (unsigned level = ranking->height; level > 0; level--) {
        const Branch *branches = branches_of(node);
        unsigned slot = 0;
        for (unsigned left = node->used; left > 1; left -= left / 2) {
            const Branch *middle = &branches[slot + left / 2];
            if (cut_follows(cut, middle->score, middle->first->name)) slot += left / 2;
        }
        path->nodes[level] = node;
        path->slots[level] = slot;
        node = branches[slot].child;
    }
    for (size_t at = 0; at < SLOTS * sizeof(Scored *); at += CACHE_LINE) {
        PREFETCH((char *)node + at);
    }
    return path->nodes[0] = node;
}

/* Searches every so-manyth item of [low, high), having asked for them all at once. Returns the
 * slot after the last of them that is before the cut, or `low`. */
static ALWAYS_INLINE unsigned probe(Scored *const *items, unsigned low, unsigned high,
                                    unsigned stride, const Cut *cut) {
    for (unsigned i = low + stride; i <= high; i += stride) PREFETCH(items[i - 1]);
    for (unsigned left = (high - low) / stride; left > 0;) {
        unsigned half = (left + 1) / 2;
        const Scored *item = items[low + half * stride - 1];
        bool before = cut_follows(cut, item->score, item->name);
        if (before) low += half * stride;
        left = before ? left - half : half - 1;
    }
    return low;
}

/* Two rounds of overlapping loads wait for memory twice, where a binary search would six times. */
static ALWAYS_INLINE void find_cut(const Ranking *ranking, const Cut *cut, Path *path) {
    const Node *leaf = descend(ranking, cut, path);
    unsigned low = probe(items_of(leaf), 0, leaf->used, PROBE_STRIDE, cut);
    path->slots[0] = probe(items_of(leaf), low, MIN(low + PROBE_STRIDE - 1, leaf->used), 1, cut);
}

static Cut cut_after(const Scored *item) {
    return (Cut){CUT_BY_BOTH, true, item->score, scored_name(item)};
}

static void find_item(const Ranking *ranking, const Scored *item, Path *path) {
    Cut cut = cut_after(item);
    const Node *leaf = descend(ranking, &cut, path);
    unsigned slot = 0;
    while (slot < leaf->used && items_of(leaf)[slot] != item) slot++;
    CHECK(slot < leaf->used);
    path->slots[0] = slot;
}

static void find_rank(const Ranking *ranking, size_t rank, Path *path) {
    Node *node = ranking->root;
    for (unsigned level = ranking->height; level > 0; level--) {
        const Branch *branch = branches_of(node);
        for (; rank >= branch->count; branch++) rank -= branch->count;
        path->nodes[level] = node;
        path->slots[level] = (unsigned)(branch - branches_of(node));
        node = branch->child;
    }
    ASSERT(rank < node->used);
    path->nodes[0] = node;
    path->slots[0] = (unsigned)rank;
}

static size_t rank_of(const Ranking *ranking, const Path *path) {
    size_t rank = 0;
    for (unsigned level = 0; level <= ranking->height; level++) {
        rank += count_under(path->nodes[level], path->slots[level]);
    }
    return rank;
}

static void add_level(Ranking *ranking) {
    CHECK(++ranking->height < MOST_LEVELS);
    Node *root = node_new(ranking, sizeof(Branch));
    branches_of(root)[root->used++].child = ranking->root;
    ranking->root = root;
    relieve(ranking, root, 0);
}

void ranking_insert(Ranking *ranking, Scored *item) {
    if (!ranking->root) ranking->root = node_new(ranking, sizeof(Scored *));
    Cut cut = cut_after(item);
    Path path;
    find_cut(ranking, &cut, &path);
    open_slots(path.nodes[0], path.slots[0], 1);
    items_of(path.nodes[0])[path.slots[0]] = item;
    bool is_first = true;
    for (unsigned level = 1; level <= ranking->height; level++) {
        Branch *branch = &branches_of(path.nodes[level])[path.slots[level]];
        branch->count++;
        is_first &= path.slots[level - 1] == 0;
        if (is_first) update_first(branch);
        if (branch->child->used == SLOTS) relieve(ranking, path.nodes[level], path.slots[level]);
    }
    if (ranking->root->used == SLOTS) add_level(ranking);
}

/* Removes items that all lie in the path's leaf. */
static void remove_at(Ranking *ranking, const Path *path, unsigned count) {
    close_slots(path->nodes[0], path->slots[0], count);
    bool was_first = true;
    for (unsigned level = 1; level <= ranking->height; level++) {
        Branch *branch = &branches_of(path->nodes[level])[path->slots[level]];
        branch->count -= count;
        was_first &= path->slots[level - 1] == 0;
        if (branch->child->used < FEWEST) {
            replenish(ranking, path->nodes[level], path->slots[level]);
        } else if (was_first) {
            update_first(branch);
        }
    }
    Node *root = ranking->root;
    if (ranking->height > 0 && root->used == 1) {
        ranking->root = branches_of(root)[0].child;
        ranking->height--;
        node_free(ranking, root);
    } else if (root->used == 0) {
        ranking_free(ranking);
    }
}

void ranking_remove(Ranking *ranking, const Scored *item) {
    Path path;
    find_item(ranking, item, &path);
    remove_at(ranking, &path, 1);
}

void ranking_remove_span(Ranking *ranking, size_t first, size_t count,
                         void (*removed)(Scored *item, void *context), void *context) {
    while (count > 0) {
        Path path;
        find_rank(ranking, first, &path);
        Scored *items[SLOTS];
        unsigned taken = (unsigned)MIN(count, path.nodes[0]->used - path.slots[0]);
        for (unsigned i = 0; i < taken; i++) {
            items[i] = items_of(path.nodes[0])[path.slots[0] + i];
            PREFETCH(items[i]);
        }
        remove_at(ranking, &path, taken);
        for (unsigned i = 0; i < taken; i++) removed(items[i], context);
        count -= taken;
    }
}

size_t ranking_rank(const Ranking *ranking, const Scored *item) {
    Path path;
    find_item(ranking, item, &path);
    return rank_of(ranking, &path);
}

size_t ranking_count_before(const Ranking *ranking, const Cut *cut) {
    if (!ranking->root) return 0;
    Path path;
    find_cut(ranking, cut, &path);
    return rank_of(ranking, &path);
}

RankingRun ranking_run_at(const Ranking *ranking, size_t rank) {
    Path path;
    find_rank(ranking, rank, &path);
    return (RankingRun){items_of(path.nodes[0]), rank - path.slots[0], path.nodes[0]->used};
}

static void free_subtree(Node *node) {
    for (unsigned i = 0; !is_leaf(node) && i < node->used; i++) {
        free_subtree(branches_of(node)[i].child);
    }
    mem_free(node);
}

void ranking_free(Ranking *ranking) {
    if (ranking->root) free_subtree(ranking->root);
    *ranking = (Ranking){0};
}
