/* The io_uring back end. A receive stays armed on every socket and picks from the loop's buffers,
 * and a turn's sends go in with the next wait, so a busy worker makes one system call a turn. */
#include <errno.h>
#include <poll.h>
#include <sys/mman.h>

#include "base/check.h"
#include "base/slice.h"
#include "io/backend.h"
#include "io/ring.h"

enum {
    SUBMISSION_SLOTS = 256,
    COMPLETION_SLOTS = 4096,
    BUFFER_COUNT = 128,
    /* A turn keeps its buffers while a long command runs, and SCRIPT KILL must still get in. */
    BUFFERS_A_TURN = BUFFER_COUNT - 16,
    BUFFER_BYTES = 32 * 1024,
    BUFFER_STRIDE = LOOP_HEADROOM + BUFFER_BYTES,
    BUFFER_RING_BYTES = 4096,
    MAPPING_BYTES = BUFFER_RING_BYTES + BUFFER_COUNT * BUFFER_STRIDE,
    /* A link that fills so many buffers in a row gets one a turn, so that it starves no other. */
    BURST_LIMIT = 4,
    VECTOR_SLOTS = 1024,
};

/* The low bits of a request's user data; the rest is the link's address. */
typedef enum Operation { RECEIVE, SEND, CANCEL, WAKE, WATCHES, OPERATION_MASK = 7 } Operation;

typedef struct UringLoop {
    Loop loop;
    Ring ring;
    RingBuffer *free_buffers;
    char *buffers;
    Link *first_starved, *last_starved;
    /* What gathered sends describe, which the kernel reads as it takes the submission. */
    size_t message_count, vector_count;
    struct msghdr messages[SUBMISSION_SLOTS];
    struct iovec vectors[VECTOR_SLOTS];
} UringLoop;

static void submit(UringLoop *self) {
    while (ring_unsubmitted(&self->ring)) {
        int result = ring_enter(&self->ring, 0);
        if (result < 0 && result != -EINTR && result != -EAGAIN) {
            panic("io_uring refused a submission: %s", strerror(-result));
        }
    }
    self->message_count = self->vector_count = 0;
}

static struct io_uring_sqe *next_request(UringLoop *self) {
    if (UNLIKELY(ring_unsubmitted(&self->ring) == SUBMISSION_SLOTS)) submit(self);
    return io_uring_get_sqe(&self->ring.queues);
}

static void label(struct io_uring_sqe *request, Link *link, Operation operation) {
    request->user_data = (uintptr_t)link | operation;
    if (link) link->operations++;
}

static void arm_receive(UringLoop *self, Link *link) {
    struct io_uring_sqe *request = next_request(self);
    io_uring_prep_recv(request, link->fd, NULL, 0, 0);
    if (!link->throttled) request->ioprio |= RING_RECEIVE_MULTISHOT;
    request->flags |= IOSQE_BUFFER_SELECT;
    request->buf_group = 0;
    label(request, link, RECEIVE);
    link->receiving = true;
}

/* The eventfd's poll fires on every write, so it is never read. The watches' poll fires once and
 * is armed again, which makes it level-triggered. */
static void arm_poll(UringLoop *self, Operation operation) {
    struct io_uring_sqe *request = next_request(self);
    if (operation == WAKE) {
        io_uring_prep_poll_add(request, self->loop.wake_fd, POLLIN);
        request->len = RING_POLL_MULTISHOT;
    } else {
        io_uring_prep_poll_add(request, self->loop.watch_fd, POLLIN);
    }
    label(request, NULL, operation);
}

static void cancel(UringLoop *self, Link *link, Operation operation) {
    struct io_uring_sqe *request = next_request(self);
    io_uring_prep_rw(IORING_OP_ASYNC_CANCEL, request, -1, (char *)link + operation, 0, 0);
    label(request, link, CANCEL);
}

static char *buffer_at(const UringLoop *self, size_t id) {
    return self->buffers + id * BUFFER_STRIDE + LOOP_HEADROOM;
}

static void offer_buffer(UringLoop *self, size_t id) {
    ring_offer_buffer(self->free_buffers, BUFFER_COUNT, buffer_at(self, id), BUFFER_BYTES,
                      (uint16_t)id);
}

static bool uring_start(Loop *loop) {
    UringLoop *self = (UringLoop *)loop;
    char *mapping =
        mmap(NULL, MAPPING_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) return false;
    self->free_buffers = (RingBuffer *)mapping;
    self->buffers = mapping + BUFFER_RING_BYTES;
    for (size_t id = 0; id < BUFFER_COUNT; id++) offer_buffer(self, id);
    if (!ring_open(&self->ring, SUBMISSION_SLOTS, COMPLETION_SLOTS, self->free_buffers,
                   BUFFER_COUNT)) {
        munmap(mapping, MAPPING_BYTES);
        return false;
    }
    arm_poll(self, WAKE);
    arm_poll(self, WATCHES);
    return true;
}

/* A receive that found no free buffer waits in line, and counts meanwhile as if the kernel had it.
 * Were all armed again at once, all but a turn's worth would fail again, in every turn. */
static void starve(UringLoop *self, Link *link) {
    link->operations++;
    link->next_in_line = NULL;
    *(self->first_starved ? &self->last_starved->next_in_line : &self->first_starved) = link;
    self->last_starved = link;
}

static void feed_starved(UringLoop *self) {
    for (size_t fed = 0; self->first_starved && fed < BUFFERS_A_TURN; fed++) {
        Link *link = self->first_starved;
        self->first_starved = link->next_in_line;
        link->operations--;
        link->receiving = false;
        if (!link->closing && !link->paused) arm_receive(self, link);
        if (link->closing && !link->operations) backend_release(&self->loop, link);
    }
}

static void pace(UringLoop *self, Link *link, bool filled_buffer, bool still_armed) {
    link->burst = filled_buffer ? MIN(link->burst + 1, BURST_LIMIT) : 0;
    bool flooding = link->burst == BURST_LIMIT;
    if (flooding && still_armed && !link->throttled) cancel(self, link, RECEIVE);
    if (flooding || !still_armed) link->throttled = flooding;
}

static void complete_receive(UringLoop *self, EventBatch *batch, Link *link,
                             const struct io_uring_cqe *completion) {
    int result = completion->res;
    bool still_armed = completion->flags & RING_MORE_WILL_COME;
    size_t id = completion->flags >> IORING_CQE_BUFFER_SHIFT;
    if (LIKELY(result > 0 && !link->closing)) {
        batch_add(batch, (Event){EVENT_RECEIVED, link, buffer_at(self, id), (size_t)result});
        pace(self, link, result == BUFFER_BYTES, still_armed);
    } else {
        if (completion->flags & IORING_CQE_F_BUFFER) offer_buffer(self, id);
        if (link->closing) return;
        if (result == -ENOBUFS) {
            starve(self, link);
            return;
        }
        link->ended = result != -ECANCELED && result != -EINTR;
        EventKind kind = result == 0 ? EVENT_ENDED : EVENT_FAILED;
        if (link->ended) batch_add(batch, (Event){.kind = kind, .link = link});
    }
    if (still_armed) return;
    link->receiving = false;
    if (link->ended || link->paused) return;
    if (link->greedy && result == BUFFER_BYTES) backend_receive_surplus(batch, link);
    arm_receive(self, link);
}

/* Once a peer has stopped sending, the kernel's wait for room ends at once, again and again, until
 * it gives up with EAGAIN. A short rest then stands in for that wait. */
static void complete_send(UringLoop *self, EventBatch *batch, Link *link, int result) {
    static struct __kernel_timespec rest = {.tv_nsec = 20 * 1000000L};
    if (UNLIKELY(result == -EAGAIN) && !link->closing) {
        struct io_uring_sqe *request = next_request(self);
        io_uring_prep_timeout(request, &rest, 0, 0);
        label(request, link, SEND);
        return;
    }
    link->sending = false;
    EventKind kind = result < 0 && result != -ETIME ? EVENT_FAILED : EVENT_SENT;
    if (!link->closing) batch_add(batch, (Event){kind, link, NULL, (size_t)MAX(result, 0)});
}

static void complete(UringLoop *self, EventBatch *batch, const struct io_uring_cqe *completion) {
    Operation operation = completion->user_data & OPERATION_MASK;
    Link *link = (Link *)(completion->user_data - operation); // NOLINT(performance-no-int-to-ptr)
    bool finished = !(completion->flags & RING_MORE_WILL_COME);
    if (!link) {
        batch->watches_ready |= operation == WATCHES;
        if (finished) arm_poll(self, operation);
        return;
    }
    link->operations -= finished;
    if (operation == RECEIVE) complete_receive(self, batch, link, completion);
    if (operation == SEND) complete_send(self, batch, link, completion->res);
    if (UNLIKELY(link->closing) && !link->operations) backend_release(&self->loop, link);
}

static void uring_poll(Loop *loop, EventBatch *batch, int timeout_ms) {
    UringLoop *self = (UringLoop *)loop;
    struct io_uring_cqe *completion;
    if (UNLIKELY(self->first_starved)) {
        feed_starved(self);
        timeout_ms = 0;
    }
    ring_enter(&self->ring, io_uring_cq_ready(&self->ring.queues) ? 0 : timeout_ms);
    submit(self);
    unsigned head, seen = 0, buffers = 0;
    io_uring_for_each_cqe(&self->ring.queues, head, completion) {
        if (batch->count == LOOP_MOST_EVENTS || buffers == BUFFERS_A_TURN) break;
        buffers += (completion->flags & IORING_CQE_F_BUFFER) != 0;
        complete(self, batch, completion);
        seen++;
    }
    io_uring_cq_advance(&self->ring.queues, seen);
}

static void uring_submit(Loop *loop) {
    submit((UringLoop *)loop);
}

static void uring_recycle(Loop *loop, EventBatch *batch) {
    UringLoop *self = (UringLoop *)loop;
    const char *surplus = batch->surplus ? batch->surplus->data + LOOP_HEADROOM : NULL;
    for (size_t i = 0; i < batch->count; i++) {
        const char *data = batch->events[i].data;
        if (data && data != surplus)
            offer_buffer(self, (size_t)(data - self->buffers) / BUFFER_STRIDE);
    }
}

/* The kernel receives only while this thread is in a call to it, so with no completion waiting, no
 * buffer holds anything. */
static void uring_trim(Loop *loop, EventBatch *batch) {
    UringLoop *self = (UringLoop *)loop;
    const struct io_uring *queues = &self->ring.queues;
    if (io_uring_cq_ready(queues) || (PEEK(*queues->sq.kflags) & IORING_SQ_CQ_OVERFLOW)) return;
    size_t page = (size_t)sysconf(_SC_PAGESIZE); /* the first holds the ring */
    madvise((char *)self->free_buffers + page, MAPPING_BYTES - page, MADV_DONTNEED);
}

static bool uring_attach(Loop *loop, Link *link) {
    arm_receive((UringLoop *)loop, link);
    return true;
}

static ssize_t uring_send(Loop *loop, Link *link, const struct iovec *vectors, size_t count) {
    UringLoop *self = (UringLoop *)loop;
    if (UNLIKELY(self->vector_count + count > VECTOR_SLOTS)) submit(self);
    struct io_uring_sqe *request = next_request(self);
    if (LIKELY(count == 1)) {
        io_uring_prep_send(request, link->fd, vectors->iov_base, vectors->iov_len, MSG_NOSIGNAL);
    } else {
        struct msghdr *message = &self->messages[self->message_count++];
        *message =
            (struct msghdr){.msg_iov = self->vectors + self->vector_count, .msg_iovlen = count};
        memcpy(message->msg_iov, vectors, count * sizeof *vectors);
        self->vector_count += count;
        io_uring_prep_sendmsg(request, link->fd, message, MSG_NOSIGNAL);
    }
    label(request, link, SEND);
    link->sending = true;
    return 0;
}

static void uring_pause(Loop *loop, Link *link) {
    if (link->paused && link->receiving) cancel((UringLoop *)loop, link, RECEIVE);
    if (!link->paused && !link->receiving) arm_receive((UringLoop *)loop, link);
}

static void uring_close(Loop *loop, Link *link) {
    if (link->receiving) cancel((UringLoop *)loop, link, RECEIVE);
    if (link->sending) cancel((UringLoop *)loop, link, SEND);
    if (!link->operations) backend_release(loop, link);
}

const Backend uring_backend = {
    .name = "io_uring",
    .size = sizeof(UringLoop),
    .start = uring_start,
    .poll = uring_poll,
    .submit = uring_submit,
    .recycle = uring_recycle,
    .trim = uring_trim,
    .attach = uring_attach,
    .send = uring_send,
    .pause = uring_pause,
    .close = uring_close,
};
