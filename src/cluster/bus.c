#include "cluster/bus.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/thread.h"
#include "config/cluster.h"
#include "io/loop.h"
#include "io/socket.h"
#include "io/tls.h"

enum {
    ACCEPTS_A_TURN = 64,
    VECTORS_A_SEND = 64,
    KEEPALIVE_SECONDS = 30,
    CONGESTED_POLL_MS = 2,
    WEDGED_POLL_MS = 10,
    STRANGER_PATIENCE_MS = 30000,
};

/* The most unsent bytes, whatever the settings say. A link that came in is sent little but pongs.
 */
#define MOST_UNSENT (2 * GIB)
#define MOST_UNSENT_INBOUND (2 * (size_t)LONGEST_CONTROL_MESSAGE)

typedef struct Peer {
    BusLink link;
    Link socket;
    TlsSession *tls;
    Buffer input;
    Reply output;
    ListNode listed, touched;
    bool closed;     /* the machine is done with it */
    bool overflowed; /* so it is closed at the next flush */
    char ip[NODE_IP_SIZE], local_ip[NODE_IP_SIZE];
} Peer;

typedef struct Listener {
    Watch watch;
    ListNode listed;
} Listener;

static struct {
    Lock lock;
    Membership *membership;
    const BusHooks *hooks;
    Loop *loop;
    ListNode listeners, peers;
    ListNode touched; /* peers that have something to send, or are to be closed */
    bool is_woken, is_listening, has_paused;
    uint64_t overflows;
} bus;

static Peer *peer_of(const BusLink *link) {
    return CONTAINER_OF(link, Peer, link);
}

static void touch(Peer *peer) {
    if (!list_is_linked(&peer->touched)) list_append(&bus.touched, &peer->touched);
}

/* Closes the socket if it fails. */
static Peer *peer_open(int fd, TlsSession *tls, const char *ip) {
    Peer *peer = NEW(Peer);
    if (socket_descriptors_above(fd) < DESCRIPTORS_FOR_FILES ||
        (bus.membership->settings.tls && !tls) || !loop_attach(bus.loop, &peer->socket, fd)) {
        close(fd);
        tls_free(tls);
        mem_free(peer);
        return NULL;
    }
    socket_tune_tcp(fd, KEEPALIVE_SECONDS);
    peer->tls = tls;
    strncpy(peer->ip, ip, NODE_IP_SIZE - 1);
    list_append(&bus.peers, &peer->listed);
    return peer;
}

static void peer_free(Peer *peer) {
    tls_free(peer->tls);
    buffer_free(&peer->input);
    reply_clear(&peer->output);
    mem_free(peer);
}

static void drop(Peer *peer, LogLevel level, const char *reason) {
    log_at(level, "Closing a bus link with %s: %s", peer->ip, reason);
    membership_lose_link(bus.membership, &peer->link);
    peer->closed = true;
    touch(peer);
}

/* What the machine asks for. Only dialling and delivering are sure to be on the bus's thread. */

static BusLink *dial(Membership *self, const char *ip, unsigned port) {
    int fd = socket_start_connecting(ip, (int)port);
    Peer *peer = fd < 0 ? NULL : peer_open(fd, self->settings.tls ? tls_connect(ip) : NULL, ip);
    if (peer && peer->tls) tls_receive(peer->tls, S(""), &peer->input); /* makes its greeting */
    return peer ? &peer->link : NULL;
}

size_t bus_unsent_bytes(const BusLink *link) {
    Peer *peer = peer_of(link);
    return reply_unsent(&peer->output) + (peer->tls ? reply_unsent(tls_wire(peer->tls)) : 0);
}

static void queue(Membership *self, BusLink *link, Slice bytes, Blob *holder) {
    Peer *peer = peer_of(link);
    size_t most = link->inbound ? MOST_UNSENT_INBOUND : MOST_UNSENT;
    size_t limit = (size_t)PEEK(cluster_settings.link_buffer_limit);
    peer->overflowed |= bus_unsent_bytes(link) > (limit ? MIN(limit, most) : most);
    touch(peer);
    if (peer->overflowed) return;
    if (holder) {
        reply_raw_pinned(&peer->output, holder, bytes);
    } else {
        reply_raw(&peer->output, bytes);
    }
}

static void close_link(Membership *self, BusLink *link) {
    peer_of(link)->closed = true;
    touch(peer_of(link));
}

static const char *ip_of(Membership *self, const BusLink *link, bool local) {
    return local ? peer_of(link)->local_ip : peer_of(link)->ip;
}

static bool save(Membership *self) {
    return bus.hooks->save(self);
}

static void deliver(Membership *self, BusLink *link, const Message *message) {
    bus.hooks->deliver(message);
    if (!bus.hooks->is_congested()) return;
    loop_pause(bus.loop, &peer_of(link)->socket, true);
    bus.has_paused = true;
}

static void write_log(Membership *self, LogLevel level, const char *text) {
    log_at(level, "%s", text);
}

/* Receiving. */

/* Returns how many of the bytes were whole messages. */
static size_t read_messages(Peer *peer, Slice bytes) {
    size_t used = 0;
    while (!peer->closed && bytes.length - used >= WIRE_PREFIX_BYTES) {
        Slice rest = slice_from(bytes, used);
        size_t length;
        const char *fault = wire_measure(rest, &length);
        if (!fault && length > LONGEST_CONTROL_MESSAGE && !peer->link.node)
            fault = "it is too long to take from a stranger";
        if (fault) drop(peer, LOG_WARNING, fault);
        if (fault || length > rest.length) break;
        membership_receive(bus.membership, &peer->link, slice_head(rest, length));
        used += length;
    }
    return used;
}

static void receive(Peer *peer, Slice bytes) {
    Buffer *input = &peer->input;
    TlsStatus status = TLS_OPEN;
    if (peer->tls) {
        status = tls_receive(peer->tls, bytes, input);
        touch(peer);
    } else {
        buffer_append(input, bytes);
    }
    if (status == TLS_FAILED) drop(peer, LOG_VERBOSE, tls_failure());
    size_t used = read_messages(peer, buffer_slice(input));
    input->length -= used;
    if (!input->length) {
        buffer_free(input);
    } else if (used) {
        memmove(input->data, input->data + used, input->length);
    }
    if (status == TLS_ENDED) drop(peer, LOG_DEBUG, "it has ended");
}

static void handle(const Event *event) {
    Peer *peer = CONTAINER_OF(event->link, Peer, socket);
    if (event->kind == EVENT_RELEASED) {
        peer_free(peer);
    } else if (peer->closed) {
        return;
    } else if (event->kind == EVENT_RECEIVED) {
        receive(peer, (Slice){event->data, event->length});
    } else if (event->kind == EVENT_SENT) {
        touch(peer);
    } else {
        drop(peer, LOG_DEBUG, "it has ended");
    }
}

static void set_listening(bool listening) {
    if (bus.is_listening == listening) return;
    bus.is_listening = listening;
    LIST_FOR_EACH (node, &bus.listeners) {
        Watch *watch = &CONTAINER_OF(node, Listener, listed)->watch;
        if (listening) {
            loop_watch(bus.loop, watch);
        } else {
            loop_unwatch(bus.loop, watch);
        }
    }
}

static void accept_peers(Watch *listener) {
    for (int i = 0; i < ACCEPTS_A_TURN; i++) {
        int fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        /* Until the next tick, or the connection in the queue would wake the loop without end. */
        if (fd < 0 && (errno == EMFILE || errno == ENFILE)) set_listening(false);
        if (fd < 0) return;
        char ip[NODE_IP_SIZE];
        socket_ip(fd, SOCKET_PEER, ip);
        Peer *peer =
            peer_open(fd, bus.membership->settings.tls ? tls_accept_certified() : NULL, ip);
        if (!peer) continue;
        socket_ip(fd, SOCKET_LOCAL, peer->local_ip);
        membership_accept(bus.membership, &peer->link);
    }
}

/* Sending. */

/* A little at a time, so that a long queue is not held twice. */
static bool encrypt_some(Peer *peer) {
    struct iovec part;
    while (tls_is_ready(peer->tls) && reply_unsent(tls_wire(peer->tls)) < REPLY_BLOCK_BYTES &&
           reply_gather(&peer->output, &part, 1)) {
        Slice piece = slice_head((Slice){part.iov_base, part.iov_len}, REPLY_BLOCK_BYTES);
        if (!tls_send(peer->tls, piece)) return false;
        reply_advance(&peer->output, piece.length);
    }
    return true;
}

static void transmit(Peer *peer) {
    Reply *wire = peer->tls ? tls_wire(peer->tls) : &peer->output;
    while (!peer->socket.sending && !peer->closed) {
        if (peer->tls && !encrypt_some(peer)) drop(peer, LOG_VERBOSE, tls_failure());
        struct iovec vectors[VECTORS_A_SEND];
        size_t count = reply_gather(wire, vectors, VECTORS_A_SEND);
        if (!count) return;
        ssize_t sent = loop_send(bus.loop, &peer->socket, vectors, count);
        if (sent < 0) drop(peer, LOG_DEBUG, strerror(errno));
        if (sent > 0) reply_advance(wire, (size_t)sent);
    }
}

static void flush(void) {
    for (ListNode *node; (node = list_pop(&bus.touched));) {
        Peer *peer = CONTAINER_OF(node, Peer, touched);
        if (peer->closed) {
            list_remove(&peer->listed);
            loop_close(bus.loop, &peer->socket);
        } else if (peer->overflowed) {
            bus.overflows++;
            drop(peer, LOG_WARNING, "it has more unsent than cluster-link-sendbuf-limit allows");
        } else {
            transmit(peer);
        }
    }
}

/* The thread. */

static void resume_reading(void) {
    bus.has_paused = false;
    LIST_FOR_EACH (node, &bus.peers)
        loop_pause(bus.loop, &CONTAINER_OF(node, Peer, listed)->socket, false);
}

static void tick(Membership *self) {
    set_listening(true);
    LIST_FOR_EACH (node, &bus.peers) {
        Peer *peer = CONTAINER_OF(node, Peer, listed);
        if (!peer->link.node && self->now - peer->link.created_at > STRANGER_PATIENCE_MS)
            drop(peer, LOG_VERBOSE, "no known node has spoken on it");
    }
    membership_tick(self);
}

/* So that a primary which can't serve is replaced, as it would be if it had one thread. */
static void stay_silent_while_wedged(int64_t node_timeout) {
    if (!bus.hooks->is_wedged(node_timeout)) return;
    log_warning("A worker has been stuck for longer than cluster-node-timeout: leaving the bus");
    while (bus.hooks->is_wedged(node_timeout)) usleep(WEDGED_POLL_MS * MS_PER_SECOND);
    log_notice("Back on the bus");
}

static _Noreturn void *serve(void *unused) {
    static EventBatch batch;
    counters_join();
    for (int64_t next_tick = 0, timeout = 0;;) {
        loop_poll(bus.loop, &batch, (int)timeout);
        Membership *self = bus_lock();
        for (size_t i = 0; i < batch.count; i++) handle(&batch.events[i]);
        if (batch.watches_ready) loop_run_watches(bus.loop);
        if (bus.has_paused && !bus.hooks->is_congested()) resume_reading();
        bool ticks = self->host_time >= next_tick;
        if (ticks) {
            next_tick = self->host_time + MEMBERSHIP_TICK_MS;
            tick(self);
        }
        membership_settle(self);
        bus.hooks->settled(self);
        flush();
        bus.is_woken = false;
        int64_t node_timeout = self->settings.node_timeout;
        bus_unlock();

        loop_recycle(bus.loop, &batch);
        if (ticks) {
            mem_publish();
            stay_silent_while_wedged(node_timeout);
        }
        timeout = bus.has_paused ? CONGESTED_POLL_MS : MAX(next_tick - clock_monotonic_ms(), 0);
    }
}

Membership *bus_init(const BusHooks *hooks) {
    static const MembershipHost host = {dial, queue, close_link, ip_of, save, deliver, write_log};
    bus.hooks = hooks;
    /* On epoll a socket that is still connecting is merely one that can't be sent to yet. */
    bus.loop = loop_new(LOOP_EPOLL);
    CHECK(bus.loop);
    bus.membership = mem_alloc_exempt(sizeof(Membership));
    bus.membership->host = &host;
    lock_acquire(&bus.lock);
    return bus.membership;
}

HostTime bus_time(void) {
    return (HostTime){clock_monotonic_ms(), clock_unix_us() / (US_PER_SECOND / MS_PER_SECOND)};
}

void bus_add_listener(int fd) {
    Listener *listener = NEW(Listener);
    listener->watch = (Watch){fd, accept_peers};
    list_append(&bus.listeners, &listener->listed);
}

void bus_start(void) {
    thread_start("brisk-bus", serve);
}

static Membership *refreshed(void) {
    membership_set_time(bus.membership, bus_time());
    bus.hooks->refresh(bus.membership);
    return bus.membership;
}

Membership *bus_lock(void) {
    lock_acquire(&bus.lock);
    return refreshed();
}

Membership *bus_try_lock(void) {
    return lock_try(&bus.lock) ? refreshed() : NULL;
}

void bus_unlock(void) {
    bool wakes = !bus.is_woken && !list_is_empty(&bus.touched);
    bus.is_woken |= wakes;
    lock_release(&bus.lock);
    if (wakes) loop_wake(bus.loop);
}

size_t bus_queue_bytes(const BusLink *link) {
    const Reply *output = &peer_of(link)->output;
    return bus_unsent_bytes(link) + (size_t)(output->end - output->cursor);
}

static BusTotals add_up(void) {
    BusTotals totals = {.overflows = bus.overflows};
    LIST_FOR_EACH (node, &bus.peers) {
        const Peer *peer = CONTAINER_OF(node, Peer, listed);
        totals.links++;
        totals.bytes += sizeof *peer + peer->input.capacity + bus_queue_bytes(&peer->link);
    }
    return totals;
}

BusTotals bus_totals(void) {
    if (!bus.membership) return (BusTotals){0};
    lock_acquire(&bus.lock);
    BusTotals totals = add_up();
    lock_release(&bus.lock);
    return totals;
}
