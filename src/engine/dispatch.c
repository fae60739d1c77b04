#include "engine/dispatch.h"

#include "engine/blocking.h"
#include "engine/commandlog.h"
#include "engine/monitor.h"
#include "engine/pause.h"
#include "engine/pubsub.h"
#include "engine/push.h"
#include "engine/stats.h"
#include "engine/tracking.h"
#include "engine/transaction.h"
#include "engine/watch.h"

static void key_was_changed(const Key *key) {
    watch_key_changed(key);
    tracking_key_changed(key);
    blocking_key_changed(key);
}

static void database_is_replaced(Scope *scope, int db, int source) {
    watch_database_replaced(db, source);
    blocking_database_replaced(scope, db);
}

static bool is_replicated(const Call *call) {
    return client_is(call->client, CLIENT_PRIMARY) && replication_hooks.consumed;
}

static void error_was_given(Reply *reply, Slice message) {
    const Call *call = this_executor->call;
    stats_count_error(reply, message);
    if (call && call->reply == reply && is_replicated(call) && !(call->flags & CALL_IN_SCRIPT)) {
        replication_hooks.failed(call, message);
    }
}

void dispatch_init(void) {
    keyspace_hooks.changed = key_was_changed;
    keyspace_hooks.announce = pubsub_announce;
    keyspace_hooks.replacing = database_is_replaced;
    keyspace_hooks.finish = dispatch_finish;
    reply_error_hook = error_was_given;
    commandlog_init();
    pubsub_init();
}

/* The handler, counted and perhaps timed. */

static NOINLINE void invoke_timed(Call *call, size_t reply_start) {
    int64_t started = clock_monotonic_ns();
    call->command->run(call);
    int64_t duration = clock_monotonic_ns() - started;
    stats_add_timed(call->command, duration);
    commandlog_consider(call, duration, reply_position(call->reply) - reply_start);
    if (UNLIKELY(duration >= NS_PER_MS / 4)) clock_advance();
}

/* An untimed command wrote a lot. The reply writer knows since when, if that took any copying. */
static NOINLINE void consider_heavy_reply(const Call *call, size_t reply_start) {
    const Reply *reply = call->reply;
    bool copied = reply->large_for == reply_start && reply->large_since_ns;
    commandlog_consider(call, copied ? clock_monotonic_ns() - reply->large_since_ns : 0,
                        reply_position(reply) - reply_start);
}

/* Returns whether it was timed. */
static ALWAYS_INLINE bool invoke(Call *call, const Command *command) {
    CommandStats *stats = stats_of(command);
    Reply *reply = call->reply;
    size_t reply_start = reply->command_start = reply_position(reply);
    if (UNLIKELY(stats->calls >= stats->next_timed || call->raw.length >= heavy_sizes.request)) {
        invoke_timed(call, reply_start);
        return true;
    }
    command->run(call);
    BUMP(stats->calls, 1);
    if (UNLIKELY(reply_position(reply) - reply_start >= heavy_sizes.reply)) {
        consider_heavy_reply(call, reply_start);
    }
    return false;
}

/* What follows a write. */

static void record_if_changed(Call *call) {
    Scope *scope = call->scope;
    if (!(scope->effects & EFFECT_CHANGED)) return;
    scope->effects &= ~(unsigned)EFFECT_CHANGED;
    if (!(call->flags & CALL_REWRITTEN)) call_record(call, scope->db, FOR_ALL);
}

void dispatch_finish(Scope *scope) {
    batch_commit(&scope->batch, FOR_ALL);
    /* Other workers will hear of it before the streak ends. */
    if (scope->effects & (EFFECT_KEYS_READY | EFFECT_PUBLISHING)) journal_stop_gathering();
    if (scope->effects & EFFECT_KEYS_READY) {
        while (blocking_serve(scope)) batch_commit(&scope->batch, FOR_ALL);
    }
    push_end_turn(scope);
    scope->effects = 0;
}

/* For WAIT and WAITAOF. Other workers' writes may be counted too, which only makes them stricter.
 */
static void note_written(Client *client) {
    client->wrote_to_stream = journal_offset(FOR_REPLICAS);
    client->wrote_to_file = journal_offset(FOR_FILE);
}

static NOINLINE void finish_command(Call *call) {
    Scope *scope = call->scope;
    /* The usual write goes straight from the read buffer to the journal. */
    if (scope->effects == EFFECT_CHANGED && !(call->flags & (CALL_REWRITTEN | CALL_INLINE))) {
        journal_append(&(Records){call->raw, scope->db, scope->db, FOR_ALL});
        scope->effects = 0;
    } else {
        record_if_changed(call);
        dispatch_finish(scope);
    }
    call->flags |= CALL_JOURNALED;
}

static void tell_observers(const Call *call) {
    if ((server_detours & DETOUR_MONITORS) && !(call->command->flags & CMD_SKIP_MONITOR)) {
        monitor_show(call);
    }
    if (call->client->tracker) tracking_remember(call);
}

void dispatch_nested(Call *call) {
    Call *outer = this_executor->call;
    this_executor->call = call;
    window_forget_findings();
    invoke(call, call->command);
    record_if_changed(call);
    tell_observers(call);
    call->client->command_count++;
    this_executor->call = outer;
}

void dispatch_retry(Call *call) {
    Call *outer = this_executor->call;
    unsigned traits = call->scope->traits;
    this_executor->call = call;
    call->scope->traits = 0;
    call->command->run(call);
    record_if_changed(call);
    batch_commit(&call->scope->batch, FOR_ALL);
    note_written(call->client);
    if (call->client->tracker) tracking_remember(call);
    call->scope->traits = traits;
    this_executor->call = outer;
}

/* A client's command, with its locks held. */

static ALWAYS_INLINE void consume(const Call *call) {
    Client *client = call->client;
    client->input.cursor = call->raw.data + call->raw.length;
    client->last_command = call->command;
}

static ALWAYS_INLINE void execute_plain(Call *call, Scope *scope) {
    const Command *command = call->command;
    Client *client = call->client;
    consume(call);
    scope->db = client->db;
    bool timed = invoke(call, command);
    client->command_count++;
    if (UNLIKELY(scope->effects)) finish_command(call);
    /* If it was slow, the clock has been advanced. */
    if (UNLIKELY(timed)) scope_set_time(scope, clock_now());
}

static void execute_alone(Call *call) {
    scope_set_time(call->scope, clock_now());
    execute_plain(call, call->scope);
    if (call->flags & CALL_JOURNALED) note_written(call->client);
}

static unsigned scope_traits_of(const Client *client) {
    return (client_is(client, CLIENT_NO_TOUCH) ? SCOPE_NO_TOUCH : 0) |
           (client_is(client, CLIENT_PRIMARY) ? SCOPE_REPLAY : 0) |
           (client_is(client, CLIENT_IMPORT_SOURCE) && data_settings.import_mode ? SCOPE_REPLAY
                                                                                 : 0);
}

static void execute_observed(Call *call) {
    Client *client = call->client;
    /* What was posted under the locks it now holds must reach it before this reply does. */
    if (client_is(client, CLIENT_SUBSCRIBED | CLIENT_TRACKING | CLIENT_MONITOR)) {
        mailbox_read(&this_executor->letters);
    }
    bool was_caching = client->tracker && client->tracker->caching;
    consume(call);
    scope_set_time(call->scope, clock_now());
    call->scope->db = client->db;
    call->scope->traits = scope_traits_of(client);
    invoke(call, call->command);
    client->command_count++;
    tell_observers(call);
    if (call->scope->effects) {
        finish_command(call);
        note_written(client);
    }
    call->scope->traits = 0;
    if (was_caching && client->tracker && !client->transaction) client->tracker->caching = false;
}

/* Locks. */

static bool has_wide_waiters(const PartitionSet *set) {
    for (unsigned word = 0; word < COUNT_OF(set->bits); word++) {
        for (uint64_t bits = set->bits[word]; bits; bits &= bits - 1) {
            if (wide_waiters[word * 64 + (unsigned)__builtin_ctzll(bits)]) return true;
        }
    }
    return false;
}

static bool execute_with_plan(Call *call, void (*execute)(Call *)) {
    const Transaction *transaction = call->client->transaction;
    unsigned flags = call->command->flags;
    LockPlan plan = {0};
    if ((flags & CMD_COMMITS) && transaction) {
        plan = transaction->plan;
        flags = transaction->any_flags;
        watch_add_partitions(call->client, &plan.partitions);
    }
    lockplan_add(&plan, call->command, call->argv, call->argc);
    if (plan.exclusive) return false;
    partition_set_lock(&plan.partitions);
    bool confined = !(flags & CMD_WRITE) || !gauge_value(GAUGE_BLOCKING_KEYS) ||
                    !has_wide_waiters(&plan.partitions);
    if (confined) execute(call);
    partition_set_unlock(&plan.partitions);
    return confined;
}

/* Returns false, having done nothing, if the command must run exclusively. */
static bool execute_locked(Call *call, void (*execute)(Call *)) {
    switch (call->command->lock_mode) {
    case LOCK_ONE_KEY: {
        unsigned partition = partition_of(call->probe.ref.hash);
        lock_acquire(partition_lock(partition));
        bool confined = !(call->command->flags & CMD_WRITE) || !wide_waiters[partition];
        if (LIKELY(confined)) execute(call);
        lock_release(partition_lock(partition));
        return confined;
    }
    case LOCK_NOTHING: execute(call); return true;
    case LOCK_KEYS: return execute_with_plan(call, execute);
    default: return false;
    }
}

/* The observed path. */

static bool admit_and_execute(Call *call) {
    Client *client = call->client;
    const Command *command = call->command;
    Verdict verdict = admission_judge(call);
    if (verdict == VERDICT_POSTPONE) {
        pause_postpone(client);
    } else if (verdict == VERDICT_REJECTED) {
        consume(call);
    } else if (client->transaction && !(command->flags & CMD_UNQUEUED)) {
        consume(call);
        transaction_queue(call);
        reply_raw(call->reply, S("+QUEUED\r\n"));
    } else if (call->scope->exclusive) {
        execute_observed(call);
    } else {
        return execute_locked(call, execute_observed);
    }
    return true;
}

static NOINLINE bool run_observed(Call *call) {
    enum { SILENT = CLIENT_REPLY_OFF | CLIENT_REPLY_SKIP | CLIENT_PRIMARY | CLIENT_REPLICA };
    Client *client = call->client;
    if (client_is(client, CLIENT_STALLED)) return true;
    if (!client_is(client, SILENT)) return admit_and_execute(call);

    /* Cleared first, so that one CLIENT REPLY SKIP can follow another. */
    unsigned skipping = client->states & CLIENT_REPLY_SKIP;
    client_clear(client, skipping);
    Reply unheard = {.protocol = client->reply.protocol};
    call->reply = &unheard;
    bool done = admit_and_execute(call);
    call->reply = &client->reply;
    reply_clear(&unheard);
    if (!done || client_is(client, CLIENT_POSTPONED)) {
        client_set(client, skipping);
    } else if (is_replicated(call)) {
        replication_hooks.consumed(call);
    }
    return done;
}

/* Returns false, having done nothing, if the command must run exclusively. */
static NOINLINE bool run_alone(Call *call) {
    this_executor->call = call;
    window_forget_findings();
    if (call->client->states | server_detours | call->command->detours) return run_observed(call);
    if (!call->scope->exclusive) return execute_locked(call, execute_alone);
    execute_alone(call);
    return true;
}

/* Streaks. Each returns how many calls it ran. */

static NOINLINE size_t run_streak(Call *first, const Call *end) {
    Executor *executor = this_executor;
    bool journaled = journal_is_read();
    if (journaled) journal_start_gathering();
    Scope *scope = first->scope;
    scope_set_time(scope, clock_now());
    Call *call = first;
    do {
        executor->call = call;
        execute_plain(call, scope);
    } while (++call < end && call_may_streak(call));
    if (journaled) {
        journal_stop_gathering();
        for (const Call *each = first; each < call; each++) {
            if (each->flags & CALL_JOURNALED) note_written(each->client);
        }
    }
    return (size_t)(call - first);
}

static bool is_among(const Lock *lock, Lock *const *held, size_t count) {
    while (count && held[count - 1] != lock) count--;
    return count;
}

/* Only the first partition is waited for, so the order can't cause a deadlock: the streak just
 * ends before one that is busy. */
static NOINLINE size_t run_streak_locked(Call *first, const Call *end) {
    Lock *held[WINDOW_CALLS];
    size_t held_count = 0;
    Call *call = first;
    do {
        unsigned partition = partition_of(call->probe.ref.hash);
        Lock *lock = partition_lock(partition);
        if (call == first) lock_acquire(lock);
        if (call == first || LIKELY(lock_try(lock))) {
            held[held_count++] = lock;
        } else if (!is_among(lock, held, held_count)) {
            break;
        }
        if (UNLIKELY(wide_waiters[partition]) && (call->command->flags & CMD_WRITE)) break;
    } while (++call < end && call_may_streak(call));
    if (call - first > 1) window_fetch(first, call);
    size_t ran = call > first ? run_streak(first, call) : 0;
    locks_release(held, held_count);
    return ran;
}

/* A lock is never upgraded: a command that needs the gate closed starts again behind it. The gate
 * then stays closed for the rest of the window. */
void dispatch_window(Window *window) {
    if (!window->count) return;
    Executor *executor = this_executor;
    executor_enter();
    mailbox_read(&executor->letters);
    window_prefetch(window);
    /* The count is read anew each time: a long command may give up the rest of its window. */
    for (size_t done = 0, ran; done < window->count; done += ran) {
        Call *call = window->calls + done, *end = window->calls + window->count;
        if (!call_may_streak(call)) {
            ran = run_alone(call);
        } else {
            ran = call->scope->exclusive ? run_streak(call, end) : run_streak_locked(call, end);
        }
        if (UNLIKELY(!ran)) {
            executor_enter_exclusive();
            mailbox_read(&executor->letters);
        }
    }
    executor->call = NULL;
    executor_leave();
    window->count = window->arguments_used = 0;
}
