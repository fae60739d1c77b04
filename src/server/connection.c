#include "server/connection.h"

#include <errno.h>
#include <unistd.h>

#include "acl/access.h"
#include "base/log.h"
#include "config/general.h"
#include "io/socket.h"
#include "server/metrics.h"
#include "server/tls.h"
#include "session/session.h"
#include "session/transaction.h"

enum {
    UNAUTHENTICATED_INPUT_BYTES = 1024 * 1024,
    MOST_READ_AHEAD = 256 * 1024,
    MOST_ENCRYPTED_AHEAD = 64 * 1024,
    /* A turn may have only one send, and a replica must get all that the turn wrote. */
    MOST_ENCRYPTED_FOR_REPLICA = LOOP_MOST_VECTORS * REPLY_BLOCK_BYTES,
};

/* Closed, and waiting for the kernel to let go of them. */
static _Thread_local ListNode closed;

static struct { _Atomic size_t count; } CACHE_ALIGNED owned[MOST_WORKERS];

void connections_expect(const Executor *executor) {
    gauge_add(GAUGE_CLIENTS, 1);
    owned[executor->index].count++;
}

static void discount_connection(void) {
    gauge_add(GAUGE_CLIENTS, -1);
    owned[this_executor->index].count--;
}

size_t connections_of(size_t worker) {
    return owned[worker].count;
}

static char *name_of(int fd, SocketEnd end) {
    char name[SOCKET_NAME_SIZE];
    socket_name(fd, end, name);
    return mem_copy_text(slice_of(name));
}

Connection *connection_open(int fd, uint64_t id, TlsSession *tls) {
    Connection *connection = NEW(Connection);
    if (!loop_attach(this_executor->loop, &connection->link, fd)) {
        log_warning("Can't serve a new client: %s", strerror(errno));
        discount_connection();
        close(fd);
        tls_free(tls);
        mem_free(connection);
        return NULL;
    }
    Client *client = &connection->client;
    connection->tls = tls;
    client->fd = fd;
    client->peer_name = name_of(fd, SOCKET_PEER);
    client->local_name = name_of(fd, SOCKET_LOCAL);
    if (tls) client->traits |= CLIENT_TLS;
    if (client->peer_name[0] == '[') client->traits |= CLIENT_IPV6;
    if (socket_is_local(fd)) client->traits |= CLIENT_LOCAL;
    if (!socket_tune_tcp(fd, (int)PEEK(network_settings.tcp_keepalive))) {
        client->traits |= CLIENT_UNIX_SOCKET;
    }
    session_open(client, id);
    return connection;
}

static void refuse_stranger(Client *client) {
    reply_error(
        &client->reply,
        "DENIED Brisk is running in protected mode, and serves only this machine, because "
        "the default user has no password. To let others in, set a password with "
        "requirepass or ACL SETUSER, or, if the network is trusted, set protected-mode no.");
    counter_add(COUNT_REJECTED_CONNECTIONS, 1);
    client_set(client, CLIENT_LEAVING);
    client_touch(client);
}

void connection_admit(Connection *connection) {
    Client *client = &connection->client;
    if (network_settings.protected_mode && !access_has_password() &&
        !(client->traits & CLIENT_LOCAL)) {
        refuse_stranger(client);
    } else {
        counter_add(COUNT_CONNECTIONS, 1);
    }
}

static const OutputLimit *output_limit_of(const Client *client) {
    return &network_settings.output_limits[client_class(client)];
}

static void set_exempt_bytes(Connection *connection, size_t bytes) {
    if (bytes == connection->exempt_bytes) return;
    gauge_add(GAUGE_LINK_BYTES, (int64_t)bytes - (int64_t)connection->exempt_bytes);
    connection->exempt_bytes = bytes;
}

/* The memory limit is not charged for a replication link's buffers, so that lag evicts nothing.
 * The blobs that its reply pins are exempt by themselves. */
static NOINLINE void exempt_buffers(Client *client) {
    Connection *connection = CONTAINER_OF(client, Connection, client);
    size_t bytes = client->input.kept.capacity + mem_size(client->reply.parts);
    if (connection->tls) {
        const Reply *wire = tls_wire(connection->tls);
        bytes += (wire->part_count - wire->first_part + 1) * mem_size(wire->block);
    }
    set_exempt_bytes(connection, bytes);
}

static void take_input(Client *client, char *data, size_t length, size_t headroom) {
    bool from_primary = client_is(client, CLIENT_PRIMARY);
    counter_add(from_primary ? COUNT_REPL_INPUT_BYTES : COUNT_INPUT_BYTES, length);
    BUMP(client->total_input, length);
    if (UNLIKELY(client_is(client, CLIENT_CLOSING))) return;
    client_renew_limit(client);
    input_add(&client->input, data, length, headroom);
    if (LIKELY(!from_primary)) return;
    exempt_buffers(client);
    if (client->traits & CLIENT_BRINGS_SLOTS) counter_add(COUNT_SLOT_IMPORT_BYTES, length);
}

static void note_end(Connection *connection) {
    Client *client = &connection->client;
    connection->ended = true;
    /* At once, so that a write in this very turn hands it nothing. */
    if (client_is(client, CLIENT_PARKED)) client_set(client, CLIENT_DROPPED);
    client_touch(client);
}

static NOINLINE void decrypt(Connection *connection, Slice ciphertext) {
    static _Thread_local Buffer plaintext;
    Client *client = &connection->client;
    if (connection->ended) return;
    TlsStatus status = tls_receive(connection->tls, ciphertext, &plaintext);
    if (tls_is_newly_accepted(connection->tls)) tls_log_in(client, connection->tls);
    if (status == TLS_FAILED) {
        log_verbose("TLS failed with %s: %s", client->peer_name, tls_failure());
        connection->broken_tls = true;
    }
    if (status != TLS_OPEN) note_end(connection);
    if (plaintext.length) take_input(client, plaintext.data, plaintext.length, 0);
    input_keep(&client->input);
    buffer_reset(&plaintext);
}

static void receive(Connection *connection, char *data, size_t length, int64_t now_ms) {
    Client *client = &connection->client;
    counter_add(COUNT_READS, 1);
    connection->reads++;
    POKE(client->active_at, now_ms);
    if (UNLIKELY(connection->tls)) {
        decrypt(connection, (Slice){data, length});
    } else {
        take_input(client, data, length, LOOP_HEADROOM);
    }
    if (UNLIKELY(connection->speaks_http)) {
        client_touch(client);
        metrics_serve(client);
    } else {
        client_schedule(client);
    }
}

static void count_sent(Client *client, size_t length) {
    reply_advance(&client->reply, length);
    counter_add(client_is(client, CLIENT_REPLICA) ? COUNT_REPL_OUTPUT_BYTES : COUNT_OUTPUT_BYTES,
                length);
    BUMP(client->total_output, length);
    POKE(client->output_bytes, reply_unsent(&client->reply));
}

/* The queue that goes to the socket: the client's replies, or their ciphertext. */
static Reply *wire_of(Connection *connection) {
    return UNLIKELY(connection->tls) ? tls_wire(connection->tls) : &connection->client.reply;
}

static void advance_wire(Connection *connection, size_t length) {
    if (UNLIKELY(connection->tls)) {
        reply_advance(tls_wire(connection->tls), length);
    } else {
        count_sent(&connection->client, length);
    }
}

void connection_handle(const Event *event, int64_t now_ms) {
    Connection *connection = CONTAINER_OF(event->link, Connection, link);
    Client *client = &connection->client;
    switch (event->kind) {
    case EVENT_RECEIVED: receive(connection, event->data, event->length, now_ms); break;
    case EVENT_SENT:
        advance_wire(connection, event->length);
        POKE(client->active_at, now_ms);
        if (client->output_bytes || connection->tls || client_is(client, CLIENT_LEAVING))
            client_touch(client);
        break;
    case EVENT_FAILED: connection->failed = true; /* fall through */
    case EVENT_ENDED: note_end(connection); break;
    case EVENT_RELEASED:
        list_remove(&client->touched);
        reply_clear(&client->reply);
        tls_free(connection->tls);
        set_exempt_bytes(connection, 0);
        mem_free(connection);
        break;
    }
}

static COLD void drop_for_limit(Client *client, Counter counter, const char *setting) {
    log_warning("Closing client %s: it passed %s", client->peer_name, setting);
    counter_add(counter, 1);
    client_set(client, CLIENT_DROPPED);
}

static void enforce_limits(Client *client) {
    size_t input = input_pending(&client->input).length;
    POKE(client->input_bytes, input);
    POKE(client->input_capacity, client->input.kept.capacity);
    /* What waits only for the server is not the client's doing, and pace_input() bounds it. */
    if (client_is_behind(client)) input = 0;
    size_t input_limit = client_is(client, CLIENT_UNAUTHENTICATED)
                             ? UNAUTHENTICATED_INPUT_BYTES
                             : (size_t)PEEK(network_settings.query_buffer_limit);
    size_t output_limit = client_class_limit(client_class(client));
    if (input + transaction_bytes(client) > input_limit && !client_is(client, CLIENT_PRIMARY)) {
        drop_for_limit(client, COUNT_INPUT_LIMIT_DISCONNECTIONS, "client-query-buffer-limit");
    } else if (client->reply.overflowed ||
               (output_limit && reply_unsent(&client->reply) > output_limit)) {
        drop_for_limit(client, COUNT_OUTPUT_LIMIT_DISCONNECTIONS, "client-output-buffer-limit");
    }
}

/* Only a little ahead of the socket, so that the backlog stays where the output limits see it. */
static NOINLINE void encrypt(Connection *connection) {
    Client *client = &connection->client;
    if (connection->broken_tls || !tls_is_ready(connection->tls)) {
        if (connection->ended) reply_clear(&client->reply);
        return;
    }
    bool to_replica = client_is(client, CLIENT_REPLICA);
    size_t most_ahead = to_replica ? MOST_ENCRYPTED_FOR_REPLICA : MOST_ENCRYPTED_AHEAD;
    struct iovec part;
    while (reply_unsent(tls_wire(connection->tls)) < most_ahead &&
           reply_gather(&client->reply, &part, 1)) {
        Slice plaintext = slice_head((Slice){part.iov_base, part.iov_len}, MOST_ENCRYPTED_AHEAD);
        if (!tls_send(connection->tls, plaintext)) {
            log_verbose("TLS failed with %s: %s", client->peer_name, tls_failure());
            connection->failed = true;
            return;
        }
        if (to_replica) exempt_buffers(client);
        count_sent(client, plaintext.length);
    }
    if (client_is(client, CLIENT_LEAVING) && !reply_unsent(tls_wire(connection->tls)))
        tls_finish(connection->tls);
}

static void send_replies(Connection *connection) {
    Reply *wire = wire_of(connection);
    while (!connection->link.sending && !connection->failed) {
        if (UNLIKELY(connection->tls)) encrypt(connection);
        if (!reply_unsent(wire)) break;
        struct iovec vectors[LOOP_MOST_VECTORS];
        size_t count = reply_gather(wire, vectors, COUNT_OF(vectors));
        ssize_t sent = loop_send(this_executor->loop, &connection->link, vectors, count);
        counter_add(COUNT_WRITES, 1);
        if (sent < 0) connection->failed = true;
        if (sent > 0) advance_wire(connection, (size_t)sent);
    }
    POKE(connection->client.output_bytes, reply_unsent(&connection->client.reply));
}

static NOINLINE void close_connection(Connection *connection) {
    executor_enter_to_serve();
    session_close(&connection->client);
    discount_connection();
    executor_leave();
    if (connection->tls && !connection->failed && !connection->broken_tls)
        tls_hang_up(connection->tls, connection->link.fd);
    list_append(&closed, &connection->client.touched);
    loop_close(this_executor->loop, &connection->link);
}

/* What a client sends faster than it is served waits in its socket, not in the server's memory. */
static void pace_input(Connection *connection) {
    const Client *client = &connection->client;
    bool pauses =
        connection->held_back ||
        (input_pending(&client->input).length > MOST_READ_AHEAD && client_is_behind(client));
    if (UNLIKELY(pauses != connection->link.paused)) {
        loop_pause(this_executor->loop, &connection->link, pauses);
    }
}

void connection_hold_back(Client *client, bool held_back) {
    Connection *connection = CONTAINER_OF(client, Connection, client);
    if (connection->held_back != held_back) client_touch(client);
    connection->held_back = held_back;
}

static void take_over(uint64_t id, Slice unused) {
    Client *client = client_arrive(id);
    Connection *connection = CONTAINER_OF(client, Connection, client);
    connection->held_back = false;
    client_schedule(client);
    if (loop_attach(this_executor->loop, &connection->link, client->fd)) return;
    log_warning("Can't go on serving client %s: %s", client->peer_name, strerror(errno));
    client_drop(client);
}

bool connection_hand_over(Connection *connection, Executor *destination) {
    Client *client = &connection->client;
    if (reply_unsent(&client->reply) || reply_unsent(wire_of(connection)) ||
        !loop_detach(this_executor->loop, &connection->link)) {
        return false;
    }
    input_keep(&client->input);
    owned[this_executor->index].count--;
    owned[destination->index].count++;
    client_leave_for(client, destination);
    executor_post_letter(destination, take_over, client->address.id, S(""));
    return true;
}

void connection_settle(Client *client) {
    Connection *connection = CONTAINER_OF(client, Connection, client);
    input_keep(&client->input);
    if (UNLIKELY(client_is(client, CLIENT_PRIMARY | CLIENT_REPLICA))) exempt_buffers(client);
    if (!client_is(client, CLIENT_DROPPED)) enforce_limits(client);
    pace_input(connection);
    if (UNLIKELY(client_is(client, CLIENT_HELD))) return;
    /* A peer that has stopped sending still gets what it is owed, but nothing is waited for. */
    if (UNLIKELY(connection->ended) && !client_is_behind(client)) {
        bool waiting = client_is(client, CLIENT_PARKED | CLIENT_POSTPONED);
        client_set(client, waiting ? CLIENT_DROPPED : CLIENT_LEAVING);
    }
    if (!client_is(client, CLIENT_DROPPED)) send_replies(connection);
    /* One that has gone without its replies still has the commands run that were read from it. */
    if (UNLIKELY((connection->failed && !client_is_behind(client)) ||
                 client_is(client, CLIENT_DROPPED) ||
                 (client_is(client, CLIENT_LEAVING) && !reply_unsent(&client->reply) &&
                  !reply_unsent(wire_of(connection))))) {
        close_connection(connection);
    }
}

static void review(Connection *connection, int64_t now_ms) {
    enum {
        NEVER_IDLE = CLIENT_PARKED | CLIENT_POSTPONED | CLIENT_HELD | CLIENT_SUBSCRIBED |
                     CLIENT_MONITOR | CLIENT_REPLICA | CLIENT_PRIMARY
    };
    Client *client = &connection->client;
    int64_t timeout = network_settings.timeout * MS_PER_SECOND;
    if (timeout && !client_is(client, NEVER_IDLE) && !client_is_behind(client) &&
        now_ms - client->active_at > timeout) {
        log_verbose("Closing idle client %s", client->peer_name);
        client_drop(client);
    }
    const OutputLimit *limit = output_limit_of(client);
    if (!limit->soft || client->output_bytes <= (size_t)limit->soft) {
        connection->over_soft_limit_since = 0;
    } else if (!connection->over_soft_limit_since) {
        connection->over_soft_limit_since = now_ms;
    } else if ((now_ms - connection->over_soft_limit_since) / MS_PER_SECOND >=
               limit->soft_seconds) {
        drop_for_limit(client, COUNT_OUTPUT_LIMIT_DISCONNECTIONS, "client-output-buffer-limit");
        client_touch(client);
    }
}

void connections_review(int64_t now_ms) {
    TableWalk walk = {.table = &this_executor->clients};
    for (Client *client; (client = table_next(&walk));) {
        if (!client_is(client, CLIENT_DROPPED))
            review(CONTAINER_OF(client, Connection, client), now_ms);
    }
}
