#include "server/listeners.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/counters.h"
#include "base/log.h"
#include "config/setting.h"
#include "io/socket.h"
#include "server/connection.h"

enum { MOST_ADDRESSES = 16, ACCEPTS_A_TURN = 64, FILES_FOR_SERVER = 32, FILES_PER_WORKER = 3 };

static Watch tcp_listeners[MOST_ADDRESSES];
static size_t tcp_count;
static Watch unix_listener;
static size_t next_worker;
static int spare_fd; /* given up for a moment, to turn a client away when no other is left */
static Buffer failure;

static void adopt(uint64_t id, Slice fd) {
    connection_open((int)load32(fd.data), id);
}

static void turn_away(int fd) {
    Slice reply = S("-ERR max number of clients reached\r\n");
    send(fd, reply.data, reply.length, MSG_DONTWAIT | MSG_NOSIGNAL);
    close(fd);
    counter_add(COUNT_REJECTED_CONNECTIONS, 1);
}

/* Left in the queue, the connection would wake the loop without end. */
static void turn_away_without_files(int listener) {
    log_verbose("Out of file descriptors: turning a client away");
    close(spare_fd);
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (fd >= 0) turn_away(fd);
    spare_fd = open("/", O_RDONLY | O_CLOEXEC);
}

static void accept_clients(Watch *listener) {
    for (int i = 0; i < ACCEPTS_A_TURN; i++) {
        int fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0) {
            if (errno == EMFILE || errno == ENFILE) turn_away_without_files(listener->fd);
            return;
        }
        if (gauge_value(GAUGE_CLIENTS) >= PEEK(network_settings.max_clients)) {
            turn_away(fd);
            continue;
        }
        gauge_add(GAUGE_CLIENTS, 1);
        executor_post_task(executor_at(next_worker++ % executor_count()), adopt, client_next_id(),
                           (Slice){(const char *)&fd, sizeof fd});
    }
}

static bool watch(Watch *listener, int fd) {
    *listener = (Watch){fd, accept_clients};
    return fd >= 0 && loop_watch(executor_at(0)->loop, listener);
}

static const char *cannot_listen(const char *address, int64_t port) {
    const char *reason = strerror(errno);
    buffer_reset(&failure);
    buffer_printf(&failure, "Can't listen on %s", address);
    if (port) buffer_printf(&failure, ", port %" PRId64, port);
    buffer_printf(&failure, ": %s", reason);
    return buffer_text(&failure);
}

static const char *listen_on(const char *address) {
    bool optional = address[0] == '-';
    if (tcp_count == MOST_ADDRESSES) return "Too many bind addresses specified.";
    int fd = socket_listen_tcp(address + optional, (int)network_settings.port,
                               (int)network_settings.tcp_backlog);
    if (watch(&tcp_listeners[tcp_count], fd)) {
        tcp_count++;
        return NULL;
    }
    bool unavailable = errno == EADDRNOTAVAIL || errno == EAFNOSUPPORT || errno == EPROTONOSUPPORT;
    return optional && unavailable ? NULL
                                   : cannot_listen(address + optional, network_settings.port);
}

static const char *open_tcp(void) {
    for (; tcp_count; tcp_count--) {
        loop_unwatch(executor_at(0)->loop, &tcp_listeners[tcp_count - 1]);
        close(tcp_listeners[tcp_count - 1].fd);
    }
    const char *reason = NULL;
    const char *rest = network_settings.port ? network_settings.bind : "";
    for (Slice word; !reason && setting_next_word(&rest, &word);) {
        char *address = mem_copy_text(word);
        reason = listen_on(address);
        mem_free(address);
    }
    return reason;
}

static const char *open_unix(void) {
    const char *path = network_settings.unix_socket;
    if (!*path) return NULL;
    int fd = socket_listen_unix(path, (mode_t)network_settings.unix_socket_permissions,
                                (int)network_settings.tcp_backlog);
    if (!watch(&unix_listener, fd)) return cannot_listen(path, 0);
    if (!*network_settings.unix_socket_group) return NULL;
    const struct group *group = getgrnam(network_settings.unix_socket_group);
    if (!group) return "unixsocketgroup names no group";
    return chown(path, (uid_t)-1, group->gr_gid) == 0 ? NULL : cannot_listen(path, 0);
}

/* Raises the limit on open files as far as maxclients needs. Returns how many clients fit. */
static int64_t make_room_for_clients(void) {
    int64_t reserved = FILES_FOR_SERVER + FILES_PER_WORKER * (int64_t)executor_count();
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    rlim_t wanted = (rlim_t)(network_settings.max_clients + reserved);
    if (limit.rlim_cur < wanted &&
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){wanted, MAX(wanted, limit.rlim_max)})) {
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    }
    getrlimit(RLIMIT_NOFILE, &limit);
    return (int64_t)MIN(limit.rlim_cur, wanted) - reserved;
}

static const char *apply_max_clients(void) {
    int64_t fitting = make_room_for_clients();
    if (fitting == network_settings.max_clients) return NULL;
    buffer_reset(&failure);
    buffer_printf(&failure,
                  "The operating system is not able to handle the specified number of clients, "
                  "try with %" PRId64,
                  fitting);
    return buffer_text(&failure);
}

bool listeners_open(void) {
    int64_t fitting = MAX(make_room_for_clients(), 1);
    if (fitting < network_settings.max_clients) {
        log_warning("maxclients is lowered to %" PRId64 " by the limit on open files", fitting);
        POKE(network_settings.max_clients, fitting);
    }
    spare_fd = open("/", O_RDONLY | O_CLOEXEC);
    setting_on_change(&network_settings.port, open_tcp);
    setting_on_change(&network_settings.bind, open_tcp);
    setting_on_change(&network_settings.max_clients, apply_max_clients);
    const char *reason = open_tcp();
    if (!reason) reason = open_unix();
    if (!reason && !tcp_count && !unix_listener.readable) {
        reason = "There is nowhere to listen: set port or unixsocket";
    }
    if (reason) log_warning("%s", reason);
    return !reason;
}

void listeners_clean_up(void) {
    if (unix_listener.readable) unlink(network_settings.unix_socket);
}

void listeners_describe(Buffer *out) {
    if (tcp_count) {
        buffer_append(out, S("listener0:name=tcp"));
        const char *rest = network_settings.bind;
        for (Slice word; setting_next_word(&rest, &word);) {
            buffer_printf(out, ",bind=%.*s", SLICE_PRINT(word));
        }
        buffer_printf(out, ",port=%" PRId64 "\r\n", network_settings.port);
    }
    if (unix_listener.readable) {
        buffer_printf(out, "listener1:name=unix,bind=%s\r\n", network_settings.unix_socket);
    }
}
