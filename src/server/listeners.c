#include "server/listeners.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/check.h"
#include "base/counters.h"
#include "base/log.h"
#include "cluster/bus.h"
#include "config/cluster.h"
#include "config/setting.h"
#include "config/tls.h"
#include "io/socket.h"
#include "report/instance.h"
#include "server/balance.h"
#include "server/connection.h"
#include "server/retitle.h"
#include "server/tls.h"

enum { MOST_ADDRESSES = 16, ACCEPTS_A_TURN = 64, FILES_FOR_SERVER = 32, FILES_PER_WORKER = 3 };

/* Beyond maxclients, or an orchestrator would take a full server for dead, and restart it. */
enum { PLACES_FOR_PROBES = 4 };

/* In cluster mode clients leave these to the bus and to files, however many links there are. */
enum { DESCRIPTORS_FOR_NODE = 2 * DESCRIPTORS_FOR_FILES };

typedef enum ListenerKind {
    LISTENER_TCP,
    LISTENER_UNIX,
    LISTENER_TLS,
    LISTENER_METRICS,
    LISTENER_KINDS
} ListenerKind;

typedef struct Listener {
    Watch watch;
    ListenerKind kind;
} Listener;

typedef struct Arrival {
    int fd;
    ListenerKind kind;
} Arrival;

static struct {
    const char *name;
    const int64_t *port;
    size_t count;
    Listener listeners[MOST_ADDRESSES];
} kinds[LISTENER_KINDS] = {
    {"tcp", &network_settings.port},
    {"unix"},
    {"tls", &tls_settings.port},
    {"metrics", &network_settings.metrics_port},
};

static int spare_fd; /* given up for a moment, to turn a client away when no other is left */
static Buffer failure;

static void adopt(uint64_t id, Slice content) {
    const Arrival *arrival = (const Arrival *)content.data;
    TlsSession *tls = arrival->kind == LISTENER_TLS ? tls_accept() : NULL;
    CHECK(tls || arrival->kind != LISTENER_TLS);
    executor_enter_to_serve();
    Connection *connection = connection_open(arrival->fd, id, tls);
    if (connection) {
        connection->speaks_http = arrival->kind == LISTENER_METRICS;
        connection_admit(connection);
    }
    executor_leave();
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

static void accept_some(const Watch *listener) {
    ListenerKind kind = CONTAINER_OF(listener, Listener, watch)->kind;
    int64_t limit = PEEK(network_settings.max_clients);
    if (kind == LISTENER_METRICS) limit += PLACES_FOR_PROBES;
    for (int i = 0; i < ACCEPTS_A_TURN; i++) {
        int fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0) {
            if (errno == EMFILE || errno == ENFILE) turn_away_without_files(listener->fd);
            return;
        }
        if (gauge_value(GAUGE_CLIENTS) >= limit ||
            (cluster_settings.enabled && socket_descriptors_above(fd) < DESCRIPTORS_FOR_NODE)) {
            turn_away(fd);
            continue;
        }
        Executor *executor = balance_choose_worker();
        connections_expect(executor);
        Arrival arrival = {fd, kind};
        executor_post_task(executor, adopt, client_next_id(),
                           (Slice){(const char *)&arrival, sizeof arrival});
    }
}

/* Inside the gate, since CONFIG SET on another worker may close the listener. */
static void accept_clients(Watch *listener) {
    executor_enter_to_serve();
    if (listener->fd >= 0) accept_some(listener);
    executor_leave();
}

static const char *cannot_listen(const char *address, int64_t port) {
    const char *reason = strerror(errno);
    buffer_reset(&failure);
    buffer_printf(&failure, "Can't listen on %s", address);
    if (port) buffer_printf(&failure, ", port %" PRId64, port);
    buffer_printf(&failure, ": %s", reason);
    return buffer_text(&failure);
}

static bool add_listener(ListenerKind kind, int fd) {
    Listener *listener = &kinds[kind].listeners[kinds[kind].count];
    listener->watch.fd = fd;
    listener->kind = kind;
    if (!listener->watch.readable) listener->watch.readable = accept_clients;
    if (fd < 0 || !loop_watch(executor_at(0)->loop, &listener->watch)) return false;
    kinds[kind].count++;
    return true;
}

static void mark(int fd) {
    if (network_settings.socket_mark && !socket_mark(fd, (uint32_t)network_settings.socket_mark)) {
        log_warning("Can't apply socket-mark-id: %s", strerror(errno));
    }
}

static const char *listen_on(ListenerKind kind, const char *address) {
    bool optional = address[0] == '-';
    int64_t port = *kinds[kind].port;
    if (kinds[kind].count == MOST_ADDRESSES) return "Too many bind addresses specified.";
    int fd = socket_listen_tcp(address + optional, (int)port, (int)network_settings.tcp_backlog);
    if (fd >= 0) mark(fd);
    if (add_listener(kind, fd)) return NULL;
    /* Stock files bind ::1, and work on a kernel that has no IPv6. */
    if (errno == EAFNOSUPPORT || errno == EPROTONOSUPPORT) {
        if (!optional) log_warning("%s", cannot_listen(address, port));
        return NULL;
    }
    if (errno != EADDRNOTAVAIL) return cannot_listen(address + optional, port);
    if (optional) return NULL;
    cannot_listen(address, port);
    buffer_printf(&failure, " (in bind, -%s would make it optional)", address);
    return buffer_text(&failure);
}

/* Opens every port anew, after closing them all, so that two may trade places. */
static const char *open_ports(void) {
    for (ListenerKind kind = 0; kind < LISTENER_KINDS; kind++) {
        while (kinds[kind].port && kinds[kind].count) {
            Watch *watch = &kinds[kind].listeners[--kinds[kind].count].watch;
            loop_unwatch(executor_at(0)->loop, watch);
            close(watch->fd);
            watch->fd = -1;
        }
    }
    const char *reason = tls_apply_settings();
    for (ListenerKind kind = 0; kind < LISTENER_KINDS; kind++) {
        const char *rest = kinds[kind].port && *kinds[kind].port ? network_settings.bind : "";
        for (Slice word; !reason && setting_next_word(&rest, &word);) {
            char *address = mem_copy_text(word);
            reason = listen_on(kind, address);
            mem_free(address);
        }
    }
    instance.listens_on_tcp = kinds[LISTENER_TCP].count;
    instance.listens_on_tls = kinds[LISTENER_TLS].count;
    retitle();
    return reason;
}

static const char *apply_source_address(void) {
    socket_choose_source(network_settings.source_address);
    return NULL;
}

static const char *open_unix(void) {
    const char *path = network_settings.unix_socket;
    if (!*path) return NULL;
    int fd = socket_listen_unix(path, (mode_t)network_settings.unix_socket_permissions,
                                (int)network_settings.tcp_backlog);
    if (!add_listener(LISTENER_UNIX, fd)) return cannot_listen(path, 0);
    instance.listens_on_unix = true;
    if (!*network_settings.unix_socket_group) return NULL;
    const struct group *group = getgrnam(network_settings.unix_socket_group);
    if (!group) return "unixsocketgroup names no group";
    return chown(path, (uid_t)-1, group->gr_gid) == 0 ? NULL : cannot_listen(path, 0);
}

/* Raises the limit on open files as far as maxclients needs, and a cluster's links may. Returns how
 * many clients fit. */
static int64_t make_room_for_clients(void) {
    int64_t reserved = FILES_FOR_SERVER + FILES_PER_WORKER * (int64_t)executor_count();
    if (cluster_settings.enabled) reserved += DESCRIPTORS_FOR_NODE;
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    rlim_t wanted = (rlim_t)(network_settings.max_clients + reserved);
    if (limit.rlim_cur < wanted &&
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){wanted, MAX(wanted, limit.rlim_max)})) {
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    }
    getrlimit(RLIMIT_NOFILE, &limit);
    if (cluster_settings.enabled) {
        limit.rlim_cur = MAX(limit.rlim_cur, MIN(wanted + 2 * MOST_NODES, limit.rlim_max));
        setrlimit(RLIMIT_NOFILE, &limit);
    }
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
    for (ListenerKind kind = 0; kind < LISTENER_KINDS; kind++) {
        if (kinds[kind].port) setting_on_change(kinds[kind].port, open_ports);
    }
    setting_on_change(&network_settings.bind, open_ports);
    setting_on_change(&network_settings.max_clients, apply_max_clients);
    setting_on_change(&network_settings.source_address, apply_source_address);
    apply_source_address();
    const char *reason = open_ports();
    if (!reason) reason = open_unix();
    if (!reason && !kinds[LISTENER_TCP].count && !kinds[LISTENER_UNIX].count &&
        !kinds[LISTENER_TLS].count) {
        reason = "There is nowhere to listen: set port, tls-port or unixsocket";
    }
    if (reason) log_warning("%s", reason);
    return !reason;
}

void listeners_announce(void) {
    for (ListenerKind kind = 0; kind < LISTENER_KINDS; kind++) {
        if (!kinds[kind].count || !kinds[kind].port) continue;
        log_notice("Listening for %s on port %" PRId64, kinds[kind].name, *kinds[kind].port);
    }
    for (ListenerKind kind = 0; kind < LISTENER_METRICS; kind++) {
        if (kinds[kind].count) log_notice("Ready to accept connections %s", kinds[kind].name);
    }
}

void listeners_clean_up(void) {
    if (kinds[LISTENER_UNIX].count) unlink(network_settings.unix_socket);
}
