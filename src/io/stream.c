#include "io/stream.h"

#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/counters.h"
#include "io/socket.h"

enum { GLANCE_MS = 50, READ_BYTES = 64 * 1024, LONGEST_LINE = 64 * 1024 };

static bool fail(Stream *stream, const char *reason) {
    stream->error = reason;
    return false;
}

static bool await(Stream *stream, short events) {
    for (int64_t started = clock_monotonic_ms();;) {
        if (stream->cancelled && *stream->cancelled) return fail(stream, "cancelled");
        int64_t left = stream->timeout_ms - (clock_monotonic_ms() - started);
        stream->timed_out = left < 0;
        if (stream->timed_out) return fail(stream, "timed out");
        if (poll(&(struct pollfd){stream->fd, events}, 1, (int)MIN(left + 1, GLANCE_MS)) > 0)
            return true;
    }
}

static bool connect_to(Stream *stream, const struct addrinfo *address) {
    stream->fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (stream->fd < 0) return fail(stream, strerror(errno));
    socket_bind_source(stream->fd, address->ai_family);
    int error = connect(stream->fd, address->ai_addr, address->ai_addrlen) == 0 ? 0 : errno;
    bool in_time = error != EINPROGRESS || await(stream, POLLOUT);
    if (error == EINPROGRESS)
        getsockopt(stream->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    if (in_time && !error) return true;
    close(stream->fd);
    return in_time && fail(stream, strerror(error));
}

static bool send_all(Stream *stream, Slice bytes) {
    while (bytes.length) {
        if (!await(stream, POLLOUT)) return false;
        ssize_t sent = send(stream->fd, bytes.data, bytes.length, MSG_NOSIGNAL);
        if (sent < 0 && errno != EAGAIN && errno != EINTR) return fail(stream, strerror(errno));
        if (sent > 0) bytes = slice_from(bytes, (size_t)sent);
    }
    return true;
}

static bool send_ciphertext(Stream *stream) {
    Reply *wire = tls_wire(stream->tls);
    for (struct iovec part; reply_gather(wire, &part, 1); reply_advance(wire, part.iov_len)) {
        if (!send_all(stream, (Slice){part.iov_base, part.iov_len})) return false;
    }
    return true;
}

static bool decrypt(Stream *stream, Slice ciphertext) {
    size_t before = stream->input.length;
    TlsStatus status = tls_receive(stream->tls, ciphertext, &stream->input);
    if (status == TLS_FAILED) return fail(stream, tls_failure());
    if (status == TLS_ENDED && stream->input.length == before)
        return fail(stream, "closed by the peer");
    return send_ciphertext(stream);
}

/* May add nothing to the input. */
static bool receive_once(Stream *stream) {
    if (!await(stream, POLLIN)) return false;
    char ciphertext[READ_BYTES];
    char *room = stream->tls ? ciphertext : buffer_reserve(&stream->input, READ_BYTES);
    ssize_t length = recv(stream->fd, room, READ_BYTES, 0);
    if (length < 0) return errno == EAGAIN || errno == EINTR || fail(stream, strerror(errno));
    if (length == 0) return fail(stream, "closed by the peer");
    if (stream->tls) return decrypt(stream, (Slice){room, (size_t)length});
    stream->input.length += (size_t)length;
    return true;
}

static bool shake_hands(Stream *stream, const char *host) {
    stream->tls = tls_connect(host);
    if (!stream->tls) return fail(stream, "TLS is not configured");
    bool good = decrypt(stream, S(""));
    while (good && !tls_is_ready(stream->tls)) good = receive_once(stream);
    return good;
}

bool stream_connect(Stream *stream, const char *host, int port, bool use_tls) {
    char service[16];
    snprintf(service, sizeof service, "%d", port);
    struct addrinfo *found;
    int error = getaddrinfo(host, service, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (error) return fail(stream, gai_strerror(error));
    for (struct addrinfo *each = found; each && !stream->open; each = each->ai_next) {
        stream->open = connect_to(stream, each);
    }
    freeaddrinfo(found);
    if (stream->open) socket_tune_tcp(stream->fd, 0);
    return stream->open && (!use_tls || shake_hands(stream, host));
}

bool stream_write(Stream *stream, Slice bytes) {
    if (!stream->tls) return send_all(stream, bytes);
    return tls_send(stream->tls, bytes) ? send_ciphertext(stream) : fail(stream, tls_failure());
}

bool stream_fill(Stream *stream) {
    Slice unread = stream_unread(stream);
    if (stream->consumed) memmove(stream->input.data, unread.data, unread.length);
    stream->input.length = unread.length;
    stream->consumed = 0;
    while (stream->input.length == unread.length) {
        if (!receive_once(stream)) return false;
    }
    return true;
}

bool stream_read_line(Stream *stream, Slice *line) {
    for (;;) {
        Slice unread = stream_unread(stream);
        const char *end = memchr(unread.data, '\n', unread.length);
        if (end) {
            size_t length = (size_t)(end - unread.data);
            *line = (Slice){unread.data, length - (length && end[-1] == '\r')};
            stream_consume(stream, length + 1);
            return true;
        }
        if (unread.length > LONGEST_LINE) return fail(stream, "a line is too long");
        if (!stream_fill(stream)) return false;
    }
}

void stream_close(Stream *stream) {
    if (stream->open) {
        if (stream->tls) tls_hang_up(stream->tls, stream->fd);
        close(stream->fd);
        tls_free(stream->tls);
    }
    buffer_free(&stream->input);
    *stream = (Stream){stream->timeout_ms, stream->cancelled, .error = stream->error};
}

void stream_end_thread(void) {
    reply_free_spare_blocks(); /* those of TLS */
    counters_leave();
    mem_publish();
}
