#include "io/socket.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum { KEEPALIVE_PROBES = 3, LONGEST_KEEPALIVE = 32767 /* the kernel's bound */ };

typedef union Address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
} Address;

static bool set_option(int fd, int level, int option, int value) {
    return setsockopt(fd, level, option, &value, sizeof value) == 0;
}

static int listen_at(const struct sockaddr *address, socklen_t length, mode_t permissions,
                     int backlog) {
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0) return -1;
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    if (address->sa_family == AF_INET6) set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 1);
    if (bind(fd, address, length) == 0 &&
        (!permissions ||
         chmod(((const struct sockaddr_un *)address)->sun_path, permissions) == 0) &&
        listen(fd, backlog) == 0) {
        return fd;
    }
    int reason = errno;
    close(fd);
    errno = reason;
    return -1;
}

int socket_listen_tcp(const char *address, int port, int backlog) {
    struct addrinfo wanted = {
        .ai_family = strchr(address, ':') ? AF_INET6 : AF_INET,
        .ai_socktype = SOCK_STREAM,
        .ai_flags = AI_PASSIVE | AI_NUMERICSERV,
    };
    bool every_address = strcmp(address, "*") == 0 || strcmp(address, "::*") == 0;
    char service[16];
    snprintf(service, sizeof service, "%d", port);
    struct addrinfo *found;
    if (getaddrinfo(every_address ? NULL : address, service, &wanted, &found) != 0) {
        errno = EADDRNOTAVAIL;
        return -1;
    }
    int fd = listen_at(found->ai_addr, found->ai_addrlen, 0, backlog);
    freeaddrinfo(found);
    return fd;
}

int socket_listen_unix(const char *path, mode_t permissions, int backlog) {
    Address address = {.local.sun_family = AF_UNIX};
    size_t size = strlen(path) + 1;
    if (size > sizeof address.local.sun_path) {
        errno = ENAMETOOLONG;
        return -1;
    }
    memcpy(address.local.sun_path, path, size);
    struct stat existing;
    if (lstat(path, &existing) == 0 && S_ISSOCK(existing.st_mode)) unlink(path);
    return listen_at(&address.any, sizeof address.local, permissions, backlog);
}

bool socket_mark(int fd, uint32_t mark) {
    return set_option(fd, SOL_SOCKET, SO_MARK, (int)mark);
}

static pthread_mutex_t source_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct addrinfo *source;

void socket_choose_source(const char *address) {
    const struct addrinfo wanted = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICHOST};
    pthread_mutex_lock(&source_mutex);
    if (source) freeaddrinfo(source);
    if (!*address || getaddrinfo(address, NULL, &wanted, &source) != 0) source = NULL;
    pthread_mutex_unlock(&source_mutex);
}

void socket_bind_source(int fd, int family) {
    pthread_mutex_lock(&source_mutex);
    if (source && source->ai_family == family) (void)bind(fd, source->ai_addr, source->ai_addrlen);
    pthread_mutex_unlock(&source_mutex);
}

int socket_start_connecting(const char *host, int port) {
    char service[16];
    snprintf(service, sizeof service, "%d", port);
    struct addrinfo *found;
    if (getaddrinfo(host, service, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found) != 0)
        return -1;
    int fd = socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0) socket_bind_source(fd, found->ai_family);
    if (fd >= 0 && connect(fd, found->ai_addr, found->ai_addrlen) != 0 && errno != EINPROGRESS) {
        close(fd);
        fd = -1;
    }
    freeaddrinfo(found);
    return fd;
}

int64_t socket_descriptors_above(int fd) {
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    return (int64_t)MIN(limit.rlim_cur, INT32_MAX) - fd - 1;
}

bool socket_tune_tcp(int fd, int keepalive) {
    if (!set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1)) return false;
    if (!keepalive) return true;
    keepalive = MIN(keepalive, LONGEST_KEEPALIVE);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, keepalive);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, MAX(keepalive / KEEPALIVE_PROBES, 1));
    set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, KEEPALIVE_PROBES);
    return true;
}

static Address address_of(int fd, SocketEnd end) {
    Address address;
    memset(&address, 0, sizeof address);
    socklen_t length = sizeof address;
    if (end == SOCKET_PEER) getpeername(fd, &address.any, &length);
    if (end == SOCKET_LOCAL || address.any.sa_family == AF_UNIX) {
        getsockname(fd, &address.any, &(socklen_t){sizeof address});
    }
    return address;
}

void socket_name(int fd, SocketEnd end, char name[SOCKET_NAME_SIZE]) {
    Address address = address_of(fd, end);
    char host[INET6_ADDRSTRLEN];
    switch (address.any.sa_family) {
    case AF_INET:
        inet_ntop(AF_INET, &address.v4.sin_addr, host, sizeof host);
        snprintf(name, SOCKET_NAME_SIZE, "%s:%d", host, ntohs(address.v4.sin_port));
        break;
    case AF_INET6:
        inet_ntop(AF_INET6, &address.v6.sin6_addr, host, sizeof host);
        snprintf(name, SOCKET_NAME_SIZE, "[%s]:%d", host, ntohs(address.v6.sin6_port));
        break;
    case AF_UNIX: snprintf(name, SOCKET_NAME_SIZE, "%.108s:0", address.local.sun_path); break;
    default: snprintf(name, SOCKET_NAME_SIZE, "?:0");
    }
}

void socket_ip(int fd, SocketEnd end, char ip[SOCKET_IP_SIZE]) {
    Address address = address_of(fd, end);
    int family = address.any.sa_family;
    const void *bytes = family == AF_INET ? (void *)&address.v4.sin_addr : &address.v6.sin6_addr;
    if (!inet_ntop(family, bytes, ip, SOCKET_IP_SIZE)) ip[0] = '\0';
}

bool socket_is_local(int fd) {
    Address peer = address_of(fd, SOCKET_PEER);
    switch (peer.any.sa_family) {
    case AF_INET: return ntohl(peer.v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    case AF_INET6: return IN6_IS_ADDR_LOOPBACK(&peer.v6.sin6_addr);
    default: return peer.any.sa_family == AF_UNIX;
    }
}
