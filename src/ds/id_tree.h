/* A B+tree of fixed-size records in the order of their IDs. A record is a struct whose first member
 * is its StreamId. Records lie in the leaves, so any insertion or removal may move all of them and
 * outdates every cursor. Adding after the last record takes no search and leaves the leaves full.
 * An empty tree owns no memory. */
#pragma once

#include "ds/stream_id.h"

typedef struct IdLeaf {
    struct IdLeaf *previous, *next;
    uint32_t count, capacity;
    char records[];
} IdLeaf;

typedef struct IdTree {
    void *root;
    IdLeaf *last;
    size_t count;
    uint32_t nodes;
    uint16_t height; /* levels of branches above the leaves */
    uint16_t record_size;
} IdTree;

#define ID_TREE_OF(Record) ((IdTree){.record_size = sizeof(Record)})

/* A place in a tree. Once it has left either end, it stays outside. */
typedef struct IdCursor {
    IdLeaf *leaf;
    uint32_t index, record_size;
} IdCursor;

void *id_tree_find(const IdTree *tree, StreamId id);

/* Finds the record, or adds one of which only the ID is set. The count tells which. */
void *id_tree_obtain(IdTree *tree, StreamId id);

/* Copies the record to `removed` unless that is NULL. Returns false if there is none. */
bool id_tree_remove(IdTree *tree, StreamId id, void *removed);

void id_tree_free(IdTree *tree);

/* Close to the memory that it takes, in constant time. */
size_t id_tree_bytes(const IdTree *tree);

/* At the first record from `id` on, and at the last one up to `id`. */
IdCursor id_tree_from(const IdTree *tree, StreamId id);
IdCursor id_tree_up_to(const IdTree *tree, StreamId id);

/* NULL outside. */
static inline void *id_cursor_record(const IdCursor *cursor) {
    if (!cursor->leaf) return NULL;
    return cursor->leaf->records + (size_t)cursor->index * cursor->record_size;
}

/* These return the record that the cursor is at, or NULL, and then move it. */
static inline void *id_cursor_next(IdCursor *cursor) {
    void *record = id_cursor_record(cursor);
    if (cursor->leaf && ++cursor->index == cursor->leaf->count) {
        cursor->leaf = cursor->leaf->next;
        cursor->index = 0;
    }
    return record;
}

static inline void *id_cursor_previous(IdCursor *cursor) {
    void *record = id_cursor_record(cursor);
    if (cursor->leaf && cursor->index-- == 0) {
        cursor->leaf = cursor->leaf->previous;
        cursor->index = cursor->leaf ? cursor->leaf->count - 1 : 0;
    }
    return record;
}

/* For id_cursor_next() over all records. */
static inline IdCursor id_tree_walk(const IdTree *tree) {
    return id_tree_from(tree, STREAM_ID_ZERO);
}
