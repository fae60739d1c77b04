#include "dispatch/frozen.h"

#include "notify/watch.h"
#include "session/transaction.h"

typedef struct Inquiry {
    const Scope *scope;
    int64_t frozen;
    bool forbids;
} Inquiry;

static bool expires_in_between(const Inquiry *inquiry, const Object *object) {
    int64_t deadline = object_deadline(object), now = inquiry->scope->now;
    if (deadline != NO_DEADLINE && deadline >= inquiry->frozen && deadline < now) return true;
    int64_t timer = object->has_timers ? object_next_timer(object) : NO_DEADLINE;
    return timer != NO_DEADLINE && timer < now;
}

/* In every database, since a transaction, MOVE or COPY may go to any. */
static void ask_about_key(Slice name, unsigned use, void *context) {
    Inquiry *inquiry = context;
    uint64_t hash = key_hash(name);
    if (!scope_holds(inquiry->scope, hash, TO_READ)) return;
    for (int db = database_next_used(0); db < database_count(); db = database_next_used(db + 1)) {
        const Object *object = key_look_up(inquiry->scope, db, name, hash).object;
        if (object && expires_in_between(inquiry, object)) inquiry->forbids = true;
    }
}

static void ask_about_command(const Command *command, const Slice *argv, size_t argc,
                              void *inquiry) {
    command_visit_keys(command, argv, argc, ask_about_key, inquiry);
}

bool frozen_time_forbids(const Call *call) {
    const Client *client = call->client;
    Inquiry inquiry = {call->scope, token_time};
    if (!(call->command->flags & CMD_RUNS_TRANSACTION)) {
        ask_about_command(call->command, call->argv, call->argc, &inquiry);
    } else if (client->transaction) {
        transaction_visit(client->transaction, ask_about_command, &inquiry);
        if (watch_expires_between(client, inquiry.frozen, call->scope->now)) return true;
    }
    return inquiry.forbids;
}
