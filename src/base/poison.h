/* Shows AddressSanitizer which bytes of the slabs may be touched: of a block that is out, those
 * that were asked for, and no others. In any other build all of this compiles to nothing. */
#pragma once

#include "base/compiler.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define POISONING true
#define IGNORES_POISON __attribute__((no_sanitize_address))
#else
#define POISONING false
#define IGNORES_POISON
#define ASAN_POISON_MEMORY_REGION(start, bytes) ((void)(start))
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes) ((void)(start))
#endif

/* The sanitizer keeps one state for eight bytes, which two blocks therefore can't share. */
enum { POISON_GRAIN = 8 };

/* The room that a block needs for a forbidden tail, whose last word remembers its size. */
static inline size_t poison_room_for(size_t size) {
    return POISONING ? (size / POISON_GRAIN + 2) * POISON_GRAIN : size;
}

/* How many bytes of a block that is out belong to its owner. */
static inline IGNORES_POISON size_t poison_size_of(const void *block, size_t room) {
    return POISONING ? ((const size_t *)((const char *)block + room))[-1] : room;
}

/* These two return the same. */

static inline IGNORES_POISON size_t poison_lift(void *block, size_t room, size_t size) {
    if (!POISONING) return room;
    size = MAX(size, 1);
    ASAN_UNPOISON_MEMORY_REGION(block, size);
    return ((size_t *)((char *)block + room))[-1] = size;
}

static inline size_t poison_block(void *block, size_t room) {
    if (POISONING) (void)*(volatile char *)block; /* reports a block that is freed twice */
    ASAN_POISON_MEMORY_REGION(block, room);
    return poison_size_of(block, room);
}
