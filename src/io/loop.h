/* One worker's event loop. Both back ends report completions: bytes that were received, into the
 * loop's buffers, and bytes that were sent. All but loop_wake() is for the loop's own thread. */
#pragma once

#include <sys/uio.h>

#include "io/event.h"

typedef enum LoopBackend { LOOP_AUTO, LOOP_IO_URING, LOOP_EPOLL } LoopBackend;

typedef struct Loop Loop;

/* Any other descriptor whose readability matters, such as a listener. Level-triggered. */
typedef struct Watch {
    int fd;
    void (*readable)(struct Watch *watch);
} Watch;

/* Returns NULL, with errno set, if the back end can't be used here. */
Loop *loop_new(LoopBackend backend);
const char *loop_backend_name(const Loop *loop);

/* Submits what was queued and waits for an event, a wake-up or the timeout. */
void loop_poll(Loop *loop, EventBatch *batch, int timeout_ms);

/* Submits what was queued, for when no poll will follow soon. */
void loop_submit(Loop *loop);

/* Gives the batch's buffers back. Its received bytes are valid until then. */
void loop_recycle(Loop *loop, EventBatch *batch);

/* While no batch holds received bytes: returns the pages of the read buffers to the system. */
void loop_trim(Loop *loop, EventBatch *batch);

/* Ends the current or next poll. Any thread, or a signal handler, may call it. */
void loop_wake(Loop *loop);

/* Takes over the socket and starts receiving. False, with errno set, leaves it the caller's. */
bool loop_attach(Loop *loop, Link *link, int fd);

/* Returns how many bytes left at once, or -1 if the link failed. If `link->sending` is set
 * afterwards, the bytes must stay where they are, and the link waits for EVENT_SENT. */
ssize_t loop_send(Loop *loop, Link *link, const struct iovec *vectors, size_t count);

/* Stops or resumes receiving, so that the peer has to wait. Bytes on their way still arrive. */
void loop_pause(Loop *loop, Link *link, bool paused);

/* Gives the socket back, for another loop to attach. False while the kernel still has work on it,
 * which a pause brings to an end. */
bool loop_detach(Loop *loop, Link *link);

/* Closes the socket. Of later polls, only an EVENT_RELEASED names the link. */
void loop_close(Loop *loop, Link *link);

bool loop_watch(Loop *loop, Watch *watch);
void loop_unwatch(Loop *loop, Watch *watch);

/* Calls the watches that are readable; for when a batch has `watches_ready`. */
void loop_run_watches(Loop *loop);
