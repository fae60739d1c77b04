/* Small blocks, carved from pages in size classes as fine as four bytes. General allocators step
 * by sixteen, which wastes a quarter of a typical key. This is the shared half, under one lock a
 * class; base/memory.c keeps a cache of blocks for each thread in front of it. */
#pragma once

#include "base/pages.h"
#include "base/poison.h"

enum { SLAB_STEP = 4, SLAB_LARGEST = 16384, SLAB_CLASS_LIMIT = 128, SLAB_CONDEMNED = 128 };

typedef struct SlabIndex {
    uint8_t *class_of_page; /* plus SLAB_CONDEMNED while the page is */
    uint16_t class_size[SLAB_CLASS_LIMIT];
    uint8_t class_of_size[SLAB_LARGEST / SLAB_STEP + 1];
} SlabIndex;

extern SlabIndex slab_index;

void slab_init(void);

/* Chains up to `wanted` blocks at `*chain` and returns how many: none if the pages ran out. */
unsigned slab_take(unsigned size_class, unsigned wanted, void **chain);

/* Takes back the first `count` blocks of a chain and returns the rest of it. */
void *slab_give(unsigned size_class, unsigned count, void *chain);

/* For compaction: stops handing out blocks from the emptiest pages of each class, as many as the
 * gaps in its other pages could replace. That lasts until a page is empty or all are reprieved. */
void slab_condemn_sparse_pages(void);
void slab_reprieve_pages(void);
size_t slab_condemned_bytes(void);

typedef struct SlabUse {
    size_t pages, blocks, free_blocks;
} SlabUse;

SlabUse slab_use(unsigned size_class);

static inline unsigned slab_class_for(size_t size) {
    return slab_index.class_of_size[(size + SLAB_STEP - 1) / SLAB_STEP];
}

/* A block's class, plus SLAB_CONDEMNED if its page is. */
static inline unsigned slab_label_of(const void *block) {
    return PEEK(slab_index.class_of_page[page_of(block)]);
}

static inline unsigned slab_class_of(const void *block) {
    return slab_label_of(block) % SLAB_CONDEMNED;
}

/* For a block of any size. */
static inline bool slab_is_condemned(const void *block) {
    return pages_contain(block) && slab_label_of(block) >= SLAB_CONDEMNED;
}

/* A free block holds the address of the next one, perhaps unaligned. */
typedef struct __attribute__((packed, may_alias)) FreeBlock {
    void *next;
} FreeBlock;

static inline IGNORES_POISON void *slab_next(const void *block) {
    return ((const FreeBlock *)block)->next;
}

static inline IGNORES_POISON void slab_link(void *block, void *next) {
    ((FreeBlock *)block)->next = next;
}
