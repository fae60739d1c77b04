#include "ds/heap.h"

#include "base/memory.h"

static void put(Heap *heap, size_t position, HeapNode *node) {
    heap->nodes[position] = node;
    POKE(node->position, position);
}

/* Puts the node where it belongs, starting from a vacant position. */
static void settle(Heap *heap, size_t position, HeapNode *node) {
    HeapNode **nodes = heap->nodes;
    for (; position > 1 && nodes[position / 2]->priority > node->priority; position /= 2) {
        put(heap, position, nodes[position / 2]);
    }
    for (size_t child; (child = 2 * position) <= heap->count; position = child) {
        if (child < heap->count && nodes[child + 1]->priority < nodes[child]->priority) child++;
        if (nodes[child]->priority >= node->priority) break;
        put(heap, position, nodes[child]);
    }
    put(heap, position, node);
}

void heap_insert(Heap *heap, HeapNode *node, int64_t priority) {
    if (++heap->count >= heap->capacity) {
        heap->capacity = 2 * heap->count + 2;
        heap->nodes = mem_resize(heap->nodes, heap->capacity * sizeof(void *));
    }
    node->priority = priority;
    settle(heap, heap->count, node);
}

void heap_remove(Heap *heap, HeapNode *node) {
    if (!node->position) return;
    HeapNode *last = heap->nodes[heap->count--];
    if (last != node) settle(heap, node->position, last);
    POKE(node->position, 0);
}

void heap_free(Heap *heap) {
    mem_free(heap->nodes);
    *heap = (Heap){0};
}
