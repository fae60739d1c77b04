/* Sparse leaves are merged, but a branch goes only when it is empty: the height is logarithmic in
 * the number of insertions all the same, and removal stays simple. */
#include "ds/id_tree.h"

#include "base/check.h"
#include "base/memory.h"

enum { LEAF_RECORDS = 32, FIRST_LEAF_RECORDS = 2, FANOUT = 32, MOST_HEIGHT = 20 };

typedef struct Branch {
    size_t count;
    StreamId lowest[FANOUT]; /* no ID under that child is lower; unused for the first child */
    void *children[FANOUT];
} Branch;

/* The way from the root to a leaf, as one step for each level. */
typedef struct Step {
    Branch *branch;
    size_t child;
} Step;

static char *record_at(const IdTree *tree, IdLeaf *leaf, size_t index) {
    return leaf->records + index * tree->record_size;
}

static StreamId id_at(const IdTree *tree, IdLeaf *leaf, size_t index) {
    return *(StreamId *)record_at(tree, leaf, index);
}

static size_t child_for(const Branch *branch, StreamId id) {
    size_t low = 0;
    for (size_t span = branch->count; span > 1; span -= span / 2) {
        if (!id_less(id, branch->lowest[low + span / 2])) low += span / 2;
    }
    return low;
}

/* The index of the first record from `id` on, which may be the count. */
static uint32_t index_for(const IdTree *tree, IdLeaf *leaf, StreamId id) {
    if (!id_less(id_at(tree, leaf, 0), id)) return 0;
    uint32_t below = 0;
    for (uint32_t span = leaf->count; span > 1; span -= span / 2) {
        if (id_less(id_at(tree, leaf, below + span / 2), id)) below += span / 2;
    }
    return below + 1;
}

static bool holds_at(const IdTree *tree, IdLeaf *leaf, size_t index, StreamId id) {
    return index < leaf->count && id_equal(id_at(tree, leaf, index), id);
}

static IdLeaf *descend(const IdTree *tree, StreamId id, Step *path) {
    void *node = tree->root;
    for (size_t level = 0; level < tree->height; level++) {
        Step step = {node, child_for(node, id)};
        if (path) path[level] = step;
        node = step.branch->children[step.child];
    }
    return node;
}

void *id_tree_find(const IdTree *tree, StreamId id) {
    if (!tree->root) return NULL;
    IdLeaf *leaf = descend(tree, id, NULL);
    size_t index = index_for(tree, leaf, id);
    return holds_at(tree, leaf, index, id) ? record_at(tree, leaf, index) : NULL;
}

IdCursor id_tree_from(const IdTree *tree, StreamId id) {
    if (!tree->root) return (IdCursor){0};
    IdLeaf *leaf = descend(tree, id, NULL);
    uint32_t index = index_for(tree, leaf, id);
    if (index == leaf->count) return (IdCursor){leaf->next, 0, tree->record_size};
    return (IdCursor){leaf, index, tree->record_size};
}

IdCursor id_tree_up_to(const IdTree *tree, StreamId id) {
    if (!tree->root) return (IdCursor){0};
    IdLeaf *leaf = descend(tree, id, NULL);
    IdCursor cursor = {leaf, index_for(tree, leaf, id), tree->record_size};
    if (!holds_at(tree, leaf, cursor.index, id)) id_cursor_previous(&cursor);
    return cursor;
}

/* Insertion. */

static size_t leaf_size(const IdTree *tree, size_t capacity) {
    return sizeof(IdLeaf) + capacity * tree->record_size;
}

static IdLeaf *new_leaf(IdTree *tree, IdLeaf *previous, uint32_t capacity) {
    IdLeaf *leaf = mem_alloc(leaf_size(tree, capacity));
    *leaf = (IdLeaf){previous, previous ? previous->next : NULL, 0, capacity};
    if (previous) previous->next = leaf;
    *(leaf->next ? &leaf->next->previous : &tree->last) = leaf;
    tree->nodes++;
    return leaf;
}

/* Only a leaf that is the root has less than the full capacity. */
static IdLeaf *grow_root_leaf(IdTree *tree, IdLeaf *leaf) {
    uint32_t capacity = leaf->capacity * 2;
    tree->root = tree->last = mem_resize(leaf, leaf_size(tree, capacity));
    tree->last->capacity = capacity;
    return tree->last;
}

static Branch *new_branch(IdTree *tree) {
    tree->nodes++;
    return NEW(Branch);
}

static void move_children(Branch *to, size_t at, const Branch *from, size_t first, size_t count) {
    memmove(to->lowest + at, from->lowest + first, count * sizeof(StreamId));
    memmove(to->children + at, from->children + first, count * sizeof(void *));
}

static void put_child(Branch *branch, size_t index, StreamId lowest, void *child) {
    move_children(branch, index + 1, branch, index, branch->count++ - index);
    branch->lowest[index] = lowest;
    branch->children[index] = child;
}

/* Hangs `node` beside the leaf that the path leads to, splitting branches as far up as needed. */
static void add_sibling(IdTree *tree, const Step *path, StreamId lowest, void *node) {
    enum { HALF = FANOUT / 2 };
    for (size_t level = tree->height; level-- > 0;) {
        Branch *branch = path[level].branch;
        size_t index = path[level].child + 1;
        if (branch->count < FANOUT) {
            put_child(branch, index, lowest, node);
            return;
        }
        Branch *right = new_branch(tree);
        move_children(right, 0, branch, HALF, HALF);
        branch->count = right->count = HALF;
        put_child(index > HALF ? right : branch, index > HALF ? index - HALF : index, lowest, node);
        lowest = right->lowest[0];
        node = right;
    }
    CHECK(tree->height < MOST_HEIGHT);
    Branch *root = new_branch(tree);
    put_child(root, 0, STREAM_ID_ZERO, tree->root);
    put_child(root, 1, lowest, node);
    tree->root = root;
    tree->height++;
}

static void *put_record(IdTree *tree, IdLeaf *leaf, size_t index, StreamId id) {
    char *record = record_at(tree, leaf, index);
    size_t after = leaf->count++ - index;
    if (after) memmove(record + tree->record_size, record, after * tree->record_size);
    tree->count++;
    *(StreamId *)record = id;
    return record;
}

static NOINLINE void *obtain_by_search(IdTree *tree, StreamId id) {
    if (!tree->root) {
        tree->root = new_leaf(tree, NULL, FIRST_LEAF_RECORDS);
        return put_record(tree, tree->root, 0, id);
    }
    Step path[MOST_HEIGHT];
    IdLeaf *leaf = descend(tree, id, path);
    uint32_t index = index_for(tree, leaf, id);
    if (holds_at(tree, leaf, index, id)) return record_at(tree, leaf, index);
    if (leaf->count < leaf->capacity) return put_record(tree, leaf, index, id);
    if (leaf->capacity < LEAF_RECORDS)
        return put_record(tree, grow_root_leaf(tree, leaf), index, id);

    uint32_t kept = index == LEAF_RECORDS && !leaf->next ? LEAF_RECORDS : LEAF_RECORDS / 2;
    IdLeaf *right = new_leaf(tree, leaf, LEAF_RECORDS);
    leaf->count = kept;
    right->count = LEAF_RECORDS - kept;
    memcpy(right->records, record_at(tree, leaf, kept), (size_t)right->count * tree->record_size);
    void *record = index < kept ? put_record(tree, leaf, index, id)
                                : put_record(tree, right, index - kept, id);
    add_sibling(tree, path, id_at(tree, right, 0), right);
    return record;
}

void *id_tree_obtain(IdTree *tree, StreamId id) {
    IdLeaf *last = tree->last;
    if (last && last->count < last->capacity && id_less(id_at(tree, last, last->count - 1), id)) {
        return put_record(tree, last, last->count, id);
    }
    return obtain_by_search(tree, id);
}

/* Removal. */

static void free_node(IdTree *tree, void *node) {
    mem_free(node);
    tree->nodes--;
}

/* Frees the leaf that the path leads to, and the branches that this leaves with no purpose. */
static void drop_leaf(IdTree *tree, const Step *path, IdLeaf *leaf) {
    if (leaf->previous) leaf->previous->next = leaf->next;
    *(leaf->next ? &leaf->next->previous : &tree->last) = leaf->previous;
    free_node(tree, leaf);
    if (!tree->height) tree->root = NULL;
    for (size_t level = tree->height; level-- > 0;) {
        Branch *branch = path[level].branch;
        size_t index = path[level].child;
        move_children(branch, index, branch, index + 1, --branch->count - index);
        if (branch->count || level == 0) break;
        free_node(tree, branch);
    }
    for (Branch *root = tree->root; tree->height && root->count == 1; root = tree->root) {
        tree->root = root->children[0];
        tree->height--;
        free_node(tree, root);
    }
}

/* Joins the leaf and a sibling if together they fill no more than half of one. */
static void merge_if_sparse(IdTree *tree, Step *path) {
    Step *step = &path[tree->height - 1];
    if (step->branch->count == 1) return;
    step->child = MAX(step->child, 1);
    IdLeaf *right = step->branch->children[step->child];
    IdLeaf *left = right->previous;
    if (left->count + right->count > LEAF_RECORDS / 2) return;
    memcpy(record_at(tree, left, left->count), right->records,
           (size_t)right->count * tree->record_size);
    left->count += right->count;
    drop_leaf(tree, path, right);
}

bool id_tree_remove(IdTree *tree, StreamId id, void *removed) {
    if (!tree->root) return false;
    Step path[MOST_HEIGHT];
    IdLeaf *leaf = descend(tree, id, path);
    size_t index = index_for(tree, leaf, id);
    if (!holds_at(tree, leaf, index, id)) return false;
    char *record = record_at(tree, leaf, index);
    if (removed) memcpy(removed, record, tree->record_size);
    memmove(record, record + tree->record_size, (--leaf->count - index) * tree->record_size);
    tree->count--;
    if (!leaf->count) {
        drop_leaf(tree, path, leaf);
    } else if (tree->height && leaf->count < LEAF_RECORDS / 2) {
        merge_if_sparse(tree, path);
    }
    return true;
}

static void free_subtree(void *node, size_t height) {
    const Branch *branch = node;
    for (size_t i = 0; height && i < branch->count; i++) {
        free_subtree(branch->children[i], height - 1);
    }
    mem_free(node);
}

void id_tree_free(IdTree *tree) {
    free_subtree(tree->root, tree->height);
    *tree = (IdTree){.record_size = tree->record_size};
}

size_t id_tree_bytes(const IdTree *tree) {
    return tree->nodes * mem_size(tree->last);
}
