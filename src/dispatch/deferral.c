#include "dispatch/deferral.h"

#include "config/memory.h"
#include "session/transaction.h"

typedef struct Inquiry {
    const Scope *scope;
    int db;
    bool defers;
} Inquiry;

static void ask_about_key(Slice name, unsigned use, void *context) {
    Inquiry *inquiry = context;
    if (inquiry->defers || !(use & (USE_RW | USE_OW | USE_RM))) return;
    inquiry->defers = flight_find(inquiry->db, name);
    if (inquiry->defers || !capture_is_running) return;
    ObjectRef key = key_look_up(inquiry->scope, inquiry->db, name, key_hash(name));
    inquiry->defers = key.object && capture_defers(inquiry->db, key, use & USE_RM);
}

/* A script may write to any key, and under a memory limit so may the eviction that a write needs.
 */
static bool reaches_further(unsigned flags) {
    return (flags & CMD_RUNS_SCRIPT) || ((flags & CMD_DENYOOM) && memory_settings.limit);
}

static void ask_about_command(const Command *command, const Slice *argv, size_t argc,
                              void *context) {
    Inquiry *inquiry = context;
    if (command->flags & CMD_SELECTS_DATABASE) {
        inquiry->db = transaction_db_after_select(argv, inquiry->db);
    } else if (!(command->flags & CMD_MAY_BE_DEFERRED) || (command->flags & CMD_READONLY)) {
        return;
    } else if (capture_is_running && reaches_further(command->flags) && capture_defers_all()) {
        inquiry->defers = true;
    } else if (inquiry->scope->exclusive || !(command->flags & CMD_LOCKS_ITSELF)) {
        command_visit_keys(command, argv, argc, ask_about_key, inquiry);
    }
}

bool deferral_applies(const Call *call) {
    const Command *command = call->command;
    const Client *client = call->client;
    if (!(command->flags & CMD_MAY_BE_DEFERRED)) return false;
    /* The usual write has been looked up already. */
    if (!flights_are_out && command->lock_mode == LOCK_ONE_KEY &&
        call->probe.generation == table_generation && !reaches_further(command->flags)) {
        return capture_defers(client->db, call->probe.ref, command->keys[0].use & USE_RM);
    }
    Inquiry inquiry = {call->scope, client->db};
    if (!(command->flags & CMD_RUNS_TRANSACTION)) {
        ask_about_command(command, call->argv, call->argc, &inquiry);
    } else if (client->transaction && (client->transaction->any_flags & CMD_MAY_BE_DEFERRED)) {
        transaction_visit(client->transaction, ask_about_command, &inquiry);
    }
    return inquiry.defers;
}
