#include "base/slab.h"

#include "base/check.h"
#include "base/list.h"
#include "base/lock.h"

typedef struct Slab {
    ListNode node;   /* in one of its class's lists while it has room */
    void *freed;     /* chain of blocks that came back */
    uint16_t used;   /* blocks that are out */
    uint16_t carved; /* blocks ever handed out; the rest of the page is untouched */
} Slab;

typedef struct SizeClass {
    Lock lock;
    uint16_t capacity;
    ListNode with_room, condemned;
    size_t pages, blocks;
} CACHE_ALIGNED SizeClass;

SlabIndex slab_index;
static SizeClass classes[SLAB_CLASS_LIMIT];
static unsigned class_count;
static Slab *slabs; /* one per page */
static _Atomic size_t condemned_pages;

static void add_class(size_t size) {
    CHECK(class_count < SLAB_CLASS_LIMIT);
    size_t smaller = class_count ? slab_index.class_size[class_count - 1] : 0;
    for (size_t step = smaller / SLAB_STEP + 1; step <= size / SLAB_STEP; step++) {
        slab_index.class_of_size[step] = (uint8_t)class_count;
    }
    slab_index.class_size[class_count] = (uint16_t)size;
    classes[class_count++].capacity = (uint16_t)(PAGE_BYTES / size);
}

void slab_init(void) {
    enum { FINE_LIMIT = 2048, CLASSES_PER_DOUBLING = 16 };
    pages_init();
    size_t pages = page_range.bytes / PAGE_BYTES;
    slabs = pages_map_sparse(pages * sizeof(Slab));
    slab_index.class_of_page = pages_map_sparse(pages);

    size_t step = SLAB_STEP;
    for (size_t size = sizeof(void *); size <= FINE_LIMIT; size += step) {
        add_class(size);
        if (size == 2 * step * CLASSES_PER_DOUBLING) step *= 2;
    }
    /* Above that, only sizes that divide a page with little left over. */
    for (size_t blocks = PAGE_BYTES / FINE_LIMIT - 1; blocks >= PAGE_BYTES / SLAB_LARGEST;
         blocks--) {
        add_class(PAGE_BYTES / blocks / CACHE_LINE * CACHE_LINE);
    }
}

static void label(const Slab *slab, unsigned value) {
    POKE(slab_index.class_of_page[slab - slabs], (uint8_t)value);
}

static Slab *slab_with_room(unsigned size_class) {
    ListNode *first = list_first(&classes[size_class].with_room);
    if (first) return CONTAINER_OF(first, Slab, node);
    size_t page = pages_take();
    if (page == PAGE_NONE) return NULL;
    ASAN_POISON_MEMORY_REGION(page_start(page), PAGE_BYTES);
    label(&slabs[page], size_class);
    classes[size_class].pages++;
    slabs[page] = (Slab){0};
    list_append(&classes[size_class].with_room, &slabs[page].node);
    return &slabs[page];
}

unsigned slab_take(unsigned size_class, unsigned wanted, void **chain) {
    SizeClass *class = &classes[size_class];
    size_t size = slab_index.class_size[size_class];
    void *tail = chain;
    unsigned taken = 0;
    lock_acquire(&class->lock);
    for (Slab *slab; taken < wanted && (slab = slab_with_room(size_class));) {
        char *start = page_start((size_t)(slab - slabs));
        for (; taken < wanted && slab->used < class->capacity; taken++, slab->used++) {
            void *block = slab->freed;
            if (block) {
                slab->freed = slab_next(block);
            } else {
                block = start + size * slab->carved++;
            }
            slab_link(tail, block);
            tail = block;
        }
        if (slab->used == class->capacity) list_remove(&slab->node);
    }
    class->blocks += taken;
    lock_release(&class->lock);
    slab_link(tail, NULL);
    return taken;
}

void *slab_give(unsigned size_class, unsigned count, void *chain) {
    SizeClass *class = &classes[size_class];
    lock_acquire(&class->lock);
    class->blocks -= count;
    while (count--) {
        void *block = chain;
        chain = slab_next(block);
        Slab *slab = &slabs[page_of(block)];
        slab_link(block, slab->freed);
        slab->freed = block;
        if (slab->used-- == class->capacity) list_append(&class->with_room, &slab->node);
        if (slab->used == 0) {
            list_remove(&slab->node);
            if (slab_is_condemned(block)) condemned_pages--;
            class->pages--;
            pages_give(page_of(block));
        }
    }
    lock_release(&class->lock);
    return chain;
}

enum { FULLNESS_GRADES = 64 };

static size_t fullness_of(const SizeClass *class, const ListNode *node) {
    return (size_t)CONTAINER_OF(node, Slab, node)->used * FULLNESS_GRADES / class->capacity;
}

static void condemn_in_class(unsigned size_class) {
    SizeClass *class = &classes[size_class];
    size_t spare = class->pages - (class->blocks + class->capacity - 1) / class->capacity;
    if (!spare) return;
    /* First how many pages there are of each grade, and then how many of them are to go. */
    size_t quota[FULLNESS_GRADES] = {0};
    LIST_FOR_EACH (node, &class->with_room) quota[fullness_of(class, node)]++;
    for (size_t grade = 0; grade < FULLNESS_GRADES; grade++) {
        quota[grade] = MIN(quota[grade], spare);
        spare -= quota[grade];
    }
    LIST_FOR_EACH (node, &class->with_room) {
        size_t *left = &quota[fullness_of(class, node)];
        if (!*left) continue;
        --*left;
        list_remove(node);
        list_append(&class->condemned, node);
        label(CONTAINER_OF(node, Slab, node), size_class + SLAB_CONDEMNED);
        condemned_pages++;
    }
}

static void reprieve_in_class(unsigned size_class) {
    SizeClass *class = &classes[size_class];
    for (ListNode *node; (node = list_pop(&class->condemned));) {
        list_append(&class->with_room, node);
        label(CONTAINER_OF(node, Slab, node), size_class);
        condemned_pages--;
    }
}

static void for_each_class(void (*act)(unsigned size_class)) {
    for (unsigned size_class = 0; size_class < class_count; size_class++) {
        lock_acquire(&classes[size_class].lock);
        act(size_class);
        lock_release(&classes[size_class].lock);
    }
}

void slab_condemn_sparse_pages(void) {
    for_each_class(condemn_in_class);
}

void slab_reprieve_pages(void) {
    for_each_class(reprieve_in_class);
}

size_t slab_condemned_bytes(void) {
    return condemned_pages * PAGE_BYTES;
}

SlabUse slab_use(unsigned size_class) {
    SizeClass *class = &classes[size_class];
    lock_acquire(&class->lock);
    SlabUse use = {class->pages, class->blocks, class->pages * class->capacity - class->blocks};
    lock_release(&class->lock);
    return use;
}
