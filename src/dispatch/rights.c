#include "dispatch/rights.h"

#include "acl/log.h"
#include "dispatch/reject.h"
#include "session/describe.h"
#include "session/transaction.h"

static COLD void log_denial(const Call *call, Denial denial, Slice object, Slice user) {
    Buffer client = {0};
    client_describe(call->client, &client);
    acl_log_add(call, denial, object, user, buffer_slice(&client));
    buffer_free(&client);
}

bool rights_authenticate(Call *call, Slice user, Slice password) {
    if (access_log_in(call->client, user, password)) return true;
    log_denial(call, DENIED_AUTH, call->argv[0], user);
    return call_fail(call, "WRONGPASS invalid username-password pair or user is disabled.");
}

static COLD bool reject(Call *call, const Refusal *refusal) {
    static const struct {
        const char *thing, *lost_permission;
    } words[] = {
        [DENIED_DATABASE] = {"database", ""},
        [DENIED_COMMAND] = {NULL, " to execute the command or subcommand"},
        [DENIED_KEY] = {"a key", " to touch the specified keys"},
        [DENIED_CHANNEL] = {"a channel", " to access one of the channels used as arguments"},
    };
    const User *user = call->client->user;
    if (!call->scope->tentative)
        log_denial(call, refusal->denial, refusal->object, user->entry.name);
    if ((call->flags & (CALL_IN_TRANSACTION | CALL_IN_SCRIPT)) == CALL_IN_TRANSACTION) {
        return call_reject(call,
                           "NOPERM ACLs rules changed between the moment the transaction was "
                           "accumulated and the EXEC call. This command is no longer allowed for "
                           "the following reason: no permission%s",
                           words[refusal->denial].lost_permission);
    }
    if (refusal->denial == DENIED_COMMAND) {
        return call_reject(call, "NOPERM User %s has no permissions to run the '%s' command",
                           user->label, call->command->name);
    }
    return call_reject(call, "NOPERM No permissions to access %s", words[refusal->denial].thing);
}

/* A command that is being queued may follow a SELECT, so its database is judged by EXEC. */
static int database_of(const Call *call) {
    const Client *client = call->client;
    if (call->flags & CALL_NESTED) return call->scope->db;
    return client->transaction && client->transaction->count ? ANY_DATABASE : client->db;
}

bool rights_check_in_full(Call *call) {
    const Client *client = call->client;
    const Command *command = call->command;
    if (UNLIKELY((command->flags & CMD_NO_AUTH) || client_is_obeyed(client))) return true;
    if (UNLIKELY(client_is(client, CLIENT_UNAUTHENTICATED))) {
        return call_reject(call, "NOAUTH Authentication required.");
    }
    Refusal refusal;
    Attempt attempt = {command, call->argv, call->argc, database_of(call)};
    return !client->user || acl_permits(&client->user->profile, &attempt, &refusal) ||
           reject(call, &refusal);
}
