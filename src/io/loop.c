#include "io/loop.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/memory.h"
#include "io/backend.h"

static void free_shared(Loop *loop) {
    int reason = errno;
    if (loop->wake_fd >= 0) close(loop->wake_fd);
    if (loop->watch_fd >= 0) close(loop->watch_fd);
    mem_free_exempt(loop);
    errno = reason;
}

static Loop *start(const Backend *backend) {
    Loop *loop = mem_alloc_exempt(backend->size);
    loop->backend = backend;
    loop->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    loop->watch_fd = epoll_create1(EPOLL_CLOEXEC);
    if (loop->wake_fd >= 0 && loop->watch_fd >= 0 && backend->start(loop)) return loop;
    free_shared(loop);
    return NULL;
}

Loop *loop_new(LoopBackend backend) {
    Loop *loop = backend == LOOP_EPOLL ? NULL : start(&uring_backend);
    return loop || backend == LOOP_IO_URING ? loop : start(&epoll_backend);
}

const char *loop_backend_name(const Loop *loop) {
    return loop->backend->name;
}

void loop_poll(Loop *loop, EventBatch *batch, int timeout_ms) {
    batch->count = 0;
    batch->watches_ready = false;
    loop->backend->poll(loop, batch, loop->released ? 0 : timeout_ms);
    for (; loop->released && batch->count < LOOP_MOST_EVENTS;
         loop->released = loop->released->next_in_line) {
        batch_add(batch, (Event){.kind = EVENT_RELEASED, .link = loop->released});
    }
}

void loop_submit(Loop *loop) {
    if (loop->backend->submit) loop->backend->submit(loop);
}

void loop_recycle(Loop *loop, EventBatch *batch) {
    if (loop->backend->recycle) loop->backend->recycle(loop, batch);
    if (UNLIKELY(batch->surplus)) blob_release(batch->surplus);
    batch->surplus = NULL;
    batch->count = 0;
}

void loop_trim(Loop *loop, EventBatch *batch) {
    if (loop->backend->trim) loop->backend->trim(loop, batch);
}

void loop_wake(Loop *loop) {
    eventfd_write(loop->wake_fd, 1);
}

bool loop_attach(Loop *loop, Link *link, int fd) {
    *link = (Link){.fd = fd};
    return loop->backend->attach(loop, link);
}

ssize_t loop_send(Loop *loop, Link *link, const struct iovec *vectors, size_t count) {
    return loop->backend->send(loop, link, vectors, count);
}

void loop_pause(Loop *loop, Link *link, bool paused) {
    if (link->paused == paused) return;
    link->paused = paused;
    if (!link->ended && !link->closing) loop->backend->pause(loop, link);
}

bool loop_detach(Loop *loop, Link *link) {
    if (link->operations || link->sending) return false;
    if (loop->backend->detach) loop->backend->detach(loop, link);
    return true;
}

void loop_close(Loop *loop, Link *link) {
    link->closing = true;
    loop->backend->close(loop, link);
}

bool loop_watch(Loop *loop, Watch *watch) {
    struct epoll_event interest = {.events = EPOLLIN, .data.ptr = watch};
    return epoll_ctl(loop->watch_fd, EPOLL_CTL_ADD, watch->fd, &interest) == 0;
}

void loop_unwatch(Loop *loop, Watch *watch) {
    epoll_ctl(loop->watch_fd, EPOLL_CTL_DEL, watch->fd, NULL);
}

/* One at a time, since a watch may remove another. The kernel rotates among the ready ones. */
void loop_run_watches(Loop *loop) {
    struct epoll_event ready;
    if (epoll_wait(loop->watch_fd, &ready, 1, 0) != 1) return;
    Watch *watch = ready.data.ptr;
    watch->readable(watch);
}
