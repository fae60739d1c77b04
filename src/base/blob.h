/* Reference-counted bytes, so that a large value can be sent without being copied. While more
 * than one reference exists, the bytes and the length are immutable. */
#pragma once

#include <stdatomic.h>

#include "base/counters.h"
#include "base/memory.h"

typedef struct Blob {
    _Atomic size_t references;
    size_t length;
    char data[];
} Blob;

/* A bit of `references`: see blob_exempt(). */
#define BLOB_EXEMPT ((size_t)1 << 62)

/* The caller fills it, and holds its one reference. */
static inline Blob *blob_new(size_t length) {
    Blob *blob = mem_alloc(sizeof(Blob) + length);
    atomic_init(&blob->references, 1);
    blob->length = length;
    return blob;
}

/* For replication's bytes, before they are shared: leaves them out of the memory limit for as long
 * as they exist, whoever is the last to hold them. */
static inline Blob *blob_exempt(Blob *blob) {
    gauge_add(GAUGE_JOURNAL_BYTES, (int64_t)mem_size(blob));
    atomic_init(&blob->references, BLOB_EXEMPT + 1);
    return blob;
}

static inline Blob *blob_pin(Blob *blob) {
    atomic_fetch_add_explicit(&blob->references, 1, memory_order_relaxed);
    return blob;
}

static inline void blob_release(Blob *blob) {
    size_t references = atomic_fetch_sub_explicit(&blob->references, 1, memory_order_acq_rel);
    if (references == 1) {
        mem_free(blob);
    } else if (references == BLOB_EXEMPT + 1) {
        int64_t size = (int64_t)mem_size(blob);
        mem_free(blob);
        gauge_add(GAUGE_JOURNAL_BYTES, -size);
    }
}

static inline bool blob_is_shared(Blob *blob) {
    return (atomic_load_explicit(&blob->references, memory_order_acquire) & ~BLOB_EXEMPT) > 1;
}

static inline size_t blob_capacity(const Blob *blob) {
    return mem_size(blob) - sizeof(Blob);
}

static inline Slice blob_slice(const Blob *blob) {
    return (Slice){blob->data, blob->length};
}
