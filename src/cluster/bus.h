/* The cluster bus: a thread that owns the links to other nodes and hosts this server's Membership,
 * so that no load on the workers makes the node look dead. */
#pragma once

#include "cluster/membership.h"

/* The last descriptors go to no link, since a node that can't save its configuration stops. */
enum { DESCRIPTORS_FOR_FILES = 16 };

/* How the bus calls up. All but the last run under its lock. */
typedef struct BusHooks {
    /* Brings the offset and the age of the data up to date. */
    void (*refresh)(Membership *self);
    bool (*save)(Membership *self);
    void (*deliver)(const Message *message);
    /* Is so much of that undelivered that no more should be read? */
    bool (*is_congested)(void);
    /* After each turn: there may be `changes`. */
    void (*settled)(Membership *self);
    /* On every tick. While it is true the bus neither reads nor writes. */
    bool (*is_wedged)(int64_t node_timeout);
} BusHooks;

/* Once, first. Returns the Membership, locked, for the caller to load and start. */
Membership *bus_init(const BusHooks *hooks);
HostTime bus_time(void);

/* Takes over a listening socket. */
void bus_add_listener(int fd);
void bus_start(void);

/* Any thread may use the Membership between these. Its holder must wait for no worker, and take
 * neither a partition nor the order of pushes, unless it is behind the exclusive gate. */
Membership *bus_lock(void);
Membership *bus_try_lock(void); /* NULL if it is taken */
void bus_unlock(void);

/* These two need the lock. The second gives the memory that the queue holds. */
size_t bus_unsent_bytes(const BusLink *link);
size_t bus_queue_bytes(const BusLink *link);

typedef struct BusTotals {
    size_t links, bytes;
    uint64_t overflows; /* links that were closed for what they had yet to send */
} BusTotals;

/* Without the lock, in any mode. */
BusTotals bus_totals(void);
