/* The epoll back end: one read for each ready socket in a turn, packed into the batch's arena. */
#include <errno.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/pages.h"
#include "io/backend.h"

enum {
    LARGEST_READ = 64 * 1024,
    MOST_READY = (LOOP_MOST_EVENTS - 1) / 2, /* a socket can yield two events, and one a third */
    ARENA_BYTES = 1024 * 1024,
};

typedef struct EpollLoop {
    Loop loop;
    int fd;
    /* Sockets that the arena had no room for come first in the next turn. */
    struct epoll_event ready[MOST_READY];
    int ready_count, next_ready;
} EpollLoop;

/* libc's recv and send are cancellation points, which costs two atomic operations a call. */
static ssize_t transfer(long call, int fd, void *bytes, size_t length, int flags) {
    return syscall(call, fd, bytes, length, flags, NULL, NULL);
}

static bool control(Loop *loop, int operation, int fd, uint32_t events, void *subject) {
    struct epoll_event interest = {.events = events, .data.ptr = subject};
    return epoll_ctl(((EpollLoop *)loop)->fd, operation, fd, &interest) == 0;
}

static void update_interest(Loop *loop, Link *link) {
    uint32_t events = (link->ended || link->paused ? 0 : EPOLLIN) | (link->sending ? EPOLLOUT : 0);
    control(loop, EPOLL_CTL_MOD, link->fd, events, link);
}

static bool epoll_start(Loop *loop) {
    ((EpollLoop *)loop)->fd = epoll_create1(EPOLL_CLOEXEC);
    /* Edge-triggered, every wake-up is reported and the eventfd never has to be read. */
    return control(loop, EPOLL_CTL_ADD, loop->wake_fd, EPOLLIN | EPOLLET, NULL) &&
           control(loop, EPOLL_CTL_ADD, loop->watch_fd, EPOLLIN, loop);
}

/* Returns how much of the arena it used. */
static size_t receive(Loop *loop, EventBatch *batch, Link *link, char *room) {
    char *data = room + LOOP_HEADROOM;
    ssize_t length = link->ended ? -1 : transfer(SYS_recvfrom, link->fd, data, LARGEST_READ, 0);
    if (LIKELY(length > 0)) {
        batch_add(batch, (Event){EVENT_RECEIVED, link, data, (size_t)length});
        if (UNLIKELY(length == LARGEST_READ) && link->greedy) backend_receive_surplus(batch, link);
        return LOOP_HEADROOM + ((size_t)length + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    }
    if (length < 0 && !link->ended && (errno == EAGAIN || errno == EINTR)) return 0;
    batch_add(batch, (Event){.kind = length == 0 ? EVENT_ENDED : EVENT_FAILED, .link = link});
    link->ended = true;
    update_interest(loop, link);
    return 0;
}

static void epoll_poll(Loop *loop, EventBatch *batch, int timeout_ms) {
    EpollLoop *self = (EpollLoop *)loop;
    if (UNLIKELY(!batch->arena)) batch->arena = pages_map_sparse(ARENA_BYTES);
    if (self->next_ready >= self->ready_count) {
        self->ready_count = epoll_wait(self->fd, self->ready, MOST_READY, timeout_ms);
        self->next_ready = 0;
    }
    size_t used = 0;
    while (self->next_ready < self->ready_count &&
           used + LOOP_HEADROOM + LARGEST_READ <= ARENA_BYTES) {
        struct epoll_event ready = self->ready[self->next_ready++];
        if (ready.data.ptr == loop) batch->watches_ready = true;
        if (!ready.data.ptr || ready.data.ptr == loop) continue;
        Link *link = ready.data.ptr;
        if ((ready.events & EPOLLOUT) && link->sending) {
            link->sending = false;
            update_interest(loop, link);
            batch_add(batch, (Event){.kind = EVENT_SENT, .link = link});
        }
        if (ready.events & ~EPOLLOUT) used += receive(loop, batch, link, batch->arena + used);
    }
}

static void epoll_trim(Loop *loop, EventBatch *batch) {
    if (batch->arena) madvise(batch->arena, ARENA_BYTES, MADV_DONTNEED);
}

static bool epoll_attach(Loop *loop, Link *link) {
    return control(loop, EPOLL_CTL_ADD, link->fd, EPOLLIN, link);
}

static ssize_t epoll_send(Loop *loop, Link *link, const struct iovec *vectors, size_t count) {
    size_t total = vectors->iov_len;
    ssize_t sent;
    if (count == 1) {
        sent = transfer(SYS_sendto, link->fd, vectors->iov_base, total, MSG_NOSIGNAL);
    } else {
        for (size_t i = 1; i < count; i++) total += vectors[i].iov_len;
        struct msghdr message = {.msg_iov = (struct iovec *)vectors, .msg_iovlen = count};
        sent = sendmsg(link->fd, &message, MSG_NOSIGNAL);
    }
    if (LIKELY((size_t)sent == total)) return sent;
    if (sent < 0 && errno != EAGAIN && errno != EINTR) return -1;
    link->sending = true;
    update_interest(loop, link);
    return MAX(sent, 0);
}

static void epoll_detach(Loop *loop, Link *link) {
    EpollLoop *self = (EpollLoop *)loop;
    for (int i = self->next_ready; i < self->ready_count; i++) {
        if (self->ready[i].data.ptr == link) self->ready[i].data.ptr = NULL;
    }
    control(loop, EPOLL_CTL_DEL, link->fd, 0, NULL);
}

/* Closing alone would leave it in the set while another descriptor has the socket. */
static void epoll_close(Loop *loop, Link *link) {
    epoll_detach(loop, link);
    backend_release(loop, link);
}

const Backend epoll_backend = {
    .name = "epoll",
    .size = sizeof(EpollLoop),
    .start = epoll_start,
    .poll = epoll_poll,
    .trim = epoll_trim,
    .attach = epoll_attach,
    .send = epoll_send,
    .pause = update_interest,
    .detach = epoll_detach,
    .close = epoll_close,
};
