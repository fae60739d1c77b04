/* Lists. A short one is its object's payload: a 16-bit count, then the elements, packed so that
 * they read from either end. One that outgrows list-max-listpack-size becomes a chain of blocks,
 * and is packed again when it is down to one block that is half full.
 *
 * Any change outdates the list's walks and the elements they gave, so an element that is being
 * added must not lie in the same list. */
#pragma once

#include "ds/chain.h"
#include "types/object.h"

typedef enum ListLayout { LIST_PACKED, LIST_CHAINED } ListLayout;
typedef enum ListEnd { LIST_HEAD, LIST_TAIL } ListEnd;
typedef uint16_t PackedListCount;

static ALWAYS_INLINE Duplex list_packed_elements(const Object *list) {
    char *payload = object_payload(list);
    PackedListCount count;
    memcpy(&count, payload, sizeof count);
    return (Duplex){payload + sizeof count, payload + list->payload_length, count};
}

static ALWAYS_INLINE size_t list_length(const Object *list) {
    if (list->layout == LIST_PACKED) return list_packed_elements(list).count;
    return ((const Chain *)object_body(list))->count;
}

/* Empty, and without a deadline. */
Object *list_new(Slice key);

/* Adds the elements one after the other, so at the head they end up in reverse. */
void list_push(ObjectRef *ref, ListEnd end, const Slice *elements, size_t count);

/* The element gets this index, which is at most the length. */
void list_insert(ObjectRef *ref, size_t index, Slice element);
void list_replace(ObjectRef *ref, size_t index, Slice element);

/* These may leave the list empty. */
void list_erase(ObjectRef *ref, size_t first, size_t count);

/* Removes the `most` equal elements that are nearest to that end, and returns how many it did. */
size_t list_erase_equal(ObjectRef *ref, Slice unwanted, size_t most, ListEnd from);

/* Reads elements in order. It does not know where the list ends: the caller counts.
 *
 *     ListWalk walk = list_walk(list, 0, LIST_HEAD);
 *     for (size_t left = list_length(list); left; left--) use(list_step(&walk));
 */
typedef struct ListWalk {
    char *at, *stop; /* in the current block */
    const ChainBlock *block;
    ListEnd from;
} ListWalk;

/* Starts `skipped` elements from one end, which must leave at least one, toward the other. */
static ALWAYS_INLINE ListWalk list_walk(const Object *list, size_t skipped, ListEnd from) {
    size_t index = from == LIST_HEAD ? skipped : list_length(list) - 1 - skipped;
    const ChainBlock *block =
        list->layout == LIST_CHAINED ? chain_find(object_body(list), &index) : NULL;
    Duplex elements = block ? block->elements : list_packed_elements(list);
    if (from == LIST_HEAD)
        return (ListWalk){duplex_seek(elements, index), elements.end, block, from};
    return (ListWalk){duplex_seek(elements, index + 1), elements.begin, block, from};
}

static ALWAYS_INLINE Slice list_step(ListWalk *walk) {
    bool forward = walk->from == LIST_HEAD;
    if (UNLIKELY(walk->at == walk->stop) && walk->block) {
        walk->block = forward ? walk->block->next : walk->block->previous;
        walk->at = forward ? walk->block->elements.begin : walk->block->elements.end;
        walk->stop = forward ? walk->block->elements.end : walk->block->elements.begin;
    }
    return forward ? duplex_read(&walk->at) : duplex_read_back(&walk->at);
}

/* The element that is `skipped` from that end. */
Slice list_peek(const Object *list, size_t skipped, ListEnd from);
