/* Being a primary or a replica, and what each refuses. The `replicaof` setting says which it is. */
#pragma once

#include "config/replication.h"
#include "repl/replicas.h"

/* Inside the gate. */
static inline bool role_is_replica(void) {
    return replication_settings.primary_host != NULL;
}

/* Inside the gate: would role_review_guard() change anything? */
bool role_guard_is_stale(void);

/* The rest need the exclusive gate. */

/* At the start, once the data is loaded: carries on from where the dump stood, if it says. */
void role_start(void);

void role_become_replica(Slice host, int port);
void role_become_primary(void);

/* Changes places with a replica; see failover_begin(). */
void role_start_failover(const Replica *target, int64_t timeout_ms, bool forced);
void role_abort_failover(const char *reason);

/* Arms the guard only while it may refuse something, so that no window asks it in vain.
 * For after a change of the settings or of the replicas, and now and then. Returns NULL. */
const char *role_review_guard(void);
