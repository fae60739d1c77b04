#include "dispatch/routing.h"

#include "dispatch/flights.h"
#include "dispatch/reject.h"
#include "session/transaction.h"
#include "stats/slots.h"

/* Finding the slot. */

/* As command_visit_keys(), but also for what is only routed as a key: a shard channel, a cursor. */
static bool visit_routed(const Command *command, const Slice *argv, size_t argc, KeyVisit visit,
                         void *context) {
    return command->keys[0].use & USE_NOT_KEY
               ? keyspec_visit(&command->keys[0], argv, argc, visit, context)
               : command_visit_keys(command, argv, argc, visit, context);
}

static int joined(int slot, int other) {
    return slot == NO_SLOT || slot == other ? other : other == NO_SLOT ? slot : MANY_SLOTS;
}

static void join_slot(Slice name, unsigned use, void *context) {
    int *slot = context;
    *slot = joined(*slot, (int)key_slot(name));
}

static const Transaction *transaction_run_by(const Call *call) {
    return call->command->flags & CMD_RUNS_TRANSACTION ? call->client->transaction : NULL;
}

/* Arguments that hide their keys are left to the handler, which has the error for them. */
static int slot_of(const Call *call) {
    const Transaction *transaction = transaction_run_by(call);
    if (transaction) return transaction->slot;
    int slot = NO_SLOT;
    return visit_routed(call->command, call->argv, call->argc, join_slot, &slot) ? slot : NO_SLOT;
}

static bool is_clear(const Client *client, int slot, unsigned flags) {
    if (slot == MANY_SLOTS) return client_is(client, CLIENT_PRIMARY);
    return slot == NO_SLOT || routing_clears_slot(client, (unsigned)slot, flags);
}

/* Judging in full. */

typedef struct Inquiry {
    Demand demand;
    const Scope *scope; /* NULL unless keys are to be looked up */
    int db;
    bool has_locked;
    Buffer first_key; /* a copy, since a queued command's arguments don't last */
} Inquiry;

static bool is_present(Inquiry *inquiry, Slice name) {
    /* Even if it has expired: the target is not to be asked before MIGRATE is done with it. */
    if (flight_find(inquiry->db, name)) return true;
    uint64_t hash = key_hash(name);
    if (!scope_holds(inquiry->scope, hash, TO_READ)) {
        /* If that is interrupted, so will the call's own locking be, and it is judged anew. */
        if (!scope_lock(inquiry->scope, partition_of(hash) | TO_READ)) return true;
        inquiry->has_locked = true;
    }
    const Object *object = key_look_up(inquiry->scope, inquiry->db, name, hash).object;
    return object && !scope_sees_expired(inquiry->scope, object);
}

static void ask_about_key(Slice name, unsigned use, void *context) {
    Inquiry *inquiry = context;
    Demand *demand = &inquiry->demand;
    demand->has_keys = true;
    if (!inquiry->scope || (int)key_slot(name) != demand->slot) return;
    if (!demand->has_present && !demand->has_absent) {
        buffer_append(&inquiry->first_key, name);
    } else if (!slice_equal(name, buffer_slice(&inquiry->first_key))) {
        demand->has_different = true;
    }
    if (!(use & USE_NOT_KEY) && is_present(inquiry, name)) {
        demand->has_present = true;
    } else {
        demand->has_absent = true;
    }
}

/* Is it MOVE, or a COPY into another database? */
static bool spans_databases(const Command *command, const Slice *argv, size_t argc, int db) {
    for (size_t i = 3; (command->reach & REACH_DB_IN_OPTION) && i + 1 < argc; i++) {
        if (slice_is(argv[i], "db") && !slice_equal(argv[i + 1], INTEGER_TEXT(db))) return true;
    }
    return command->first_key && (command->reach & REACH_DB_IN_SECOND);
}

static void ask_about_command(const Command *command, const Slice *argv, size_t argc,
                              void *context) {
    Inquiry *inquiry = context;
    if (command->flags & CMD_SELECTS_DATABASE) {
        inquiry->db = transaction_db_after_select(argv, inquiry->db);
    } else if (!(command->flags & CMD_PUBSUB)) {
        inquiry->demand.spans_databases |= spans_databases(command, argv, argc, inquiry->db);
        visit_routed(command, argv, argc, ask_about_key, inquiry);
    }
}

/* A command that is to be queued is judged by its keys with its transaction. In the middle of a
 * long command no key is looked up either: what may run then is judged again. */
static bool is_too_early_to_look(const Call *call) {
    return server_is_busy() ||
           (call->client->transaction && !(call->command->flags & CMD_UNQUEUED));
}

/* The caller holds the slot, or nothing. */
static NOINLINE Redirect judge(const Call *call, int slot, unsigned flags, bool admitting) {
    const Client *client = call->client;
    Scope *scope = call->scope;
    bool looks =
        slot >= 0 && routes_is_open((unsigned)slot) && !(admitting && is_too_early_to_look(call));
    /* A script does not hold a slot that it is about to be refused. */
    if (looks && (call->flags & CALL_IN_SCRIPT) && !scope->exclusive) {
        looks = partition_is_held((Claim)((unsigned)slot | TO_READ));
    }
    Inquiry inquiry = {
        .demand = {slot, .writes = flags & CMD_WRITE,
                   .asking = client_is(client, CLIENT_ASKING) || (flags & CMD_ASKING),
                   .is_migrate = slice_is(call->command->word, "migrate")},
        .scope = looks ? scope : NULL,
        .db = call->flags & CALL_NESTED ? scope->db : client->db,
    };
    if (looks && admitting) scope_catch_up(scope);
    if (transaction_run_by(call)) {
        transaction_visit(client->transaction, ask_about_command, &inquiry);
    } else {
        ask_about_command(call->command, call->argv, call->argc, &inquiry);
    }
    if (inquiry.has_locked) scope_unlock(scope);
    buffer_free(&inquiry.first_key);
    return routes_judge(client, &inquiry.demand);
}

/* A client's commands. */

bool routing_clears(const Call *call) {
    call->client->slot = slot_of(call);
    return is_clear(call->client, call->client->slot, call->command->flags);
}

bool routing_admit(Call *call, unsigned flags) {
    int slot = call->client->slot = slot_of(call);
    if (is_clear(call->client, slot, flags)) return true;
    Redirect redirect = judge(call, slot, flags, true);
    if (redirect) routing_refuse(call, redirect);
    return !redirect;
}

Redirect routing_review(const Call *call) {
    const Client *client = call->client;
    unsigned flags = call->command->flags;
    if (transaction_run_by(call)) flags = transaction_flags(client, flags);
    return is_clear(client, client->slot, flags) ? REDIRECT_NONE
                                                 : judge(call, client->slot, flags, false);
}

void routing_refuse(Call *call, Redirect redirect) {
    Buffer message = {0};
    redirect_describe(redirect, call->client, call->client->slot, &message);
    call_turn_away(call, buffer_text(&message));
    buffer_free(&message);
}

void routing_queue(const Call *call) {
    Transaction *transaction = call->client->transaction;
    int slot = call->client->slot;
    if (transaction->spoiled) return;
    transaction->slot = joined(transaction->slot, slot);
    slot_stats_add(slot, call->raw.length, 0, 0);
}

void routing_count(const Call *call, size_t reply_bytes) {
    const size_t multi_bytes = sizeof "*1\r\n$5\r\nMULTI\r\n" - 1;
    size_t opening = call->command->flags & CMD_RUNS_TRANSACTION ? multi_bytes : 0;
    slot_stats_add(call->client->slot, opening + call->raw.length, reply_bytes, 0);
}

void routing_end_asking(const Call *call) {
    Client *client = call->client;
    if (client->transaction || slice_is(call->command->word, "asking")) return;
    client_clear(client, CLIENT_ASKING);
}

/* Scripts. */

bool routing_admit_script(Call *call, unsigned flags) {
    int slot = slot_of(call);
    if (is_clear(call->client, slot, flags)) return true;
    Redirect redirect = judge(call, slot, flags, false);
    /* Earlier commands of a transaction may have deleted the keys that it was admitted for. */
    bool by_presence = redirect == REDIRECT_ASK || redirect == REDIRECT_TRY_AGAIN;
    if (!redirect || (by_presence && (call->flags & CALL_NESTED))) return true;
    routing_refuse(call, redirect);
    return false;
}

static bool reject_in_script(Call *call, Redirect redirect) {
    const char *name = call->command->name;
    switch (redirect) {
    case REDIRECT_DOWN:
        return call_reject(call, "ERR Can not execute a command '%s' while the cluster is down",
                           name);
    case REDIRECT_DOWN_FOR_WRITES:
        return call_reject(
            call, "ERR Can not execute a write command '%s' while the cluster is down and readonly",
            name);
    default: return call_reject(call, "ERR Attempted to access a non local key in a cluster node");
    }
}

bool routing_admit_in_script(Call *call, int *confined) {
    if (client_is(call->client, CLIENT_PRIMARY)) return true;
    int slot = slot_of(call);
    unsigned flags = call->command->flags;
    if (!is_clear(call->client, slot, flags)) {
        Redirect redirect = judge(call, slot, flags, false);
        if (redirect) return reject_in_script(call, redirect);
    }
    if (!confined) return true;
    if (joined(*confined, slot) == MANY_SLOTS) {
        return call_reject(call,
                           "ERR Script attempted to access keys that do not hash to the same slot");
    }
    *confined = joined(*confined, slot);
    return true;
}
