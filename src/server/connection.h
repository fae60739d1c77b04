/* A client on a socket: moves bytes between the loop and the engine, and holds it to its limits. */
#pragma once

#include "client/client.h"
#include "io/tls.h"

typedef struct Connection {
    Client client;
    Link link;
    TlsSession *tls; /* or NULL */
    bool speaks_http;
    bool ended;      /* the peer sends no more */
    bool broken_tls; /* only the alert that says why is still sent */
    bool failed;
    bool held_back;                /* see connection_hold_back() */
    uint32_t reads;                /* lately; see server/balance.c */
    size_t exempt_bytes;           /* its part of GAUGE_LINK_BYTES */
    int64_t over_soft_limit_since; /* monotonic milliseconds, or zero */
} Connection;

/* Counts a socket that this worker is to open, also in GAUGE_CLIENTS, until it closes. */
void connections_expect(const Executor *executor);
size_t connections_of(size_t worker);

/* On the worker that will own it, inside the gate. The socket is expected there,
 * and it and the session, if any, are closed if this returns NULL. */
Connection *connection_open(int fd, uint64_t id, TlsSession *tls);

/* For one that was accepted, inside the gate: counts it, or turns it away if protected mode says
 * so. */
void connection_admit(Connection *connection);

void connection_handle(const Event *event, int64_t now_ms);

/* For its worker: stops or resumes reading from it, from the end of this turn. */
void connection_hold_back(Client *client, bool held_back);

/* Inside the gate, between a turn's events and its commands, for a client that client_leave_for()
 * suits: hands it to another worker, with its unread input. False while it has replies to send or
 * the kernel has work on it. */
bool connection_hand_over(Connection *connection, Executor *destination);

/* Ends a touched client's turn, outside the gate: keeps its unread input, and sends or closes. */
void connection_settle(Client *client);

/* Once a second, inside the gate: drops this worker's clients that are idle or lag for too long. */
void connections_review(int64_t now_ms);
