/* Reference-counted bytes, so that a large value can be sent without being copied. While more
 * than one reference exists, the bytes and the length are immutable. */
#pragma once

#include <stdatomic.h>

#include "base/memory.h"

typedef struct Blob {
    _Atomic size_t references;
    size_t length;
    char data[];
} Blob;

/* The caller fills it, and holds its one reference. */
static inline Blob *blob_new(size_t length) {
    Blob *blob = mem_alloc(sizeof(Blob) + length);
    atomic_init(&blob->references, 1);
    blob->length = length;
    return blob;
}

static inline Blob *blob_pin(Blob *blob) {
    atomic_fetch_add_explicit(&blob->references, 1, memory_order_relaxed);
    return blob;
}

static inline void blob_release(Blob *blob) {
    if (atomic_fetch_sub_explicit(&blob->references, 1, memory_order_acq_rel) == 1) mem_free(blob);
}

static inline bool blob_is_shared(Blob *blob) {
    return atomic_load_explicit(&blob->references, memory_order_acquire) > 1;
}

static inline size_t blob_capacity(const Blob *blob) {
    return mem_size(blob) - sizeof(Blob);
}

static inline Slice blob_slice(const Blob *blob) {
    return (Slice){blob->data, blob->length};
}
