/* A binary min-heap whose nodes live inside their owners, so that any of them can be removed in
 * logarithmic time. A zeroed heap is empty and a zeroed node is in none. */
#pragma once

#include "base/compiler.h"

typedef struct HeapNode {
    int64_t priority;
    size_t position; /* from one; zero when outside */
} HeapNode;

typedef struct Heap {
    HeapNode **nodes;
    size_t count, capacity;
} Heap;

void heap_insert(Heap *heap, HeapNode *node, int64_t priority);

/* Does nothing to a node that is outside. */
void heap_remove(Heap *heap, HeapNode *node);

void heap_free(Heap *heap);

static inline HeapNode *heap_lowest(const Heap *heap) {
    return heap->count ? heap->nodes[1] : NULL;
}
