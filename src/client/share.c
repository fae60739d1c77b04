#include "client/share.h"

enum { LEAST_FOR_PRIMARY_NS = 3 * SHARE_NS, MOST_FOR_PRIMARY_NS = 100 * SHARE_NS };

static _Thread_local int64_t used_by_others_ns; /* since the primary's last share */

/* It carries the writes of all the primary's clients, so it gets as much as all the others had. */
void share_renew_for_primary(Client *client) {
    client->share_ns = MIN(MAX(used_by_others_ns, LEAST_FOR_PRIMARY_NS), MOST_FOR_PRIMARY_NS);
    used_by_others_ns = 0;
}

void share_charge(Client *client, int64_t duration_ns) {
    client->spent_ns += duration_ns;
    if (!client_is(client, CLIENT_PRIMARY)) used_by_others_ns += duration_ns;
    if (client->share_ns <= 0) return; /* a file's replay has no share */
    client->share_ns -= duration_ns;
    if (client->share_ns > 0) return;
    client_set(client, CLIENT_YIELDING);
    client_schedule(client);
}
