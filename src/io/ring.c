#include "io/ring.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    SETUP_SUBMIT_ALL = 1 << 7,
    SETUP_SINGLE_ISSUER = 1 << 12,
    SETUP_DEFER_TASKRUN = 1 << 13, /* came with Linux 6.1, after everything else that is needed */
    ENTER_EXT_ARG = 1 << 3,
    ENTER_REGISTERED_RING = 1 << 4,
    ENTER_NO_IOWAIT = 1 << 7,
    FEATURE_NO_IOWAIT = 1 << 17,
    REGISTER_RING_FDS = 20,
    REGISTER_PBUF_RING = 22,
};

static bool register_one(const Ring *ring, unsigned operation, void *subject) {
    return syscall(SYS_io_uring_register, ring->queues.ring_fd, operation, subject, 1) >= 0;
}

static bool register_buffers(const Ring *ring, RingBuffer *slots, unsigned slot_count) {
    struct {
        uint64_t address;
        uint32_t count;
        uint16_t group, flags;
        uint64_t reserved[3];
    } area = {(uintptr_t)slots, slot_count};
    return register_one(ring, REGISTER_PBUF_RING, &area);
}

/* It saves looking the descriptor up in every call. */
static void register_descriptor(Ring *ring) {
    struct {
        uint32_t index, reserved;
        uint64_t fd;
    } update = {UINT32_MAX /* any */, 0, (uint64_t)ring->handle};
    if (!register_one(ring, REGISTER_RING_FDS, &update)) return;
    ring->handle = (int)update.index;
    ring->enter_flags |= ENTER_REGISTERED_RING;
}

bool ring_open(Ring *ring, unsigned submissions, unsigned completions, RingBuffer *slots,
               unsigned slot_count) {
    struct io_uring_params parameters = {
        .flags = SETUP_SINGLE_ISSUER | SETUP_DEFER_TASKRUN | SETUP_SUBMIT_ALL | IORING_SETUP_CQSIZE,
        .cq_entries = completions,
    };
    int error = -io_uring_queue_init_params(submissions, &ring->queues, &parameters);
    if (!error && !register_buffers(ring, slots, slot_count)) {
        error = errno;
        io_uring_queue_exit(&ring->queues);
    }
    errno = error;
    if (error) return false;
    /* Requests are taken in the order of their slots. A newer liburing has no such array. */
    unsigned *order = ring->queues.sq.array;
    for (unsigned i = 0; order && i < parameters.sq_entries; i++) order[i] = i;
    ring->handle = ring->queues.ring_fd;
    ring->enter_flags = IORING_ENTER_GETEVENTS | ENTER_EXT_ARG;
    if (parameters.features & FEATURE_NO_IOWAIT) ring->enter_flags |= ENTER_NO_IOWAIT;
    register_descriptor(ring);
    return true;
}

int ring_enter(Ring *ring, int timeout_ms) {
    struct __kernel_timespec timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1000000LL};
    struct {
        uint64_t signals;
        uint32_t signals_size, reserved;
        uint64_t timeout;
    } wait = {.timeout = timeout_ms ? (uintptr_t)&timeout : 0};
    /* No kernel thread polls the queue, so the call itself publishes this. */
    *ring->queues.sq.ktail = ring->queues.sq.sqe_head = ring->queues.sq.sqe_tail;
    long result = syscall(SYS_io_uring_enter, ring->handle, ring_unsubmitted(ring), timeout_ms != 0,
                          ring->enter_flags, &wait, sizeof wait);
    return result < 0 ? -errno : 0;
}
