#include "repl/role.h"

#include "base/log.h"
#include "dispatch/admission.h"
#include "persist/aof.h"
#include "repl/failover.h"
#include "repl/history.h"
#include "repl/upstream.h"
#include "repl/waiting.h"

enum { FAILOVER_REVIEW_MS = 5 };

static bool guards_against_lack;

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
    return !replication_settings.serve_stale_data && (!upstream_is_up() || upstream.paused);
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

static bool belongs_on_primary(const Call *call, unsigned flags) {
    return flags &
           (call->client->traits & CLIENT_READS_REPLICA ? CMD_WRITE : concerns_of_redirect());
}

/* Until the successor has been promoted, it would only send the client back. */
static bool defers_redirect(const Call *call, unsigned flags) {
    return failover_state() == FAILOVER_HANDING_OVER && belongs_on_primary(call, flags);
}

static bool admit_or_redirect(Call *call, unsigned flags) {
    if (!belongs_on_primary(call, flags)) return true;
    Buffer message = {0};
    buffer_printf(&message, "REDIRECT %s:%d", replication_settings.primary_host,
                  replication_settings.primary_port);
    call_turn_away(call, buffer_text(&message));
    buffer_free(&message);
    return false;
}

bool role_guard_is_stale(void) {
    return guards_against_lack != lacks_replicas();
}

const char *role_review_guard(void) {
    static const Guard primary = {concerns_of_primary, admit_on_primary};
    static const Guard replica = {concerns_of_replica, admit_on_replica};
    static const Guard redirect = {concerns_of_redirect, admit_or_redirect, defers_redirect};
    guards_against_lack = lacks_replicas();
    const Guard *as_primary = guards_against_lack ? &primary : NULL;
    admission_set_guard(GUARD_REPLICATION, role_is_replica() ? &replica : as_primary);
    bool redirects = role_is_replica() && placement != PLACED_BY_SLOT;
    admission_set_guard(GUARD_REDIRECT, redirects ? &redirect : NULL);
    return NULL;
}

static void assume_role(void) {
    bool replica = role_is_replica();
    expiry_holds = replica ? expiry_holds | HOLD_REPLICA : expiry_holds & ~(unsigned)HOLD_REPLICA;
    log_set_role(replica ? 'S' : 'M');
    journal_set_relaying(replica);
    role_review_guard();
    upstream_restart();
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
    assume_role();
}

static void follow(Slice host, int port) {
    replication_settings_name_primary(host, port);
    log_notice("Now a replica of %s:%d", replication_settings.primary_host, port);
    assume_role();
}

void role_become_replica(Slice host, int port) {
    follow(host, port);
    waiting_turn_all_away();
}

void role_become_primary(void) {
    if (!role_is_replica()) return;
    replication_settings_name_primary((Slice){0}, 0);
    log_notice("Now a primary");
    if (history_is_kept()) history_branch(NULL);
    replicas_dismiss_all("the history has a new id");
    assume_role();
}

/* Failing over. */

void role_abort_failover(const char *reason) {
    log_notice("Failover aborted: %s", reason);
    role_become_primary();
    failover_end();
}

static void review_failover(Timer *timer) {
    FailoverStep step = failover_next_step();
    if (step.successor || step.failure) {
        executor_enter_exclusive();
        step = failover_next_step();
    }
    if (step.failure) {
        role_abort_failover(step.failure);
    } else if (step.successor) {
        failover_hand_over();
        follow(slice_of(step.successor), step.port);
    }
    if (failover_state() != FAILOVER_NONE) timer_start(timer, FAILOVER_REVIEW_MS, review_failover);
}

void role_start_failover(const Replica *target, int64_t timeout_ms, bool forced) {
    static _Thread_local Timer timer;
    failover_begin(target, timeout_ms, forced);
    timer_start(&timer, 0, review_failover);
}
