/* The service that wires replication in, and tends it. */
#include "config/replication.h"

#include "acl/access.h"
#include "cluster/imports.h"
#include "config/setting.h"
#include "persist/hooks.h"
#include "repl/full_sync.h"
#include "repl/history.h"
#include "repl/role.h"
#include "repl/upstream.h"
#include "repl/waiting.h"
#include "server/connection.h"
#include "server/service.h"

static Client *adopt(const Stream *stream) {
    connections_expect(this_executor);
    Connection *connection = connection_open(stream->fd, client_next_id(), stream->tls);
    if (!connection) return NULL;
    Client *client = &connection->client;
    connection->link.greedy = true;
    client_set(client, CLIENT_PRIMARY);
    access_trust(client);
    return client;
}

static void forget_client(Client *client) {
    if (client->replica) replica_forget(client->replica);
    if (client_is_obeyed(client)) upstream_forget(client);
    if (client->traits & CLIENT_BRINGS_SLOTS) imports_forget_client(client);
    if (client_is(client, CLIENT_REPLICA)) role_review_guard();
}

static void note_error(const Call *call, Slice message) {
    (client_is_obeyed(call->client) ? upstream_note_error : imports_note_error)(call, message);
}

static void hear_of_sync(uint64_t unused, Slice content) {
    executor_enter();
    waiting_review();
    upstream_report_sync();
    executor_leave();
}

static void file_was_synced(void) {
    if (waiting_has_clients() || journal_is_relaying()) {
        executor_post_chore(executor_at(0), hear_of_sync, 0, S(""));
    }
}

static bool start(void) {
    replication_hooks = (ReplicationHooks){forget_client, note_error, upstream_pass_on};
    upstream_hooks = (UpstreamHooks){adopt};
    persistence_hooks = (PersistenceHooks){upstream_locate, file_was_synced};
    setting_on_change(&replication_settings.backlog_size, history_resize);
    setting_on_change(&replication_settings.fewest_replicas, role_review_guard);
    setting_on_change(&replication_settings.most_lag, role_review_guard);
    role_start();
    return true;
}

static int64_t next_second, seconds_alone;

static bool backlog_is_outlived(void) {
    return replication_settings.backlog_ttl && seconds_alone > replication_settings.backlog_ttl &&
           !replica_count() && !role_is_replica();
}

/* Whatever changes the state of replication. */
static void review_exclusively(int64_t now_ms) {
    executor_enter_exclusive();
    if (backlog_is_outlived()) {
        history_abandon();
        seconds_alone = 0;
    }
    if (role_is_replica()) upstream_review(now_ms);
    if (upstream.client) connection_hold_back(upstream.client, upstream.paused);
    full_sync_review();
    role_review_guard();
}

static void review(int64_t now_ms) {
    bool link_is_steady = !role_is_replica() || upstream_keep_alive(now_ms);
    if (!link_is_steady || !replicas_are_steady(now_ms) || full_sync_is_running() ||
        role_guard_is_stale() || backlog_is_outlived()) {
        review_exclusively(now_ms);
    }
    if (now_ms >= next_second) {
        next_second = now_ms + MS_PER_SECOND;
        seconds_alone = replica_count() || role_is_replica() ? 0 : seconds_alone + 1;
        replicas_review(now_ms);
    }
    waiting_review();
}

static void tick(void) {
    executor_enter();
    if (history_is_kept() || role_is_replica() || replica_count()) review(clock_monotonic_ms());
    executor_leave();
}

static void before_send(void) {
    replicas_feed();
}

static bool stop(unsigned options) {
    if (upstream.handshake) handshake_remove_files(upstream.handshake);
    return true;
}

const Service replication_service = {
    .name = "replication",
    .start = start,
    .tick = tick,
    .before_send = before_send,
    .stop = stop,
};
