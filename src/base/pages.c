#include "base/pages.h"

#include <semaphore.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/check.h"
#include "base/lock.h"
#include "base/poison.h"
#include "base/thread.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>

/* An object holds the address of its body wherever its key happens to end. */
const char *__lsan_default_options(void) {
    return "use_unaligned=1:print_suppressions=0";
}

/* Only Lua's heap points to cjson's buffers, and LuaJIT maps that where the checker can't see. */
const char *__lsan_default_suppressions(void) {
    return "leak:liblua5.1-cjson";
}
#endif

enum {
    SEGMENT_PAGES = 32,
    SEGMENT_BYTES = SEGMENT_PAGES * PAGE_BYTES, /* one huge page */
    PLAIN_SEGMENTS = 2, /* the first ones stay on small pages, so that a small server is small */
    SEGMENTS_PER_SPARE = 32,
    MOST_SPARES = 2,
};

/* One bit per page in each mask. */
typedef struct Segment {
    uint32_t free;
    uint32_t purged; /* free, and returned to the system */
    uint32_t idle;   /* free ever since the last purge */
} Segment;

PageRange page_range;

static struct {
    Lock lock;
    Segment *segments;
    size_t segment_count; /* opened so far */
    size_t first_free;    /* no earlier segment has a free page */
    size_t in_use, resident;
    bool huge;
    bool warming; /* the thread runs */
    sem_t begun;  /* posted when the first page of a segment is taken */
} CACHE_ALIGNED pool;

void *pages_map_sparse(size_t bytes) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (memory == MAP_FAILED) panic("out of memory mapping %zu bytes", bytes);
#ifdef __SANITIZE_ADDRESS__
    __lsan_register_root_region(memory, bytes);
#endif
    return memory;
}

void pages_init(void) {
    size_t bytes = 2 * (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    char *start;
    while ((start = mmap(NULL, bytes, PROT_NONE, flags, -1, 0)) == MAP_FAILED) {
        bytes /= 2;
        if (bytes < 2 * (size_t)SEGMENT_BYTES) panic("no address space for data");
    }
    size_t segments = bytes / SEGMENT_BYTES - 1;
    page_range.start = start + (-(uintptr_t)start & (SEGMENT_BYTES - 1));
    page_range.bytes = segments * SEGMENT_BYTES;
    pool.segments = pages_map_sparse(segments * sizeof(Segment));
#ifdef __SANITIZE_ADDRESS__
    __lsan_register_root_region(page_range.start, page_range.bytes);
#endif
}

void pages_use_huge(bool enabled) {
    POKE(pool.huge, enabled);
}

static void advise_huge(size_t segment, bool huge) {
    if (!PEEK(pool.huge) || segment < PLAIN_SEGMENTS) return;
    char *start = page_start(segment * SEGMENT_PAGES);
    madvise(start, SEGMENT_BYTES, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

static bool open_segment(void) {
    size_t segment = pool.segment_count;
    if (segment == page_range.bytes / SEGMENT_BYTES) return false;
    char *start = page_start(segment * SEGMENT_PAGES);
    if (mprotect(start, SEGMENT_BYTES, PROT_READ | PROT_WRITE) != 0) return false;
    pool.segments[segment] = (Segment){.free = UINT32_MAX, .purged = UINT32_MAX};
    pool.segment_count++;
    return true;
}

/* A segment is huge while it has no purged page. */
static void make_resident(size_t index, uint32_t pages) {
    Segment *segment = &pool.segments[index];
    if (segment->purged == UINT32_MAX && pages != UINT32_MAX) advise_huge(index, false);
    segment->purged &= ~pages;
    BUMP(pool.resident, (size_t)__builtin_popcount(pages));
    if (!segment->purged) advise_huge(index, true);
}

/* Spare segments. A huge page's first touch takes milliseconds if the kernel must compact memory
 * for it, or a hypervisor back it. So a thread touches the first wholly free ones, which are the
 * next to be used, before a worker needs them. */

static size_t spares_wanted(void) {
    return pool.warming ? MIN(pool.in_use / SEGMENT_PAGES / SEGMENTS_PER_SPARE, MOST_SPARES) : 0;
}

static IGNORES_POISON void touch(volatile char *page) {
    *page = 0;
}

/* With the lock held. It is let go meanwhile, and the segment's pages are not on offer. */
static void warm_segment(size_t index) {
    Segment *segment = &pool.segments[index];
    make_resident(index, UINT32_MAX);
    segment->free = segment->idle = 0;
    lock_release(&pool.lock);
    touch(page_start(index * SEGMENT_PAGES));
    lock_acquire(&pool.lock);
    segment->free = UINT32_MAX;
    pool.first_free = MIN(pool.first_free, index);
}

static void *keep_spares(void *unused) {
    for (;;) {
        sem_wait(&pool.begun);
        lock_acquire(&pool.lock);
        for (size_t index = pool.first_free, spares = 0; spares < spares_wanted(); index++) {
            if (index == pool.segment_count && !open_segment()) break;
            if (pool.segments[index].free != UINT32_MAX) continue;
            if (pool.segments[index].purged == UINT32_MAX) warm_segment(index);
            spares++;
        }
        lock_release(&pool.lock);
    }
    return unused;
}

void pages_start_warming(void) {
    if (!PEEK(pool.huge)) return;
    sem_init(&pool.begun, 0, 0);
    pool.warming = true;
    thread_start("brisk-pages", keep_spares);
}

/* A wholly purged segment comes back as one huge page, but not to a worker that has overtaken the
 * thread: on a shared core it would wait for both their touches. The kernel joins its pages later.
 */
static bool comes_back_whole(size_t index) {
    return pool.segments[index].purged == UINT32_MAX && PEEK(pool.huge) &&
           index >= PLAIN_SEGMENTS && !spares_wanted();
}

size_t pages_take(void) {
    size_t page = PAGE_NONE;
    lock_acquire(&pool.lock);
    size_t index = pool.first_free;
    while (index < pool.segment_count && !pool.segments[index].free) index++;
    pool.first_free = index;
    if (index < pool.segment_count || open_segment()) {
        Segment *segment = &pool.segments[index];
        unsigned bit = (unsigned)__builtin_ctz(segment->free);
        if (segment->free == UINT32_MAX && spares_wanted()) sem_post(&pool.begun);
        if (segment->purged & (1U << bit)) {
            make_resident(index, comes_back_whole(index) ? UINT32_MAX : 1U << bit);
        }
        segment->free &= ~(1U << bit);
        segment->idle &= ~(1U << bit);
        BUMP(pool.in_use, 1);
        page = index * SEGMENT_PAGES + bit;
    }
    lock_release(&pool.lock);
    return page;
}

void pages_give(size_t page) {
    size_t index = page / SEGMENT_PAGES;
    lock_acquire(&pool.lock);
    pool.segments[index].free |= 1U << (page % SEGMENT_PAGES);
    pool.first_free = MIN(pool.first_free, index);
    BUMP(pool.in_use, -1);
    lock_release(&pool.lock);
}

static void purge_segment(size_t index, bool all) {
    Segment *segment = &pool.segments[index];
    uint64_t doomed = (all ? segment->free : segment->idle) & ~segment->purged;
    segment->idle = segment->free;
    if (!doomed) return;
    /* Otherwise the kernel would fill the holes again to rebuild its huge page. */
    if (!segment->purged) advise_huge(index, false);
    segment->purged |= (uint32_t)doomed;
    BUMP(pool.resident, -(size_t)__builtin_popcountll(doomed));
    while (doomed) {
        size_t first = (size_t)__builtin_ctzll(doomed);
        size_t run = (size_t)__builtin_ctzll(~(doomed >> first));
        madvise(page_start(index * SEGMENT_PAGES + first), run * PAGE_BYTES, MADV_DONTNEED);
        doomed &= UINT64_MAX << (first + run);
    }
}

void pages_purge(bool all) {
    /* The lock is taken anew for each segment, so that allocation never waits long. */
    bool more = true;
    for (size_t index = 0, spares = 0; more; index++) {
        lock_acquire(&pool.lock);
        index = MAX(index, pool.first_free);
        more = index < pool.segment_count;
        if (more && !all && pool.segments[index].free == UINT32_MAX && spares < spares_wanted()) {
            spares++;
        } else if (more) {
            purge_segment(index, all);
        }
        lock_release(&pool.lock);
    }
}

size_t pages_bytes_in_use(void) {
    return PEEK(pool.in_use) * PAGE_BYTES;
}

size_t pages_bytes_resident(void) {
    return PEEK(pool.resident) * PAGE_BYTES;
}
