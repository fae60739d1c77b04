/* What io/loop.c needs of a back end, and what the back ends share. */
#pragma once

#include <sys/uio.h>
#include <unistd.h>

#include "io/event.h"

typedef struct Loop Loop;

typedef struct Backend {
    const char *name;
    size_t size; /* of its own loop, which starts with a Loop */
    bool (*start)(Loop *loop);
    void (*poll)(Loop *loop, EventBatch *batch, int timeout_ms);
    void (*submit)(Loop *loop);
    void (*recycle)(Loop *loop, EventBatch *batch);
    void (*trim)(Loop *loop, EventBatch *batch);
    bool (*attach)(Loop *loop, Link *link);
    ssize_t (*send)(Loop *loop, Link *link, const struct iovec *vectors, size_t count);
    void (*pause)(Loop *loop, Link *link); /* `paused` has changed */
    void (*detach)(Loop *loop, Link *link);
    void (*close)(Loop *loop, Link *link);
} Backend;

struct Loop {
    const Backend *backend;
    int wake_fd;
    int watch_fd; /* an epoll set of the watches, which a back end sees as one descriptor */
    Link *released;
};

extern const Backend epoll_backend, uring_backend;

/* The kernel is done with a closing link: closes its socket and queues its EVENT_RELEASED. */
static inline void backend_release(Loop *loop, Link *link) {
    close(link->fd);
    link->next_in_line = loop->released;
    loop->released = link;
}

/* A greedy link has filled its buffer, and the kernel has no request to receive on it: adds an
 * event with what else has arrived, if the batch has room and no surplus yet. */
void backend_receive_surplus(EventBatch *batch, Link *link);

static inline void batch_add(EventBatch *batch, Event event) {
    batch->events[batch->count++] = event;
}
