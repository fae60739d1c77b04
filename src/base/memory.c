#include "base/memory.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/check.h"
#include "base/slab.h"
#include "base/strain.h"

#ifdef BRISK_JEMALLOC
#include <jemalloc/jemalloc.h>
const char *malloc_conf = "background_thread:true,max_background_threads:1,dirty_decay_ms:2000";
#endif

enum { BIN_BYTES = 32 * 1024, BIN_FEWEST = 4, BIN_MOST = 64, QUARANTINED = 256 };
enum { PUBLISHED_STEP_BYTES = 8 * 1024 };
enum { STRAINING_BYTES = 256 * 1024, SYSTEM_PAGE_BYTES = 4096 };

/* One thread's free blocks of one class. */
typedef struct Bin {
    void *chain;
    uint32_t count;
    uint32_t limit; /* zero until the thread first uses the class */
} Bin;

static _Thread_local Bin bins[SLAB_CLASS_LIMIT];
static _Thread_local int64_t unpublished;
static struct {
    _Atomic int64_t published, in_large_blocks, exempt;
    _Atomic size_t peak;
} CACHE_ALIGNED shared;

/* These are for AddressSanitizer alone. Its leak checker knows only the blocks of its own malloc,
 * so BRISK_NO_SLABS in the environment sends all there. And a freed block waits a while for its
 * next owner, or a late use by the last one would look lawful. */
static bool without_slabs;
static _Thread_local struct {
    void *blocks[POISONING ? QUARANTINED : 1];
    size_t arrivals;
} quarantine;

void mem_init(void) {
    without_slabs = POISONING && getenv("BRISK_NO_SLABS");
    slab_init();
}

void mem_resume_after_fork(void) {
#ifdef BRISK_JEMALLOC
    mallctl("background_thread", NULL, NULL, &(bool){true}, sizeof(bool));
#endif
}

static bool is_for_slabs(size_t size) {
    return POISONING ? !without_slabs && size <= SLAB_LARGEST - 2 * POISON_GRAIN
                     : size <= SLAB_LARGEST;
}

/* Returns the block that has waited longest, or NULL. */
static void *pass_quarantine(void *block) {
    void **place = &quarantine.blocks[quarantine.arrivals++ % COUNT_OF(quarantine.blocks)];
    void *released = *place;
    *place = block;
    return released;
}

static void publish_count(void) {
    strain_step();
    if (!unpublished) return;
    atomic_fetch_add_explicit(&shared.published, unpublished, memory_order_relaxed);
    unpublished = 0;
}

/* Under a memory limit every write reads the shared count, so it must not change for each bin. */
static void publish_count_in_steps(void) {
    if (llabs(unpublished) >= PUBLISHED_STEP_BYTES) {
        publish_count();
    } else {
        strain_step();
    }
}

void mem_publish(void) {
    for (size_t i = 0; POISONING && i < QUARANTINED; i++) {
        void *block = pass_quarantine(NULL);
        if (block) slab_give(slab_class_of(block), 1, block);
    }
    for (unsigned size_class = 0; size_class < SLAB_CLASS_LIMIT; size_class++) {
        Bin *bin = &bins[size_class];
        if (bin->count) slab_give(size_class, bin->count, bin->chain);
        *bin = (Bin){0};
    }
    publish_count();
}

static void note_size(size_t size) {
    if (size >= STRAINING_BYTES) strain_begin();
}

/* Counts a block from malloc, or the change from its `former` size. */
static void *count_large(void *block, size_t size, size_t former) {
    if (!block && size) panic("out of memory allocating %zu bytes", size);
    int64_t change = (int64_t)(block ? malloc_usable_size(block) : 0) - (int64_t)former;
    atomic_fetch_add_explicit(&shared.in_large_blocks, change, memory_order_relaxed);
    unpublished += change;
    publish_count();
    return block;
}

/* Unless asked for alignment, jemalloc starts a large block at a random place in its first page. It
 * then spills into one more, which nothing counts: a fifth on top of a value of 20 KB. */
static void *malloc_in_whole_pages(size_t size) {
#ifdef BRISK_JEMALLOC
    if (size > SLAB_LARGEST) return mallocx(size, MALLOCX_ALIGN(SYSTEM_PAGE_BYTES));
#endif
    return malloc(size);
}

static NOINLINE void *alloc_large(size_t size) {
    size = MAX(size, 1);
    note_size(size);
    return count_large(malloc_in_whole_pages(size), size, 0);
}

static NOINLINE void free_large(void *block) {
    size_t size = malloc_usable_size(block);
    note_size(size);
    count_large(NULL, 0, size);
    free(block);
}

static void set_bin_limit(unsigned size_class) {
    uint32_t blocks = BIN_BYTES / slab_index.class_size[size_class];
    bins[size_class].limit = MIN(MAX(blocks, BIN_FEWEST), BIN_MOST);
}

static NOINLINE bool refill_bin(unsigned size_class) {
    Bin *bin = &bins[size_class];
    set_bin_limit(size_class);
    bin->count = slab_take(size_class, bin->limit / 2, &bin->chain);
    publish_count_in_steps();
    return bin->count > 0;
}

static NOINLINE void drain_bin(unsigned size_class) {
    Bin *bin = &bins[size_class];
    set_bin_limit(size_class);
    if (bin->count <= bin->limit) return;
    uint32_t surplus = bin->count - bin->limit / 2;
    bin->chain = slab_give(size_class, surplus, bin->chain);
    bin->count -= surplus;
    publish_count_in_steps();
}

void *mem_alloc_packed(size_t size) {
    if (UNLIKELY(!is_for_slabs(size))) return alloc_large(size);
    unsigned size_class = slab_class_for(poison_room_for(size));
    Bin *bin = &bins[size_class];
    if (UNLIKELY(!bin->chain) && !refill_bin(size_class)) return alloc_large(size);
    void *block = bin->chain;
    bin->chain = slab_next(block);
    bin->count--;
    unpublished += (int64_t)poison_lift(block, slab_index.class_size[size_class], size);
    return block;
}

/* Past the bin, which would hand it out again. */
static NOINLINE void free_condemned(void *block) {
    unsigned size_class = slab_class_of(block);
    unpublished -= (int64_t)poison_block(block, slab_index.class_size[size_class]);
    slab_give(size_class, 1, block);
    if (unpublished < -BIN_BYTES) publish_count();
}

void mem_free(void *block) {
    if (UNLIKELY(!pages_contain(block))) {
        if (block) free_large(block);
        return;
    }
    unsigned size_class = slab_label_of(block);
    if (UNLIKELY(size_class >= SLAB_CONDEMNED)) {
        free_condemned(block);
        return;
    }
    unpublished -= (int64_t)poison_block(block, slab_index.class_size[size_class]);
    if (POISONING) {
        if (!(block = pass_quarantine(block))) return;
        size_class = slab_class_of(block);
    }
    Bin *bin = &bins[size_class];
    slab_link(block, bin->chain);
    bin->chain = block;
    if (UNLIKELY(++bin->count > bin->limit)) drain_bin(size_class);
}

size_t mem_size(const void *block) {
    if (LIKELY(pages_contain(block))) {
        return poison_size_of(block, slab_index.class_size[slab_class_of(block)]);
    }
    return block ? malloc_usable_size((void *)block) : 0;
}

void *mem_resize_packed(void *block, size_t size) {
    if (!block) return mem_alloc_packed(size);
    size_t former = mem_size(block);
    if (pages_contain(block)) {
        bool fits = size <= SLAB_LARGEST && slab_class_for(size) == slab_class_of(block);
        if (fits && !POISONING) return block;
    } else if (size > SLAB_LARGEST) {
        note_size(size);
        return count_large(realloc(block, size), size, former);
    }
    void *moved = mem_alloc_packed(size);
    memcpy(moved, block, MIN(former, size));
    mem_free(block);
    return moved;
}

void *mem_move(void *block) {
    size_t size = mem_size(block);
    void *moved = memcpy(mem_alloc_packed(size), block, size);
    mem_free(block);
    return moved;
}

void *mem_alloc_zeroed(size_t size) {
    if (size <= SLAB_LARGEST) return memset(mem_alloc(size), 0, size);
    note_size(size);
    return count_large(calloc(1, size), size, 0);
}

void mem_exempt(int64_t bytes) {
    atomic_fetch_add_explicit(&shared.exempt, bytes, memory_order_relaxed);
    unpublished -= bytes;
    publish_count();
}

void *mem_alloc_exempt(size_t size) {
    void *block = mem_alloc_zeroed(size);
    mem_exempt((int64_t)mem_size(block));
    return block;
}

void mem_free_exempt(void *block) {
    int64_t bytes = (int64_t)mem_size(block);
    mem_free(block);
    if (bytes) mem_exempt(-bytes);
}

char *mem_copy_text(Slice text) {
    char *copy = mem_alloc(text.length + 1);
    *slice_copy(copy, text) = '\0';
    return copy;
}

Slice *mem_copy_slices(const Slice *slices, size_t count) {
    size_t size = count * sizeof(Slice);
    for (size_t i = 0; i < count; i++) size += slices[i].length;
    Slice *copies = mem_alloc(size);
    char *bytes = (char *)(copies + count);
    for (size_t i = 0; i < count; i++) {
        copies[i] = (Slice){bytes, slices[i].length};
        bytes = slice_copy(bytes, slices[i]);
    }
    return copies;
}

size_t mem_used(void) {
    int64_t used = atomic_load_explicit(&shared.published, memory_order_relaxed) + unpublished;
    return (size_t)MAX(used, 0);
}

size_t mem_sample_peak(void) {
    size_t used = mem_used();
    size_t highest = atomic_load(&shared.peak);
    while (used > highest && !atomic_compare_exchange_weak(&shared.peak, &highest, used)) continue;
    return MAX(used, highest);
}

void mem_reset_peak(void) {
    atomic_store(&shared.peak, 0);
}

size_t mem_resident(void) {
    char text[128] = "";
    int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (fd < 0) return 0;
    ssize_t length = read(fd, text, sizeof text - 1);
    close(fd);
    const char *second_field = length > 0 ? strchr(text, ' ') : NULL;
    return second_field ? strtoull(second_field, NULL, 10) * (size_t)sysconf(_SC_PAGESIZE) : 0;
}

void mem_purge(bool all) {
    pages_purge(all);
#ifdef BRISK_JEMALLOC
    char request[32];
    snprintf(request, sizeof request, "arena.%d.purge", MALLCTL_ARENAS_ALL);
    if (all) mallctl(request, NULL, NULL, NULL, 0);
#endif
}

AllocatorUse mem_allocator_use(void) {
    size_t large = (size_t)atomic_load(&shared.in_large_blocks);
    size_t allocated = mem_used() + (size_t)atomic_load(&shared.exempt);
    return (AllocatorUse){allocated, pages_bytes_in_use() + large, pages_bytes_resident() + large};
}

const char *mem_allocator_name(void) {
#ifdef BRISK_JEMALLOC
    return "slabs+jemalloc";
#else
    return without_slabs ? "libc" : "slabs+libc";
#endif
}
