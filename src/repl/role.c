#include "repl/role.h"

#include "base/log.h"
#include "client/parking.h"
#include "dispatch/admission.h"
#include "persist/aof.h"
#include "repl/history.h"
#include "repl/replicas.h"
#include "repl/upstream.h"

static bool lacks_replicas(void) {
    return replication_settings.fewest_replicas && replication_settings.most_lag &&
           replicas_keeping_up() < replication_settings.fewest_replicas;
}

static unsigned concerns_of_primary(void) {
    return CMD_WRITE;
}

static bool admit_on_primary(Call *call, unsigned flags) {
    return !(flags & CMD_WRITE) || !lacks_replicas() ||
           call_reject(call, "NOREPLICAS Not enough good replicas to write.");
}

static bool is_too_stale(void) {
    return !replication_settings.serve_stale_data && !upstream_is_up();
}

static unsigned concerns_of_replica(void) {
    return is_too_stale() ? CMD_EVERY : replication_settings.read_only ? CMD_WRITE : 0;
}

static bool admit_on_replica(Call *call, unsigned flags) {
    if ((flags & CMD_WRITE) && replication_settings.read_only) {
        return call_reject(call, "READONLY You can't write against a read only replica.");
    }
    return (flags & CMD_STALE) || !is_too_stale() ||
           call_reject(call, "MASTERDOWN Link with MASTER is down and replica-serve-stale-data is "
                             "set to 'no'.");
}

static unsigned concerns_of_redirect(void) {
    return CMD_WRITE | CMD_READONLY;
}

static bool admit_or_redirect(Call *call, unsigned flags) {
    unsigned redirected =
        call->client->traits & CLIENT_READS_REPLICA ? CMD_WRITE : concerns_of_redirect();
    return !(flags & redirected) ||
           call_reject(call, "REDIRECT %s:%d", replication_settings.primary_host,
                       replication_settings.primary_port);
}

const char *role_review_guard(void) {
    static const Guard primary = {concerns_of_primary, admit_on_primary};
    static const Guard replica = {concerns_of_replica, admit_on_replica};
    static const Guard redirect = {concerns_of_redirect, admit_or_redirect};
    const Guard *as_primary = lacks_replicas() ? &primary : NULL;
    admission_set_guard(GUARD_REPLICATION, role_is_replica() ? &replica : as_primary);
    admission_set_guard(GUARD_REDIRECT, role_is_replica() ? &redirect : NULL);
    return NULL;
}

static void assume_role(bool take_over) {
    bool replica = role_is_replica();
    expiry_holds = replica ? expiry_holds | HOLD_REPLICA : expiry_holds & ~(unsigned)HOLD_REPLICA;
    log_set_role(replica ? 'S' : 'M');
    journal_set_relaying(replica);
    role_review_guard();
    upstream_restart(take_over);
}

void role_start(void) {
    const ReplicationPoint *point = &snapshot_last_load()->labels.replication;
    /* An append-only file goes on beyond the point of its base. */
    if (point->id[0] && !aof_is_on() && point->db >= 0 && point->db < database_count()) {
        history_adopt(point);
        upstream.db = point->db;
        /* The old history may have gone on beyond the dump, so a primary must not add to it. */
        if (!role_is_replica()) history_branch(NULL);
    } else {
        history_abandon();
    }
    assume_role(false);
}

static void unblock(Client *client, void *unused) {
    if (!client->parking || !(client->last_command->flags & CMD_BLOCKING)) return;
    parking_interrupt(client, "UNBLOCKED force unblock from blocking operation, instance state "
                              "changed (master -> replica?)");
}

void role_become_replica(Slice host, int port, bool take_over) {
    if (!role_is_replica()) clients_visit(unblock, NULL);
    replication_settings_name_primary(host, port);
    log_notice("Now a replica of %s:%d", replication_settings.primary_host, port);
    assume_role(take_over);
}

void role_become_primary(void) {
    if (!role_is_replica()) return;
    replication_settings_name_primary((Slice){0}, 0);
    log_notice("Now a primary");
    if (history_is_kept()) history_branch(NULL);
    replicas_dismiss_all("the history has a new id");
    assume_role(false);
}
