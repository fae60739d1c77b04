/* An io_uring as Linux 6.1 has it, whatever the age of the headers. liburing maps the queues and
 * fills in requests. The rest is here, because Ubuntu 22.04's liburing 2.1 has neither buffer rings
 * nor deferred task work, and none before 2.10 can wait without being counted as iowait. The
 * numbers are the kernel's ABI. */
#pragma once

#include <liburing.h>

#include "base/compiler.h"

enum {
    RING_POLL_MULTISHOT = 1 << 0,    /* in a poll's `len` */
    RING_RECEIVE_MULTISHOT = 1 << 1, /* in a receive's `ioprio` */
    RING_MORE_WILL_COME = 1 << 1,    /* in a completion's `flags` */
};

/* A slot of the ring that receives pick their buffers from. */
typedef struct RingBuffer {
    uint64_t address;
    uint32_t length;
    uint16_t id;
    _Atomic uint16_t tail; /* of the whole ring, in its first slot only */
} RingBuffer;

typedef struct Ring {
    struct io_uring queues;
    int handle; /* the descriptor, or its registered index */
    unsigned enter_flags;
} Ring;

/* For this thread alone. `slots` is page-aligned, has a power of two of them, and becomes buffer
 * group 0. False, with errno set, on a kernel before 6.1. */
bool ring_open(Ring *ring, unsigned submissions, unsigned completions, RingBuffer *slots,
               unsigned slot_count);

/* One system call: submits, runs the kernel's deferred work, and waits up to `timeout_ms` for a
 * completion. Returns a negated errno on failure. */
int ring_enter(Ring *ring, int timeout_ms);

static inline unsigned ring_unsubmitted(const Ring *ring) {
    return ring->queues.sq.sqe_tail - *ring->queues.sq.khead;
}

static inline void ring_offer_buffer(RingBuffer *slots, unsigned slot_count, char *data,
                                     uint32_t length, uint16_t id) {
    uint16_t tail = atomic_load_explicit(&slots->tail, memory_order_relaxed);
    RingBuffer *slot = &slots[tail & (slot_count - 1)];
    slot->address = (uintptr_t)data;
    slot->length = length;
    slot->id = id;
    atomic_store_explicit(&slots->tail, (uint16_t)(tail + 1), memory_order_release);
}
