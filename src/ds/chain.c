#include "ds/chain.h"

#include "base/check.h"
#include "base/memory.h"

static size_t used_bytes(const ChainBlock *block) {
    return (size_t)(block->elements.end - block->elements.begin);
}

/* The header counts toward the limit, so that a full block is an allocation of a round size. */
static size_t largest_capacity(ChainLimits limits) {
    return limits.bytes - sizeof(ChainBlock);
}

static bool has_room(const ChainBlock *block, size_t size, ChainLimits limits) {
    return block && block->elements.count < limits.count &&
           used_bytes(block) + size <= largest_capacity(limits);
}

/* Links in an empty block after `previous`, or first if that is NULL. The caller fills it. */
static ChainBlock *add_block(Chain *chain, ChainBlock *previous, size_t capacity) {
    ChainBlock *block = mem_alloc(sizeof *block + capacity);
    size_t size = mem_size(block);
    ChainBlock *next = previous ? previous->next : chain->first;
    *block = (ChainBlock){previous, next, {block->bytes, block->bytes, 0}, size - sizeof *block};
    *(previous ? &previous->next : &chain->first) = block;
    *(next ? &next->previous : &chain->last) = block;
    chain->blocks++;
    chain->allocated += size;
    return block;
}

static void drop_block(Chain *chain, ChainBlock *block) {
    *(block->previous ? &block->previous->next : &chain->first) = block->next;
    *(block->next ? &block->next->previous : &chain->last) = block->previous;
    chain->blocks--;
    chain->allocated -= sizeof *block + block->capacity;
    mem_free(block);
}

/* Makes these elements, which may be its own, the content of a block: at its very end if the
 * spare room should be in front, else at its start. */
static ChainBlock *place(ChainBlock *block, Duplex elements, bool room_in_front) {
    size_t size = (size_t)(elements.end - elements.begin);
    char *begin = block->bytes + (room_in_front ? block->capacity - size : 0);
    memmove(begin, elements.begin, size);
    block->elements = (Duplex){begin, begin + size, elements.count};
    return block;
}

static ChainBlock *reallocate(Chain *chain, ChainBlock *block, size_t capacity,
                              bool room_in_front) {
    ChainBlock *moved = place(add_block(chain, block, capacity), block->elements, room_in_front);
    drop_block(chain, block);
    return moved;
}

/* Frees an empty block, and gives back the spare room of a mostly empty one, unless it is at an
 * end, where pushes will use it. */
static void tidy(Chain *chain, ChainBlock *block) {
    if (!block->elements.count) {
        drop_block(chain, block);
    } else if (block->previous && block->next && used_bytes(block) < block->capacity / 2) {
        reallocate(chain, block, used_bytes(block), false);
    }
}

ChainBlock *chain_find(const Chain *chain, size_t *index) {
    ASSERT(*index < chain->count);
    ChainBlock *block = chain->first;
    if (*index < chain->count / 2) {
        for (; *index >= block->elements.count; block = block->next) {
            *index -= block->elements.count;
        }
        return block;
    }
    size_t from_end = chain->count - *index;
    for (block = chain->last; from_end > block->elements.count; block = block->previous) {
        from_end -= block->elements.count;
    }
    *index = block->elements.count - from_end;
    return block;
}

/* Gives a block `size` spare bytes on one side, doubling it if need be. */
static NOINLINE ChainBlock *make_room(Chain *chain, ChainBlock *block, size_t size, bool in_front,
                                      ChainLimits limits) {
    size_t needed = used_bytes(block) + size;
    if (needed <= block->capacity) return place(block, block->elements, in_front);
    return reallocate(chain, block, MIN(2 * needed, largest_capacity(limits)), in_front);
}

static void prepend_to(Chain *chain, ChainBlock *block, Slice element, ChainLimits limits) {
    size_t size = duplex_size(element.length);
    if ((size_t)(block->elements.begin - block->bytes) < size) {
        block = make_room(chain, block, size, true, limits);
    }
    block->elements.begin -= size;
    block->elements.count++;
    duplex_write(block->elements.begin, element);
}

static void insert_into(Chain *chain, ChainBlock *block, size_t index, Slice element,
                        ChainLimits limits) {
    size_t size = duplex_size(element.length);
    if ((size_t)(block->bytes + block->capacity - block->elements.end) < size) {
        block = make_room(chain, block, size, false, limits);
    }
    char *at = duplex_seek(block->elements, index);
    if (at < block->elements.end) memmove(at + size, at, (size_t)(block->elements.end - at));
    block->elements.end += size;
    block->elements.count++;
    duplex_write(at, element);
}

/* Starts a block between two full ones, either of which may be NULL. At an end of the chain more
 * pushes are likely, so it gets as much room as its neighbour needed, if the chain is long enough
 * for that to be a small share. */
static NOINLINE void insert_block(Chain *chain, ChainBlock *before, ChainBlock *after,
                                  Slice element, ChainLimits limits) {
    enum { SPARE_SHARE = 4 };
    ChainBlock *neighbour = !before ? after : !after ? before : NULL;
    size_t expected = neighbour ? MIN(used_bytes(neighbour), chain->allocated / SPARE_SHARE) : 0;
    size_t size = duplex_size(element.length);
    ChainBlock *block =
        add_block(chain, before, MAX(size, MIN(expected, largest_capacity(limits))));
    char *at = block->bytes + (before ? 0 : block->capacity - size);
    block->elements = (Duplex){at, duplex_write(at, element), 1};
    if (neighbour) tidy(chain, neighbour);
}

static void insert_between(Chain *chain, ChainBlock *before, ChainBlock *after, Slice element,
                           ChainLimits limits) {
    size_t size = duplex_size(element.length);
    if (has_room(before, size, limits)) {
        insert_into(chain, before, before->elements.count, element, limits);
    } else if (has_room(after, size, limits)) {
        prepend_to(chain, after, element, limits);
    } else {
        insert_block(chain, before, after, element, limits);
    }
}

/* Moves the elements from `index` on into a block of their own. */
static void split(Chain *chain, ChainBlock *block, size_t index) {
    Duplex *kept = &block->elements;
    Duplex moved = {duplex_seek(*kept, index), kept->end, kept->count - index};
    place(add_block(chain, block, (size_t)(moved.end - moved.begin)), moved, false);
    *kept = (Duplex){kept->begin, moved.begin, index};
    tidy(chain, block);
}

/* A full block is halved, so that repeated inserts at one place leave no trail of tiny blocks.
 * For an element so large that this would hardly help, it is split where the element goes. */
static NOINLINE void insert_inside(Chain *chain, size_t index, Slice element, ChainLimits limits) {
    size_t size = duplex_size(element.length);
    for (;;) {
        size_t within = index;
        ChainBlock *block = chain_find(chain, &within);
        if (within == 0) {
            insert_between(chain, block->previous, block, element, limits);
            return;
        }
        if (has_room(block, size, limits)) {
            insert_into(chain, block, within, element, limits);
            return;
        }
        split(chain, block, size > limits.bytes / 2 ? within : block->elements.count / 2);
    }
}

void chain_insert(Chain *chain, size_t index, Slice element, ChainLimits limits) {
    if (index == 0) {
        insert_between(chain, NULL, chain->first, element, limits);
    } else if (index == chain->count) {
        insert_between(chain, chain->last, NULL, element, limits);
    } else {
        insert_inside(chain, index, element, limits);
    }
    chain->count++;
}

static void cut(Duplex *elements, size_t first, size_t count) {
    char *from = duplex_seek(*elements, first), *to = duplex_seek(*elements, first + count);
    if (first == 0) {
        elements->begin = to;
    } else {
        if (to < elements->end) memmove(from, to, (size_t)(elements->end - to));
        elements->end -= to - from;
    }
    elements->count -= count;
}

void chain_remove(Chain *chain, size_t first, size_t count) {
    if (!count) return;
    ChainBlock *block = chain_find(chain, &first);
    chain->count -= count;
    for (; count; first = 0) {
        ChainBlock *next = block->next;
        size_t here = MIN(count, block->elements.count - first);
        cut(&block->elements, first, here);
        tidy(chain, block);
        count -= here;
        block = next;
    }
}

size_t chain_remove_equal(Chain *chain, Slice unwanted, size_t most, bool last) {
    size_t removed = 0;
    for (ChainBlock *block = last ? chain->last : chain->first; block && removed < most;) {
        ChainBlock *following = last ? block->previous : block->next;
        size_t here = duplex_remove_equal(&block->elements, unwanted, most - removed, last);
        if (here) tidy(chain, block);
        removed += here;
        block = following;
    }
    chain->count -= removed;
    return removed;
}

Chain chain_copy(const Chain *chain) {
    Chain copy = {.count = chain->count};
    for (const ChainBlock *block = chain->first; block; block = block->next) {
        place(add_block(&copy, copy.last, used_bytes(block)), block->elements, false);
    }
    return copy;
}

void chain_clear(Chain *chain) {
    while (chain->first) drop_block(chain, chain->first);
    chain->count = 0;
}
