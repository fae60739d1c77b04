/* A server that does nothing, to show the machine's limit: it counts the bytes of each batch of
 * requests and answers with a ready-made reply. It uses Brisk's event loop and nothing else.
 *
 *     brisk-null-server PORT SCRIPT READ WRITTEN
 *
 * For each batch it reads READ bytes of memory and writes WRITTEN, as fast as the C library can. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/memory.h"
#include "io/loop.h"
#include "io/socket.h"
#include "script.h"

typedef struct Peer {
    Link link;
    size_t batch, received;
    Slice unsent;
} Peer;

static Loop *loop;
static Script script;
static char *memory;
static size_t read_bytes, written_bytes;

/* It reads as two streams, which the memory serves faster than one. */
static void move_memory(void) {
    if (memcmp(memory, memory + read_bytes / 2, read_bytes / 2) != 0) fail("the memory changed");
    memset(memory + read_bytes, 1, written_bytes);
}

static void accept_peers(Watch *listener) {
    for (int fd; (fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK)) >= 0;) {
        socket_tune_tcp(fd, 0);
        if (!loop_attach(loop, &NEW(Peer)->link, fd)) fail("can't attach a socket");
    }
}

static void send_rest(Peer *peer) {
    if (!peer->unsent.length || peer->link.sending) return;
    struct iovec vector = {(char *)peer->unsent.data, peer->unsent.length};
    ssize_t sent = loop_send(loop, &peer->link, &vector, 1);
    if (sent > 0) peer->unsent = slice_from(peer->unsent, (size_t)sent);
}

static void handle(const Event *event) {
    Peer *peer = (Peer *)event->link;
    if (event->kind == EVENT_RELEASED) {
        mem_free(peer);
    } else if (event->kind == EVENT_SENT) {
        peer->unsent = slice_from(peer->unsent, event->length);
    } else if (event->kind == EVENT_RECEIVED) {
        peer->received += event->length;
    } else if (!peer->link.closing) {
        loop_close(loop, &peer->link);
    }
    if (event->kind == EVENT_RELEASED || peer->link.closing) return;
    const Batch *batch = &script.batches[peer->batch];
    if (peer->received == batch->request_length && !peer->unsent.length) {
        if (read_bytes || written_bytes) move_memory();
        peer->received = 0;
        peer->unsent = batch->reply;
        peer->batch = (peer->batch + 1) % script.count;
    }
    send_rest(peer);
}

int main(int argc, char **argv) {
    if (argc != 5) fail("usage: see bench/null_server.c");
    mem_init();
    script = script_read(argv[2]);
    read_bytes = strtoul(argv[3], NULL, 10);
    written_bytes = strtoul(argv[4], NULL, 10);
    memory = memset(mem_alloc(read_bytes + written_bytes + 1), 1, read_bytes + written_bytes);
    loop = loop_new(LOOP_AUTO);
    static Watch listener;
    listener =
        (Watch){socket_listen_tcp("127.0.0.1", (int)strtol(argv[1], NULL, 10), 511), accept_peers};
    if (!loop || listener.fd < 0 || !loop_watch(loop, &listener)) fail("can't listen");
    static EventBatch events;
    for (;;) {
        loop_poll(loop, &events, 1000);
        for (size_t i = 0; i < events.count; i++) handle(&events.events[i]);
        if (events.watches_ready) loop_run_watches(loop);
        loop_recycle(loop, &events);
    }
}
