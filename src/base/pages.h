/* The memory under the slabs: one reserved address range, handed out in 64 KiB pages, lowest
 * first, and backed by huge pages while it is dense. Any thread may call these. */
#pragma once

#include "base/compiler.h"

enum { PAGE_SHIFT = 16, PAGE_BYTES = 1 << PAGE_SHIFT };
#define PAGE_NONE SIZE_MAX

typedef struct PageRange {
    char *start;
    size_t bytes;
} PageRange;

extern PageRange page_range;

void pages_init(void);
void pages_use_huge(bool enabled);

/* Before any other thread starts. From 64 MiB in use, a huge page or two are then kept ready. */
void pages_start_warming(void);

/* Returns a page's number, or PAGE_NONE once the range is used up. */
size_t pages_take(void);
void pages_give(size_t page);

/* Returns free pages to the system: all of them, or those that the last call already saw free and
 * that are not being kept ready. */
void pages_purge(bool all);

size_t pages_bytes_in_use(void);
size_t pages_bytes_resident(void);

/* Zeroed memory for bookkeeping, which costs nothing until it is touched. */
void *pages_map_sparse(size_t bytes);

static inline bool pages_contain(const void *pointer) {
    return (uintptr_t)pointer - (uintptr_t)page_range.start < page_range.bytes;
}

static inline size_t page_of(const void *pointer) {
    return (size_t)((const char *)pointer - page_range.start) >> PAGE_SHIFT;
}

static inline char *page_start(size_t page) {
    return page_range.start + (page << PAGE_SHIFT);
}
