#include "dispatch/dispatch.h"

#include "client/pause.h"
#include "client/push.h"
#include "dispatch/admission.h"
#include "dispatch/deferral.h"
#include "dispatch/invoke.h"
#include "dispatch/locking.h"
#include "dispatch/routing.h"
#include "notify/monitor.h"
#include "notify/tracking.h"
#include "notify/waiters.h"
#include "session/transaction.h"
#include "stats/slots.h"

/* The parameters of the sequence. Each caller's are constant, so it pays only for its own. */
enum Steps {
    JUDGES = 1 << 0,        /* whether it may run, in full */
    CHECKS_RIGHTS = 1 << 1, /* and nothing else */
    LOCKS = 1 << 2,
    OWNS_SCOPE = 1 << 3, /* it is a request of its client's, and inside no other command */
    COUNTS = 1 << 4,     /* and shows it to monitors: this is its first run */
    OBSERVED = 1 << 5,   /* its client may be in any state, and the server monitored */
    ROUTED = 1 << 6,     /* it is a request in cluster mode, and its client's `slot` is set */
    UNRECORDED = 1 << 7, /* another enters it in the journal */

    IN_STREAK = OWNS_SCOPE | COUNTS,
    CLEARED = IN_STREAK | LOCKS,
    JUDGED = CLEARED | JUDGES | OBSERVED,
    NESTED = COUNTS | OBSERVED,
    QUEUED = NESTED | CHECKS_RIGHTS,
    WOKEN = CHECKS_RIGHTS | OBSERVED,
};

/* Admitting. */

static ALWAYS_INLINE void consume(const Call *call) {
    Client *client = call->client;
    client->input.cursor = call->raw.data + call->raw.length;
    client->last_command = call->command;
}

/* Returns whether it is to run now. Otherwise it has been put off, refused or queued. */
static bool judge(Call *call, bool routed) {
    Client *client = call->client;
    Verdict verdict = admission_judge(call);
    if (verdict == VERDICT_POSTPONE) {
        pause_postpone(client);
        return false;
    }
    bool queues = client->transaction && !(call->command->flags & CMD_UNQUEUED);
    if (verdict == VERDICT_RUN && !queues) return true;
    consume(call);
    if (verdict == VERDICT_RUN) {
        if (routed) routing_queue(call);
        transaction_queue(call);
        reply_raw(call->reply, S("+QUEUED\r\n"));
    }
    return false;
}

/* These three need the locks. */

/* Keys may have left or entered an open slot since the call was admitted. */
static bool is_turned_away(Call *call, bool holds_locks) {
    Redirect redirect = routing_review(call);
    if (!redirect) return false;
    if (holds_locks) scope_unlock_keys(call->scope);
    consume(call);
    routing_refuse(call, redirect);
    return true;
}

/* A script that takes its own locks asks once it has them. */
static ALWAYS_INLINE bool is_deferred(const Call *call) {
    return deferral_is_possible() &&
           (call->command->lock_mode != LOCK_SCRIPT || call->scope->exclusive) &&
           deferral_applies(call);
}

static void observe_client(const Client *client, Scope *scope) {
    push_catch_up(client);
    bool imports = client_is(client, CLIENT_IMPORT_SOURCE) && data_settings.import_mode;
    scope->traits =
        (client_is(client, CLIENT_NO_TOUCH) ? SCOPE_NO_TOUCH : 0) |
        (imports || client_is(client, CLIENT_PRIMARY) ? SCOPE_REPLAY | SCOPE_NO_EXPIRY : 0);
}

/* Leaves it unread again, and returns as run() does: a deferred call has been dealt with. */
static COLD bool take_back(Call *call) {
    Scope *scope = call->scope;
    call->flags &= ~(unsigned)CALL_ABANDONED;
    call->client->input.cursor = call->raw.data;
    scope->traits = 0;
    scope_unlock_keys(scope);
    return client_is(call->client, CLIENT_POSTPONED);
}

/* Recording. */

/* The usual write goes straight from the read buffer to the journal; any other joins the batch. */
static NOINLINE void record(Call *call, bool owns_scope) {
    Scope *scope = call->scope;
    call->flags |= CALL_JOURNALED;
    if (!(scope->effects & EFFECT_CHANGED)) return;
    scope->effects &= ~(unsigned)EFFECT_CHANGED;
    if (call->flags & CALL_REWRITTEN) return;
    if (owns_scope && !scope->effects && !(call->flags & CALL_INLINE)) {
        journal_append(&(Records){call->raw, scope->db, scope->db, FOR_ALL});
    } else {
        call_record(call, scope->db, FOR_ALL);
    }
}

static void forget_records(Scope *scope) {
    batch_discard(&scope->batch);
    dispatch_finish(scope);
}

/* Each replica is sent a write's records, and they count as its slot's output. */
static NOINLINE void record_for_slot(Call *call) {
    const Scope *scope = call->scope;
    bool has_changed = scope->effects & EFFECT_CHANGED;
    record(call, true);
    size_t size = scope->batch.count ? scope->batch.bytes.length : has_changed * call->raw.length;
    slot_stats_add(call->client->slot, 0, size * slot_stats_replicas, 0);
}

/* A streak's call has no more to it than this; see routing_count(). */
static ALWAYS_INLINE void count_for_slot(const Call *call, const Executor *executor, unsigned slot,
                                         size_t reply_bytes) {
    SlotUsage *usage = &executor->slot_usages[slot];
    BUMP(usage->bytes_in, (int64_t)call->raw.length);
    BUMP(usage->bytes_out, (int64_t)reply_bytes);
}

/* For WAIT and WAITAOF. Other workers' writes may be counted too, which only makes them stricter.
 */
static void note_written(Client *client) {
    client->wrote_to_stream = journal_offset(FOR_REPLICAS);
    client->wrote_to_file = journal_offset(FOR_FILE);
}

/* Notifying. */

static void tell_observers(const Call *call, bool first_run) {
    if (first_run && (server_states & SERVER_MONITORED) &&
        !(call->command->flags & CMD_SKIP_MONITOR)) {
        monitor_show(call);
    }
    if (call->client->tracker) tracking_remember(call);
}

/* The sequence. Returns false, having done nothing, if the call must run exclusively. */
static ALWAYS_INLINE bool run(Call *call, const Executor *executor, Scope *scope, unsigned steps) {
    const Command *command = call->command;
    Client *client = call->client;

    if ((steps & JUDGES) && !judge(call, steps & ROUTED)) return true;
    if ((steps & CHECKS_RIGHTS) && !rights_check(call)) return true;

    bool locks = (steps & LOCKS) && !scope->exclusive && command->lock_mode != LOCK_NOTHING;
    if (locks && !call_lock(call)) return false;
    if ((steps & LOCKS) && is_deferred(call)) {
        pause_defer(client);
        if (locks) scope_unlock_keys(scope);
        return true;
    }
    if ((steps & LOCKS) && !locks) scope_set_time(scope, clock_now());
    if ((steps & JUDGES) && (steps & ROUTED) && is_turned_away(call, locks)) return true;
    if (steps & JUDGES) observe_client(client, scope);
    if (steps & OWNS_SCOPE) {
        consume(call);
        scope->db = client->db;
    }

    bool timed = false;
    size_t reply_bytes = 0;
    audit_begin(scope);
    if (steps & COUNTS) {
        timed = invoke(call, command, executor->stats, &reply_bytes);
    } else {
        command->run(call);
    }
    audit_end(scope);
    if ((steps & LOCKS) && UNLIKELY(call->flags & CALL_ABANDONED)) return take_back(call);
    bool has_roamed = locks && scope->roams && command->lock_mode == LOCK_SCRIPT;

    if ((steps & ROUTED) && cluster_settings.slot_stats) {
        if (UNLIKELY(call->reply != &client->reply)) reply_bytes = 0; /* it is never sent */
        if (steps & LOCKS) routing_count(call, reply_bytes);
        if (!(steps & LOCKS)) count_for_slot(call, executor, (unsigned)client->slot, reply_bytes);
    }

    if ((steps & UNRECORDED) && scope->effects) forget_records(scope);
    bool has_effects = !(steps & UNRECORDED) && UNLIKELY(scope->effects);
    if (has_effects && (steps & ROUTED)) record_for_slot(call);
    if (has_effects && !(steps & ROUTED)) record(call, steps & OWNS_SCOPE);

    if (steps & OBSERVED) tell_observers(call, steps & COUNTS);
    if ((steps & OWNS_SCOPE) && (has_effects || (steps & OBSERVED)) && scope->effects)
        dispatch_finish(scope);
    /* If it was slow, the clock has been advanced. */
    if ((steps & OWNS_SCOPE) && UNLIKELY(timed)) scope_catch_up(scope);
    if ((steps & LOCKS) && has_effects) note_written(client);
    if (steps & JUDGES) scope->traits = 0;
    if (locks) script_streak_is_open = has_roamed;
    if (has_roamed) scope->roams = false;
    if (locks && !has_roamed) scope_unlock_keys(scope);
    return true;
}

/* Commands inside others. */

static ALWAYS_INLINE void run_inside(Call *call, unsigned steps) {
    Call *outer = this_executor->call;
    this_executor->call = call;
    window_forget_findings();
    run(call, this_executor, call->scope, steps);
    this_executor->call = outer;
}

void dispatch_nested(Call *call) {
    run_inside(call, NESTED);
}

void dispatch_uncounted(Call *call) {
    run_inside(call, NESTED & ~COUNTS);
}

void dispatch_queued(Call *call) {
    run_inside(call, QUEUED);
}

/* A waiter has none of its waker's traits, and its records stand apart from the waker's. */
static void run_woken(Call *call) {
    Scope *scope = call->scope;
    unsigned traits = scope->traits;
    scope->traits = 0;
    run_inside(call, WOKEN);
    batch_commit(&scope->batch, FOR_ALL);
    note_written(call->client);
    scope->traits = traits;
}

/* Whoever has messages journals them under the order of pushes, so replicas get the same order. */
void dispatch_finish(Scope *scope) {
    if (UNLIKELY(scope->roams)) {
        push_send_postponed(scope);
        scope->roams = false;
    }
    batch_commit(&scope->batch, FOR_ALL);
    /* Other workers will hear of it before the streak ends. */
    if (scope->effects & (EFFECT_KEYS_READY | EFFECT_PUBLISHING)) journal_stop_gathering();
    if (scope->effects & EFFECT_KEYS_READY) {
        while (waiters_serve(scope, run_woken)) batch_commit(&scope->batch, FOR_ALL);
    }
    push_unlock_order(scope);
    scope->effects = 0;
}

/* A client's commands, one at a time. These return as run() does. */

static NOINLINE bool run_judged_in_cluster(Call *call) {
    Client *client = call->client;
    bool done = run(call, this_executor, call->scope, JUDGED | ROUTED);
    if (done && client_is(client, CLIENT_ASKING) && !client_is(client, CLIENT_POSTPONED)) {
        routing_end_asking(call);
    }
    return done;
}

static bool run_judged(Call *call) {
    Client *client = call->client;
    bool was_caching = client->tracker && client->tracker->caching;
    uint64_t count = client->command_count;
    bool done = placement == PLACED_BY_SLOT ? run_judged_in_cluster(call)
                                            : run(call, this_executor, call->scope, JUDGED);
    /* CLIENT CACHING marks the next command that runs, or the next transaction. */
    if (was_caching && (client->command_count != count || client->parking) && client->tracker &&
        !client->transaction) {
        client->tracker->caching = false;
    }
    return done;
}

static bool run_unheard(Call *call) {
    Client *client = call->client;
    /* Cleared first, so that one CLIENT REPLY SKIP can follow another. */
    unsigned skipping = client->states & CLIENT_REPLY_SKIP;
    client_clear(client, skipping);
    Reply unheard = {.protocol = client->reply.protocol};
    call->reply = &unheard;
    bool done = run_judged(call);
    call->reply = &client->reply;
    reply_clear(&unheard);
    if (!done || client_is(client, CLIENT_POSTPONED)) {
        client_set(client, skipping);
    } else if (call_is_replicated(call)) {
        replication_hooks.consumed(client, call->raw);
    }
    return done;
}

/* `mode` is ROUTED or zero, here and below, so that other servers pay nothing for cluster mode. */
static ALWAYS_INLINE bool run_single_in(unsigned mode, Call *call, Clearance *clearance) {
    enum { SILENT = CLIENT_REPLY_OFF | CLIENT_REPLY_SKIP | CLIENT_PRIMARY | CLIENT_REPLICA };
    this_executor->call = call;
    window_forget_findings();
    bool done, covered = clearance_covers(clearance, call) && (!mode || routing_clears(call));
    if (!covered) script_streak_end(call->scope);
    if (covered) {
        done = run(call, this_executor, call->scope, CLEARED | mode);
    } else if (client_is(call->client, CLIENT_STALLED)) {
        return true;
    } else {
        done = client_is(call->client, SILENT) ? run_unheard(call) : run_judged(call);
    }
    if (!covered || (call->command->flags & (CMD_EXCLUSIVE | CMD_RUNS_SCRIPT)) ||
        UNLIKELY(this_executor->made_way)) {
        this_executor->made_way = false;
        *clearance = clearance_for_clients();
    }
    return done;
}

static NOINLINE bool run_single(Call *call, Clearance *clearance) {
    return run_single_in(0, call, clearance);
}

static NOINLINE bool run_single_in_cluster(Call *call, Clearance *clearance) {
    return run_single_in(ROUTED, call, clearance);
}

/* Streaks. Each returns how many calls it ran, which may be none. */

/* The first test is clearance_covers()'s own, with what ends a streak folded in. */
static ALWAYS_INLINE bool joins_streak(const Call *call, const Clearance *clearance) {
    const Command *command = call->command;
    return LIKELY(!(call->client->states | (command->flags & clearance->watched) |
                    command->ends_streak)) ||
           (!command->ends_streak && clearance_covers(clearance, call) && !is_deferred(call));
}

static ALWAYS_INLINE bool enters_slot(const Call *call) {
    unsigned slot = (call->probe.ref.hash >> 32) % SLOT_COUNT;
    call->client->slot = (int)slot;
    return routing_clears_slot(call->client, slot, call->command->flags);
}

static ALWAYS_INLINE size_t run_streak_in(unsigned mode, Call *first, const Call *end,
                                          const Clearance *clearance) {
    Executor *executor = this_executor;
    bool journaled = journal_is_read();
    if (journaled) journal_start_gathering();
    Scope *scope = first->scope;
    scope_catch_up(scope);
    Call *call = first;
    for (; call < end && joins_streak(call, clearance) && (!mode || enters_slot(call)); call++) {
        executor->call = call;
        run(call, executor, scope, IN_STREAK | mode);
    }
    if (journaled) {
        journal_stop_gathering();
        for (const Call *each = first; each < call; each++) {
            if (each->flags & CALL_JOURNALED) note_written(each->client);
        }
    }
    return (size_t)(call - first);
}

static NOINLINE size_t run_streak(Call *first, const Call *end, const Clearance *clearance) {
    return run_streak_in(0, first, end, clearance);
}

static NOINLINE size_t run_streak_in_cluster(Call *first, const Call *end,
                                             const Clearance *clearance) {
    return run_streak_in(ROUTED, first, end, clearance);
}

static ALWAYS_INLINE size_t lock_and_run_streak(unsigned mode, Call *first, const Call *end,
                                                const Clearance *clearance) {
    size_t (*run_held)(Call *, const Call *, const Clearance *) =
        mode ? run_streak_in_cluster : run_streak;
    if (first->scope->exclusive) return run_held(first, end, clearance);
    if (mode && !enters_slot(first)) return 0;
    if (!clearance_covers(clearance, first)) return 0;
    if (UNLIKELY(token_time < clock_now())) return 0; /* see dispatch/frozen.h */
    end = streak_lock(first, end);
    if (end - first > 1) window_fetch(first, end);
    size_t ran = run_held(first, end, clearance);
    scope_unlock_keys(first->scope);
    return ran;
}

/* The primary's commands are answered to nobody, and passed on together. */
static NOINLINE size_t run_replicated_streak(unsigned mode, Call *first, const Call *end) {
    Client *primary = first->client;
    Reply unheard = {.protocol = primary->reply.protocol};
    Call *own_end = first;
    for (; own_end < end && own_end->client == primary && !own_end->command->ends_streak;
         own_end++) {
        own_end->reply = &unheard;
    }
    Clearance clearance = clearance_for_primary(primary);
    first->scope->traits = SCOPE_REPLAY | SCOPE_NO_EXPIRY;
    size_t ran = lock_and_run_streak(mode, first, own_end, &clearance);
    first->scope->traits = 0;
    for (Call *call = first + ran; call < own_end; call++) call->reply = &primary->reply;
    reply_clear(&unheard);
    if (ran) {
        Slice requests = {first->raw.data, (size_t)(primary->input.cursor - first->raw.data)};
        replication_hooks.consumed(primary, requests);
    }
    return ran;
}

/* Runs some calls from the start, or none if the first must run exclusively. */
static ALWAYS_INLINE size_t run_some(unsigned mode, Call *first, const Call *end,
                                     Clearance *clearance) {
    unsigned states = first->client->states;
    size_t ran = 0;
    if (first->command->lock_mode != LOCK_SCRIPT) script_streak_end(first->scope);
    if (!first->command->ends_streak && !(states & ~(unsigned)STREAKING_STATES)) {
        if (states & CLIENT_PRIMARY) {
            ran = run_replicated_streak(mode, first, end);
            *clearance = clearance_for_clients();
        } else {
            ran = lock_and_run_streak(mode, first, end, clearance);
        }
    }
    return ran ? ran : (mode ? run_single_in_cluster : run_single)(first, clearance);
}

/* A command that needs the gate closed starts again behind it. The gate then stays closed for the
 * rest of the window. */
static ALWAYS_INLINE void run_window(unsigned mode, Window *window) {
    Executor *executor = this_executor;
    executor_enter_to_serve();
    mailbox_read(&executor->letters);
    if (memory_settings.limit) room_prepare(window->calls, window->calls + window->count);
    window_prefetch(window);
    Clearance clearance = clearance_for_clients();
    /* The count is read anew each time: a long command may give up the rest of its window. */
    for (size_t done = 0, ran; done < window->count; done += ran) {
        ran = run_some(mode, window->calls + done, window->calls + window->count, &clearance);
        if (UNLIKELY(!ran)) {
            executor_stop_others();
            mailbox_read(&executor->letters);
            clearance = clearance_for_clients();
        }
    }
    script_streak_end(executor->scope);
    executor->call = NULL;
    executor_leave();
    window->count = window->arguments_used = 0;
}

static NOINLINE void run_window_in_cluster(Window *window) {
    run_window(ROUTED, window);
}

void dispatch_window(Window *window) {
    if (!window->count) return;
    if (UNLIKELY(placement == PLACED_BY_SLOT)) {
        run_window_in_cluster(window);
    } else {
        run_window(0, window);
    }
}

void dispatch_lane(Window *window) {
    Executor *executor = this_executor;
    Scope *scope = executor->scope;
    unsigned mode = placement == PLACED_BY_SLOT ? ROUTED : 0;
    window_prefetch_held(window);
    scope_catch_up(scope);
    scope->traits = SCOPE_REPLAY | SCOPE_NO_EXPIRY;
    for (Call *call = window->calls; call < window->calls + window->count; call++) {
        executor->call = call;
        if (mode) call->client->slot = (int)partition_of(call->probe.ref.hash);
        run(call, executor, scope, IN_STREAK | UNRECORDED | mode);
    }
    scope->traits = 0;
    executor->call = NULL;
    window->count = window->arguments_used = 0;
}
