/* A connection's share of its worker's turn, in time. One that uses it up yields: its remaining
 * commands wait until the others' replies have left. The time is that of the command statistics,
 * where a sample stands for the calls before it, so keeping count reads no further clock. */
#pragma once

#include "client/client.h"

enum { SHARE_NS = NS_PER_MS };

void share_renew_for_primary(Client *client);

/* Before its commands of a turn. */
static inline void share_renew(Client *client) {
    client->share_ns = SHARE_NS;
    if (UNLIKELY(client_is(client, CLIENT_PRIMARY))) share_renew_for_primary(client);
}

/* For the owner, after a command that is inside no other. */
void share_charge(Client *client, int64_t duration_ns);

/* For work that is done ahead of its commands. They still run: it yields after the next that is
 * timed. */
static inline void share_charge_ahead(Client *client, int64_t duration_ns) {
    if (client->share_ns > 0) client->share_ns = MAX(client->share_ns - duration_ns, 1);
}
