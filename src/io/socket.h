/* Listening sockets, and the options and addresses of connected ones. */
#pragma once

#include <sys/types.h>

#include "base/compiler.h"

enum { SOCKET_NAME_SIZE = 128, SOCKET_IP_SIZE = 46 };

/* These return a non-blocking listener, or -1 with errno set. "*" and "::*" are every IPv4 and
 * every IPv6 address; a name that does not resolve sets EADDRNOTAVAIL. */
int socket_listen_tcp(const char *address, int port, int backlog);
int socket_listen_unix(const char *path, mode_t permissions, int backlog);

/* Sets the firewall mark, which takes a privilege. False with errno set. */
bool socket_mark(int fd, uint32_t mark);

/* For any thread. The first names the IP address that the second binds a socket to before it
 * connects. One that is empty, of another family or not this host's leaves that to the kernel. */
void socket_choose_source(const char *address);
void socket_bind_source(int fd, int family);

/* Returns a non-blocking socket whose connection may be under way, or -1. Only resolving a name
 * waits. */
int socket_start_connecting(const char *host, int port);

/* The most descriptors that were left to the process when it got this one, the lowest free. */
int64_t socket_descriptors_above(int fd);

/* Turns off Nagle's delay, and probes a silent peer after `keepalive` seconds unless zero.
 * Returns false for a socket that is not TCP. */
bool socket_tune_tcp(int fd, int keepalive);

typedef enum SocketEnd { SOCKET_PEER, SOCKET_LOCAL } SocketEnd;

/* "1.2.3.4:5", "[::1]:5", or for both ends of a Unix socket "path:0". */
void socket_name(int fd, SocketEnd end, char name[SOCKET_NAME_SIZE]);

/* The bare IP address; empty if it has none. */
void socket_ip(int fd, SocketEnd end, char ip[SOCKET_IP_SIZE]);

/* Is the peer on the loopback interface or a Unix socket? */
bool socket_is_local(int fd);
