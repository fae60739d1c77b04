/* A long sequence of byte strings: a doubly linked chain of packed blocks. A block keeps its spare
 * room on the side where it grows, so a push or a pop at either end moves no other element.
 * Finding an index steps over whole blocks from the nearer end. Zeroed, a chain is empty. */
#pragma once

#include "ds/duplex.h"

/* Never empty. */
typedef struct ChainBlock {
    struct ChainBlock *previous, *next;
    Duplex elements; /* somewhere within `bytes` */
    size_t capacity;
    char bytes[];
} ChainBlock;

typedef struct Chain {
    ChainBlock *first, *last;
    size_t count;
    size_t blocks;
    size_t allocated; /* bytes, in all the blocks */
} Chain;

/* How far a block may grow. An element too large for that gets a block to itself. */
typedef struct ChainLimits {
    size_t count, bytes;
} ChainLimits;

/* The block that holds the element at `*index`, which becomes its index within that block. */
ChainBlock *chain_find(const Chain *chain, size_t *index);

/* The element, which must lie outside the chain, gets this index: at most the count. */
void chain_insert(Chain *chain, size_t index, Slice element, ChainLimits limits);

void chain_remove(Chain *chain, size_t first, size_t count);

/* As duplex_remove_equal(). */
size_t chain_remove_equal(Chain *chain, Slice unwanted, size_t most, bool last);

Chain chain_copy(const Chain *chain);
void chain_clear(Chain *chain);
