/* The load generator. Requests are rendered once and only their digits are patched, so it costs
 * less than the servers it measures. Every reply is checked.
 *
 *     brisk-load run PORT SCRIPT SERVER_PID CONNECTIONS SECONDS COMMANDS FIRST_KEY RATE
 *     brisk-load drain PORT SCRIPT
 *
 * `run` stops at whichever of SECONDS and COMMANDS comes first, and prints what it measured as
 * JSON. It offers RATE commands a second, or with zero as many as are answered. `drain` sends the
 * first batch and discards whatever comes: a stand-in replica or subscriber. With CERTIFICATE and
 * KEY in the environment it speaks TLS, trusting that certificate.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/list.h"
#include "base/memory.h"
#include "io/stream.h"
#include "script.h"
#include "stats/histogram.h"

enum { READ_BYTES = 256 * 1024, MOST_READY = 64, PATIENCE_MS = 120000, LINE_BYTES = 120 };
enum { DRAIN_BYTES = 16 * 1024 };
enum { SPIN_NS = 100 * NS_PER_US, NS_PER_SECOND = MS_PER_SECOND * NS_PER_MS };

typedef struct Connection {
    Stream stream;
    const Batch *batch;
    size_t next_batch;
    int64_t sent_at;
    size_t matched;     /* bytes of an exact reply */
    size_t values_left; /* otherwise, RESP values still to come, nested ones included */
    size_t bytes_to_skip;
    size_t line_length;
    char line[LINE_BYTES];
    ListNode idle;
} Connection;

/* The load to send, and how far it has come. */
typedef struct Offer {
    int64_t started, deadline;
    size_t commands, most_commands;
    double ns_apart; /* between commands; zero for no pause */
    ListNode idle;
    size_t waiting; /* connections with a batch under way */
} Offer;

static Script script;
static uint64_t sequence;
static Histogram latencies;
static char input[READ_BYTES];

static Stream connect_to(const char *port) {
    Stream stream = {.timeout_ms = PATIENCE_MS};
    if (!stream_connect(&stream, "127.0.0.1", (int)strtol(port, NULL, 10), getenv("CERTIFICATE"))) {
        fail("connect: %s", stream.error);
    }
    fcntl(stream.fd, F_SETFL, 0); /* a send then takes all of a batch */
    return stream;
}

static void set_up_tls(void) {
    TlsIdentity identity = {getenv("CERTIFICATE"), getenv("KEY"), ""};
    if (!identity.certificate || !identity.key) return;
    const char *reason =
        tls_configure(&(TlsOptions){identity, identity, identity.certificate, "", "", "", "", ""});
    if (reason) fail("%s", reason);
}

static void transmit(Stream *stream, Slice bytes) {
    static Buffer spill;
    if (stream->tls) {
        if (!tls_send(stream->tls, bytes)) fail("TLS: %s", tls_failure());
        bytes = reply_flatten(tls_wire(stream->tls), &spill);
    }
    if (send(stream->fd, bytes.data, bytes.length, MSG_NOSIGNAL) != (ssize_t)bytes.length) {
        fail("send: %s", strerror(errno));
    }
    if (stream->tls) reply_clear(tls_wire(stream->tls));
}

static Slice receive(Stream *stream) {
    static Buffer plaintext;
    ssize_t length = recv(stream->fd, input, sizeof input, 0);
    if (length <= 0) fail("the server closed a connection");
    if (!stream->tls) return (Slice){input, (size_t)length};
    plaintext.length = 0;
    if (tls_receive(stream->tls, (Slice){input, (size_t)length}, &plaintext) != TLS_OPEN)
        fail("TLS: %s", tls_failure());
    return buffer_slice(&plaintext);
}

static size_t send_batch(Connection *connection) {
    const Batch *batch = connection->batch =
        &script.batches[connection->next_batch++ % script.count];
    batch_patch(batch, &sequence);
    connection->matched = 0;
    connection->values_left = batch->commands;
    connection->sent_at = clock_monotonic_ns();
    transmit(&connection->stream, (Slice){batch->request, batch->request_length});
    return batch->commands;
}

static void take_line(Connection *connection) {
    char *line = connection->line;
    line[connection->line_length] = '\0';
    connection->line_length = 0;
    if (!connection->values_left-- || !strchr("+:$*", line[0])) fail("bad reply: %s", line);
    if (line[0] != '$' && line[0] != '*') return;
    if (line[1] == '-') return;
    size_t number = 0;
    for (const char *digit = line + 1; *digit >= '0'; digit++)
        number = 10 * number + (size_t)(*digit - '0');
    if (line[0] == '$') connection->bytes_to_skip = number + 2;
    if (line[0] == '*') connection->values_left += number;
}

/* Returns whether the batch's replies are complete. They must be well-formed, and no errors. */
static bool check_replies(Connection *connection, Slice bytes) {
    const Batch *batch = connection->batch;
    if (batch->reply_is_exact) {
        Slice expected = slice_head(slice_from(batch->reply, connection->matched), bytes.length);
        if (!slice_equal(bytes, expected))
            fail("wrong reply: %.*s", SLICE_PRINT(slice_head(bytes, LINE_BYTES)));
        return (connection->matched += bytes.length) == batch->reply.length;
    }
    for (size_t at = 0; at < bytes.length;) {
        if (connection->bytes_to_skip) {
            size_t skipped = MIN(connection->bytes_to_skip, bytes.length - at);
            connection->bytes_to_skip -= skipped;
            at += skipped;
        } else if (bytes.data[at++] == '\n') {
            take_line(connection);
        } else if (connection->line_length < LINE_BYTES - 1) {
            connection->line[connection->line_length++] = bytes.data[at - 1];
        }
    }
    return !connection->values_left && !connection->bytes_to_skip;
}

static double cpu_seconds(pid_t pid) {
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
        fail("no process %d", pid);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static bool has_more(const Offer *offer, int64_t now) {
    return now < offer->deadline && offer->commands < offer->most_commands;
}

static int64_t next_due(const Offer *offer) {
    return offer->started + (int64_t)(offer->ns_apart * (double)offer->commands);
}

/* At a set rate, latency counts from when a batch was due, so a wait for a connection shows. */
static void send_what_is_due(Offer *offer, int64_t now) {
    while (!list_is_empty(&offer->idle) && has_more(offer, now)) {
        int64_t due = next_due(offer);
        if (due > now) return;
        Connection *connection = CONTAINER_OF(list_pop(&offer->idle), Connection, idle);
        offer->commands += send_batch(connection);
        offer->waiting++;
        if (offer->ns_apart) connection->sent_at = due;
    }
}

static void drive(Offer *offer, int poller) {
    for (int64_t now; has_more(offer, now = clock_monotonic_ns()) || offer->waiting;) {
        send_what_is_due(offer, now);
        bool only_waits = offer->waiting && (list_is_empty(&offer->idle) || !has_more(offer, now));
        /* It spins for the last stretch before a batch is due, to be on time. */
        int64_t rest =
            only_waits ? (int64_t)PATIENCE_MS * NS_PER_MS : MAX(next_due(offer) - now - SPIN_NS, 0);
        struct timespec timeout = {rest / NS_PER_SECOND, rest % NS_PER_SECOND};
        struct epoll_event ready[MOST_READY];
        int ready_count = epoll_pwait2(poller, ready, MOST_READY, &timeout, NULL);
        if (only_waits && ready_count == 0) fail("the server stopped answering");
        for (int i = 0; i < ready_count; i++) {
            Connection *connection = ready[i].data.ptr;
            Slice bytes = receive(&connection->stream); /* none if it was only a TLS ticket */
            if (!bytes.length || !check_replies(connection, bytes)) continue;
            now = clock_monotonic_ns();
            histogram_add(&latencies, (uint64_t)(now - connection->sent_at), 1);
            list_append(&offer->idle, &connection->idle);
            offer->waiting--;
            send_what_is_due(offer, now);
        }
    }
}

static uint64_t latency_at(double percentile) {
    return latencies.total ? histogram_percentile(&(const Histogram *){&latencies}, 1, percentile)
                           : 0;
}

static void run(char **argv) {
    pid_t server = (pid_t)strtol(argv[4], NULL, 10);
    double rate = strtod(argv[9], NULL);
    Offer offer = {.most_commands = strtoul(argv[7], NULL, 10), .ns_apart = rate ? 1e9 / rate : 0};
    sequence = strtoul(argv[8], NULL, 10);
    int poller = epoll_create1(0);
    for (size_t left = strtoul(argv[5], NULL, 10); left; left--) {
        Connection *connection = NEW(Connection);
        connection->stream = connect_to(argv[2]);
        list_append(&offer.idle, &connection->idle);
        epoll_ctl(poller, EPOLL_CTL_ADD, connection->stream.fd,
                  &(struct epoll_event){EPOLLIN, {connection}});
    }
    usleep(3000); /* accepting is no part of the workload */

    double cpu_before = cpu_seconds(server);
    offer.started = clock_monotonic_ns();
    offer.deadline = offer.started + (int64_t)(strtod(argv[6], NULL) * 1e9);
    drive(&offer, poller);
    double seconds = (double)(clock_monotonic_ns() - offer.started) / 1e9;
    printf("{\"commands\": %zu, \"seconds\": %f, \"cpu\": %f, \"p50\": %zu, \"p99\": %zu, "
           "\"p999\": %zu, \"longest\": %zu}\n",
           offer.commands, seconds, cpu_seconds(server) - cpu_before, latency_at(50),
           latency_at(99), latency_at(99.9), latency_at(100));
}

/* It stands in for another machine, so it wakes only for a good many bytes. Woken for every send,
 * it would take a third of the load's core from a server that is quick enough to send often. */
static void drain(const char *port) {
    Connection connection = {connect_to(port)};
    setsockopt(connection.stream.fd, SOL_SOCKET, SO_RCVLOWAT, &(int){DRAIN_BYTES}, sizeof(int));
    send_batch(&connection);
    while (recv(connection.stream.fd, input, sizeof input, MSG_TRUNC) > 0) continue;
}

int main(int argc, char **argv) {
    bool runs = argc == 10 && strcmp(argv[1], "run") == 0;
    if (!runs && (argc != 4 || strcmp(argv[1], "drain") != 0)) fail("usage: see bench/load.c");
    mem_init();
    set_up_tls();
    script = script_read(argv[3]);
    if (runs) {
        run(argv);
    } else {
        drain(argv[2]);
    }
    return EXIT_SUCCESS;
}
