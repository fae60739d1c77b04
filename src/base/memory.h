/* Allocation, counted. Blocks up to 16 KiB come from Brisk's slabs and larger ones from malloc.
 * Nothing here returns NULL: running out of memory stops the server. Any thread may free any
 * block. */
#pragma once

#include "base/slice.h"

/* Before anything else. */
void mem_init(void);

/* For the child of a fork that goes on as the server: restarts the thread that gives memory back.
 */
void mem_resume_after_fork(void);

/* Aligned to only four bytes, for byte strings that exist by the million. */
void *mem_alloc_packed(size_t size);
void *mem_resize_packed(void *block, size_t size);

void mem_free(void *block);

static inline size_t mem_round_to_word(size_t size) {
    return (size + sizeof(void *) - 1) & ~(sizeof(void *) - 1);
}

static inline void *mem_alloc(size_t size) {
    return mem_alloc_packed(mem_round_to_word(size));
}

/* As realloc. It is cheap, and keeps the address, while the size stays in its class. */
static inline void *mem_resize(void *block, size_t size) {
    return mem_resize_packed(block, mem_round_to_word(size));
}

/* The same bytes in another block of the same size. */
void *mem_move(void *block);

void *mem_alloc_zeroed(size_t size);

#define NEW(Type) ((Type *)mem_alloc_zeroed(sizeof(Type)))

/* For a worker's fixed buffers, which hold no data and belong to no client: these are left out of
 * mem_used(), and so out of maxmemory. The block is zeroed. */
void *mem_alloc_exempt(size_t size);
void mem_free_exempt(void *block);

/* The same for so many bytes of ordinary blocks. A negative amount counts them again. */
void mem_exempt(int64_t bytes);

/* A copy with a terminating NUL. */
char *mem_copy_text(Slice text);

/* Copies the slices and their bytes into one block. */
Slice *mem_copy_slices(const Slice *slices, size_t count);

/* The bytes that a block really occupies, all of which its owner may use. */
size_t mem_size(const void *block);

/* Bytes allocated. Other threads' latest changes arrive in steps, so it may lag a little. */
size_t mem_used(void);

/* Brings mem_used() up to date with this thread, and hands back the free blocks that it keeps, each
 * of which could hold on to a page. For every thread, a few times a second. */
void mem_publish(void);

/* The highest mem_used() that a call of this has seen. */
size_t mem_sample_peak(void);
void mem_reset_peak(void);

/* The process's resident memory. */
size_t mem_resident(void);

/* Returns unused memory to the system: all, or what has been unused since the last call. */
void mem_purge(bool all);

typedef struct AllocatorUse {
    size_t allocated; /* in blocks, exempt ones included */
    size_t active;    /* in pages that hold blocks */
    size_t resident;  /* in pages not yet returned to the system */
} AllocatorUse;

AllocatorUse mem_allocator_use(void);
const char *mem_allocator_name(void);
