#include "session/session.h"

#include "acl/access.h"
#include "base/clock.h"
#include "client/parking.h"
#include "notify/monitor.h"
#include "notify/pubsub.h"
#include "notify/tracking.h"
#include "session/transaction.h"

void session_open(Client *client, uint64_t id) {
    client_register(client, id);
    client->reply.protocol = 2;
    client->created_at = client->active_at = clock_monotonic_ms();
    access_reset(client);
}

static void leave_shared_state(Client *client) {
    transaction_discard(client);
    pubsub_forget(client);
    tracking_stop(client);
    monitor_stop(client);
}

void session_close(Client *client) {
    enum { KNOWN_TO_OTHERS = CLIENT_TRACKING | CLIENT_MONITOR | CLIENT_REPLICA | CLIENT_PRIMARY };
    if (client_is(client, KNOWN_TO_OTHERS) || (client->traits & CLIENT_REDIRECT_TARGET)) {
        this_executor->errand = "disconnect";
        executor_stop_others();
        this_executor->errand = NULL;
    }
    if (replication_hooks.closing && (client->replica || client_is(client, CLIENT_PRIMARY))) {
        replication_hooks.closing(client);
    }
    parking_abandon(client);
    leave_shared_state(client);
    if (client->traits & CLIENT_REDIRECT_TARGET) tracking_lose_target(client->address.id);
    client_unregister(client);
    input_free(&client->input);
    mem_free(client->name);
    mem_free(client->library_name);
    mem_free(client->library_version);
    mem_free(client->peer_name);
    mem_free(client->local_name);
}

void session_reset(Client *client) {
    leave_shared_state(client);
    client_clear(client, CLIENT_REPLY_OFF | CLIENT_REPLY_SKIP | CLIENT_NO_TOUCH |
                             CLIENT_IMPORT_SOURCE | CLIENT_ASKING);
    client->traits &= ~(unsigned)(CLIENT_NO_EVICT | CLIENT_READS_REPLICA);
    client->db = 0;
    client->reply.protocol = 2;
    client_set_label(&client->name, S(""));
    access_reset(client);
}
