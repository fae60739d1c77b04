#include "persist/migration.h"

#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/counters.h"
#include "base/memory.h"
#include "io/socket.h"

enum { MOST_LINKS = 8, IDLE_MS = 10000, READ_BYTES = 16 * KIB, LONGEST_LINE = 64 * KIB };

struct MigrationLink {
    char *host, *port; /* NULL while the link is closed */
    int fd, timeout_ms;
    int64_t used_at; /* zero while it is closed */
    Buffer input;
    size_t consumed;
};

static MigrationLink links[MOST_LINKS];

static bool await(int fd, short events, int timeout_ms) {
    int ready;
    do {
        ready = poll(&(struct pollfd){fd, events}, 1, timeout_ms);
    } while (ready < 0 && errno == EINTR);
    if (!ready) errno = ETIMEDOUT;
    return ready > 0;
}

static int connect_to(const struct addrinfo *address, int timeout_ms) {
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0) return -1;
    int error;
    if ((connect(fd, address->ai_addr, address->ai_addrlen) == 0 || errno == EINPROGRESS) &&
        await(fd, POLLOUT, timeout_ms) &&
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error}) == 0 && !error) {
        socket_tune_tcp(fd, 0);
        return fd;
    }
    close(fd);
    return -1;
}

static bool open_link(MigrationLink *link, Slice host, Slice port, int timeout_ms) {
    *link = (MigrationLink){mem_copy_text(host), mem_copy_text(port), .fd = -1};
    gauge_add(GAUGE_MIGRATE_SOCKETS, 1);
    struct addrinfo wanted = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found;
    if (getaddrinfo(link->host, link->port, &wanted, &found) == 0) {
        for (const struct addrinfo *next = found; next && link->fd < 0; next = next->ai_next) {
            link->fd = connect_to(next, timeout_ms);
        }
        freeaddrinfo(found);
    }
    if (link->fd < 0) migration_close(link);
    return link->host;
}

void migration_close(MigrationLink *link) {
    if (!link->host) return;
    if (link->fd >= 0) close(link->fd);
    mem_free(link->host);
    mem_free(link->port);
    buffer_free(&link->input);
    *link = (MigrationLink){0};
    gauge_add(GAUGE_MIGRATE_SOCKETS, -1);
}

static bool leads_to(const MigrationLink *link, Slice host, Slice port) {
    return link->host && slice_equal(slice_of(link->host), host) &&
           slice_equal(slice_of(link->port), port);
}

MigrationLink *migration_connect(Slice host, Slice port, int timeout_ms, bool *kept) {
    MigrationLink *link = links;
    for (MigrationLink *next = links; next < links + MOST_LINKS; next++) {
        if (leads_to(link, host, port)) break;
        if (leads_to(next, host, port) || next->used_at < link->used_at) link = next;
    }
    *kept = leads_to(link, host, port);
    if (!*kept) {
        migration_close(link);
        if (!open_link(link, host, port, timeout_ms)) return NULL;
    }
    link->timeout_ms = timeout_ms;
    link->used_at = clock_monotonic_ms();
    return link;
}

bool migration_send(MigrationLink *link, Slice bytes) {
    while (bytes.length) {
        ssize_t sent = send(link->fd, bytes.data, bytes.length, MSG_NOSIGNAL);
        if (sent >= 0) {
            bytes = slice_from(bytes, (size_t)sent);
        } else if (errno != EAGAIN || !await(link->fd, POLLOUT, link->timeout_ms)) {
            return false;
        }
    }
    return true;
}

bool migration_receive(MigrationLink *link, Slice *line) {
    Buffer *input = &link->input;
    for (;;) {
        Slice unread = slice_from(buffer_slice(input), link->consumed);
        const char *end = memmem(unread.data, unread.length, "\r\n", 2);
        if (end) {
            *line = (Slice){unread.data, (size_t)(end - unread.data)};
            link->consumed += line->length + 2;
            return true;
        }
        if (link->consumed) memmove(input->data, unread.data, unread.length);
        input->length = unread.length;
        link->consumed = 0;
        errno = EPROTO;
        if (input->length > LONGEST_LINE || !await(link->fd, POLLIN, link->timeout_ms))
            return false;
        ssize_t received = recv(link->fd, buffer_reserve(input, READ_BYTES), READ_BYTES, 0);
        if (received == 0) errno = ECONNRESET;
        if (received <= 0) return false;
        input->length += (size_t)received;
    }
}

static bool is_idle(const MigrationLink *link) {
    return link->host && clock_monotonic_ms() - link->used_at > IDLE_MS;
}

bool migration_has_idle_links(void) {
    for (size_t i = 0; i < MOST_LINKS; i++) {
        if (is_idle(&links[i])) return true;
    }
    return false;
}

void migration_close_idle_links(void) {
    for (size_t i = 0; i < MOST_LINKS; i++) {
        if (is_idle(&links[i])) migration_close(&links[i]);
    }
}
