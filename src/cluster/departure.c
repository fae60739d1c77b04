#include "cluster/departure.h"

#include "cluster/bus.h"
#include "config/cluster.h"
#include "repl/history.h"
#include "repl/replicas.h"

bool departure_is_unsafe(void) {
    if (!cluster_settings.enabled) return false;
    bool votes = node_is_voter(bus_lock()->view.myself);
    bus_unlock();
    return votes;
}

bool departure_name_successor(void) {
    if (!departure_is_unsafe()) return false;
    FOR_EACH_REPLICA (replica) {
        if (!*replica->node_id || !replica_is_online(replica) ||
            replica->applied != history_offset())
            continue;
        log_notice("Asking replica %s to take over", replica->node_id);
        const Slice order[] = {S("CLUSTER"), S("FAILOVER"), S("FORCE"), S("REPLICAID"),
                               slice_of(replica->node_id)};
        JournalBatch *batch = &this_executor->scope->batch;
        batch_add_command(batch, ANY_DB, FOR_REPLICAS, order, COUNT_OF(order));
        batch_commit(batch, FOR_ALL);
        replicas_ask_for_offsets();
        return true;
    }
    log_warning("No replica is ready to take over");
    return false;
}
