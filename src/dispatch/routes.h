/* The workers' view of the cluster: who serves each slot, and where clients reach that node.
 * Membership makes a new table whenever any of that changes. It is read inside the gate. */
#pragma once

#include "client/client.h"
#include "keyspace/slot.h"

enum { ENDPOINT_IP_SIZE = 46, ENDPOINT_HOSTNAME_SIZE = 256 };

/* A node as clients see it. Any of the texts may be empty. */
typedef struct Endpoint {
    char ip[ENDPOINT_IP_SIZE], client_ipv4[ENDPOINT_IP_SIZE], client_ipv6[ENDPOINT_IP_SIZE];
    char hostname[ENDPOINT_HOSTNAME_SIZE];
    uint16_t port, tls_port; /* the ones announced for clients, where there are such */
} Endpoint;

/* What this client is told. The host is the IP address, the host name ("?" for none) or empty, by
 * cluster-preferred-endpoint-type. */
const char *endpoint_ip(const Endpoint *endpoint, const Client *client);
const char *endpoint_host(const Endpoint *endpoint, const Client *client);
unsigned endpoint_port(const Endpoint *endpoint, const Client *client);

/* An index into a table's nodes. */
typedef uint16_t RouteNode;

enum { ROUTE_NOBODY = UINT16_MAX };

typedef struct Routes {
    bool down;
    RouteNode myself, my_primary; /* the second is ROUTE_NOBODY on a primary */
    RouteNode owner[SLOT_COUNT], migrating_to[SLOT_COUNT];
    bool importing[SLOT_COUNT];
    Endpoint nodes[];
} Routes;

/* On any thread. The nodes are zeroed, and every RouteNode is ROUTE_NOBODY. */
Routes *routes_new(size_t node_count);

/* Behind the exclusive gate, and takes ownership. Clients that wait for keys which are no longer
 * served are redirected, and the shard channels of slots that have left the shard are unsubscribed.
 * No key is dropped; see dispatch/slot_keys.h. Until the first, no slot is served. */
void routes_install(Routes *routes);

/* What the table comes to for each slot, in the one byte that a streak tests. */
typedef enum SlotState {
    SLOT_JUDGED, /* routes_judge() must be asked */
    SLOT_SERVED,
    SLOT_FOLLOWED, /* by this replica, which serves reads to a client that has said READONLY */
} SlotState;

extern uint8_t slot_states[SLOT_COUNT];

/* Is it this node's, or its primary's? */
bool routes_has_in_shard(unsigned slot);

/* Is it migrating or importing, so that it matters which of its keys are here? */
bool routes_is_open(unsigned slot);

/* What a command or a transaction asks of its slot. */
typedef struct Demand {
    int slot; /* or NO_SLOT, or MANY_SLOTS */
    bool writes, asking;
    bool has_keys; /* and not just shard channels */

    /* These count only if the slot is open. */
    bool is_migrate, spans_databases;
    bool has_present, has_absent, has_different; /* of its keys */
} Demand;

typedef enum Redirect {
    REDIRECT_NONE,
    REDIRECT_CROSS_SLOT,
    REDIRECT_UNSERVED,
    REDIRECT_DOWN,
    REDIRECT_DOWN_FOR_WRITES,
    REDIRECT_TRY_AGAIN,
    REDIRECT_ASK,
    REDIRECT_MOVED,
} Redirect;

Redirect routes_judge(const Client *client, const Demand *demand);

/* Appends the text of the error. */
void redirect_describe(Redirect redirect, const Client *client, int slot, Buffer *out);
