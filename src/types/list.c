#include "types/list.h"

#include "base/memory.h"
#include "config/data.h"

enum {
    SMALLEST_BLOCK = 4096, /* list-max-listpack-size -1; each step down doubles it */
    BLOCK_SIZES = 5,
    COUNTED_BLOCK = 8192, /* the bytes of a block whose limit is a count */
    /* What Valkey's packed list takes besides its elements. Counting it makes the layout change at
     * the same length. */
    PACKED_OVERHEAD = 7,
};

static ChainLimits block_limits(void) {
    int64_t setting = data_settings.list_block_size;
    if (setting >= 0) return (ChainLimits){(size_t)MAX(setting, 1), COUNTED_BLOCK};
    return (ChainLimits){SIZE_MAX, (size_t)SMALLEST_BLOCK << (MIN(-setting, BLOCK_SIZES) - 1)};
}

static size_t packed_bytes(Duplex elements) {
    return PACKED_OVERHEAD + (size_t)(elements.end - elements.begin);
}

/* Turns the bytes [from, to) of a packed list into room for `added`, and sets its count. */
static char *splice(ObjectRef *ref, const char *from, const char *to, size_t added, size_t count) {
    char *payload = object_payload(ref->object);
    memcpy(payload, &(PackedListCount){(PackedListCount)count}, sizeof(PackedListCount));
    return object_splice(ref, (size_t)(from - payload), (size_t)(to - from), added);
}

static NOINLINE void convert_to_chain(ObjectRef *ref) {
    Duplex elements = list_packed_elements(ref->object);
    Chain *chain = NEW(Chain);
    while (elements.begin < elements.end) {
        chain_insert(chain, chain->count, duplex_read(&elements.begin), block_limits());
    }
    object_set_body(ref, LIST_CHAINED, chain);
}

/* Readies the list for more elements, and returns its chain, or NULL if it can stay packed. */
static ALWAYS_INLINE Chain *prepare_to_grow(ObjectRef *ref, const Slice *added, size_t count) {
    if (ref->object->layout == LIST_PACKED) {
        ChainLimits limits = block_limits();
        Duplex elements = list_packed_elements(ref->object);
        size_t bytes = packed_bytes(elements), total = elements.count + count;
        for (size_t i = 0; i < count; i++) bytes += added[i].length;
        if (LIKELY(bytes <= limits.bytes && total <= MIN(limits.count, UINT16_MAX))) return NULL;
        convert_to_chain(ref);
    }
    return object_body(ref->object);
}

/* Waiting for half the limit keeps a list that hovers around it from converting to and fro. */
static void pack_if_small(ObjectRef *ref) {
    Chain *chain = object_body(ref->object);
    if (chain->blocks != 1) return;
    ChainLimits limits = block_limits();
    Duplex elements = chain->first->elements;
    if (elements.count > limits.count / 2 || packed_bytes(elements) > limits.bytes / 2) return;
    size_t size = (size_t)(elements.end - elements.begin);
    char *body = object_payload(ref->object);
    char *room =
        splice(ref, body + sizeof(PackedListCount), body + sizeof(void *), size, elements.count);
    memcpy(room, elements.begin, size);
    ref->object->layout = LIST_PACKED;
    chain_clear(chain);
    mem_free(chain);
}

Object *list_new(Slice key) {
    Object *list = object_new(key, TYPE_LIST, LIST_PACKED, sizeof(PackedListCount), NO_DEADLINE);
    memset(object_payload(list), 0, sizeof(PackedListCount));
    return list;
}

void list_push(ObjectRef *ref, ListEnd end, const Slice *elements, size_t count) {
    Chain *chain = prepare_to_grow(ref, elements, count);
    if (chain) {
        ChainLimits limits = block_limits();
        for (size_t i = 0; i < count; i++) {
            chain_insert(chain, end == LIST_HEAD ? 0 : chain->count, elements[i], limits);
        }
        return;
    }
    size_t size = 0;
    for (size_t i = 0; i < count; i++) size += duplex_size(elements[i].length);
    Duplex present = list_packed_elements(ref->object);
    char *at = end == LIST_HEAD ? present.begin : present.end;
    at = splice(ref, at, at, size, present.count + count);
    for (size_t i = 0; i < count; i++) {
        at = duplex_write(at, elements[end == LIST_HEAD ? count - 1 - i : i]);
    }
}

/* Puts an element in the place of `replaced` others of a packed list. */
static void put_packed(ObjectRef *ref, size_t index, size_t replaced, Slice element) {
    Duplex present = list_packed_elements(ref->object);
    char *from = duplex_seek(present, index), *to = from;
    for (size_t i = 0; i < replaced; i++) duplex_read(&to);
    size_t count = present.count - replaced + 1;
    duplex_write(splice(ref, from, to, duplex_size(element.length), count), element);
}

void list_insert(ObjectRef *ref, size_t index, Slice element) {
    Chain *chain = prepare_to_grow(ref, &element, 1);
    if (chain) {
        chain_insert(chain, index, element, block_limits());
    } else {
        put_packed(ref, index, 0, element);
    }
}

void list_replace(ObjectRef *ref, size_t index, Slice element) {
    Chain *chain = prepare_to_grow(ref, &element, 1);
    if (!chain) {
        put_packed(ref, index, 1, element);
        return;
    }
    Slice former = list_peek(ref->object, index, LIST_HEAD);
    if (former.length == element.length) {
        slice_copy((char *)former.data, element);
    } else {
        chain_remove(chain, index, 1);
        chain_insert(chain, index, element, block_limits());
    }
    pack_if_small(ref);
}

void list_erase(ObjectRef *ref, size_t first, size_t count) {
    if (ref->object->layout == LIST_CHAINED) {
        chain_remove(object_body(ref->object), first, count);
        pack_if_small(ref);
        return;
    }
    Duplex present = list_packed_elements(ref->object);
    splice(ref, duplex_seek(present, first), duplex_seek(present, first + count), 0,
           present.count - count);
}

size_t list_erase_equal(ObjectRef *ref, Slice unwanted, size_t most, ListEnd from) {
    if (ref->object->layout == LIST_CHAINED) {
        size_t removed =
            chain_remove_equal(object_body(ref->object), unwanted, most, from == LIST_TAIL);
        if (removed) pack_if_small(ref);
        return removed;
    }
    Duplex elements = list_packed_elements(ref->object);
    const char *former_end = elements.end;
    size_t removed = duplex_remove_equal(&elements, unwanted, most, from == LIST_TAIL);
    splice(ref, elements.end, former_end, 0, elements.count);
    return removed;
}

Slice list_peek(const Object *list, size_t skipped, ListEnd from) {
    ListWalk walk = list_walk(list, skipped, from);
    return list_step(&walk);
}

static const char *encoding(const Object *list) {
    return list->layout == LIST_PACKED ? "listpack" : "quicklist";
}

static void free_body(Object *list) {
    chain_clear(object_body(list));
    mem_free(object_body(list));
}

static void *copy_body(const Object *list) {
    Chain *copy = NEW(Chain);
    *copy = chain_copy(object_body(list));
    return copy;
}

static size_t body_bytes(const Object *list, size_t samples) {
    const Chain *chain = object_body(list);
    return mem_size(chain) + chain->allocated;
}

static size_t body_blocks(const Object *list) {
    return ((const Chain *)object_body(list))->blocks;
}

const TypeMethods list_methods = {
    .layouts_with_body = 1 << LIST_CHAINED,
    .encoding = encoding,
    .free_body = free_body,
    .copy_body = copy_body,
    .body_bytes = body_bytes,
    .body_blocks = body_blocks,
};
