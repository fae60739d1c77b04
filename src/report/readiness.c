#include "report/readiness.h"

#include "client/pause.h"
#include "cluster/effects.h"
#include "config/cluster.h"
#include "persist/loading.h"
#include "repl/role.h"
#include "repl/upstream.h"

const char *readiness_obstacle(void) {
    if (pause_reach(PAUSE_SHUTDOWN)) return "stopping: waiting for replicas to catch up";
    if (loading_is_active()) return "loading: the data is not all in memory yet";
    if (server_is_busy()) return "busy: a script has run past busy-reply-threshold";
    if (role_is_replica() && !replication_settings.serve_stale_data && !upstream_is_up()) {
        return "stale: the link to the primary is down, and replica-serve-stale-data is no";
    }
    if (cluster_settings.enabled && !effects_cluster_is_up())
        return "clusterdown: a slot is not served, or most primaries can't be reached";
    if (pause_current().reach == PAUSE_ALL) return "paused: CLIENT PAUSE holds every command";
    return NULL;
}
