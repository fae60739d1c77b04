/* Small blocks, carved from pages in size classes as fine as four bytes. General allocators step
 * by sixteen, which wastes a quarter of a typical key. This is the shared half, under one lock a
 * class; base/memory.c keeps a cache of blocks for each thread in front of it. */
#pragma once

#include <string.h>

#include "base/pages.h"

enum { SLAB_STEP = 4, SLAB_LARGEST = 16384, SLAB_CLASS_LIMIT = 128 };

typedef struct SlabIndex {
    uint8_t *class_of_page;
    uint16_t class_size[SLAB_CLASS_LIMIT];
    uint8_t class_of_size[SLAB_LARGEST / SLAB_STEP + 1];
} SlabIndex;

extern SlabIndex slab_index;

void slab_init(void);

/* Chains up to `wanted` blocks at `*chain` and returns how many: none if the pages ran out. */
unsigned slab_take(unsigned size_class, unsigned wanted, void **chain);

/* Takes back the first `count` blocks of a chain and returns the rest of it. */
void *slab_give(unsigned size_class, unsigned count, void *chain);

static inline unsigned slab_class_for(size_t size) {
    return slab_index.class_of_size[(size + SLAB_STEP - 1) / SLAB_STEP];
}

static inline unsigned slab_class_of(const void *block) {
    return slab_index.class_of_page[page_of(block)];
}

/* A free block holds the address of the next one, perhaps unaligned. */
static inline void *slab_next(const void *block) {
    void *next;
    memcpy(&next, block, sizeof next);
    return next;
}

static inline void slab_link(void *block, void *next) {
    memcpy(block, &next, sizeof next);
}
