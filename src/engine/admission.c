#include "engine/admission.h"

#include "base/log.h"
#include "config/general.h"
#include "engine/pause.h"
#include "engine/stats.h"
#include "engine/transaction.h"

enum { LONGEST_QUOTE = 128 };

const Command malformed_command = {.name = "NULL", .detours = 1, .ends_streak = 1};

static Guard guards[GUARD_STAGES];

void admission_set_guard(GuardStage stage, Guard guard) {
    guards[stage] = guard;
    server_detours &= ~(unsigned)DETOUR_GUARDS;
    for (size_t i = GUARD_ACCESS + 1; i < GUARD_STAGES; i++) {
        if (guards[i]) server_detours |= DETOUR_GUARDS;
    }
}

bool admission_ask(GuardStage stage, Call *call, unsigned flags) {
    if (!guards[stage] || client_is(call->client, CLIENT_PRIMARY)) return true;
    /* A retry may run before the client's own worker has heard that its user lost some rights. */
    if (stage == GUARD_ACCESS && !(call->flags & CALL_RETRY) &&
        !client_is(call->client, CLIENT_UNAUTHENTICATED | CLIENT_RESTRICTED)) {
        return true;
    }
    return guards[stage](call, flags);
}

bool admission_permits(int permission, const Client *client) {
    return permission == PERMIT_EVERYONE ||
           (permission == PERMIT_LOCAL && (client->traits & CLIENT_LOCAL));
}

bool call_reject(Call *call, const char *format, ...) {
    Buffer message = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);

    call->flags |= CALL_FAILED;
    if (call->command != &malformed_command) stats_of(call->command)->rejected++;
    bool nested = call->flags & (CALL_IN_TRANSACTION | CALL_IN_SCRIPT | CALL_RETRY);
    if (!nested && (call->command->flags & CMD_COMMITS)) {
        const char *reason = buffer_text(&message);
        transaction_discard(call->client);
        reply_errorf(call->reply, "EXECABORT Transaction discarded because of: %s",
                     strncmp(reason, "ERR ", 4) == 0 ? reason + 4 : reason);
    } else {
        if (!nested && call->client->transaction) call->client->transaction->spoiled = true;
        reply_error_slice(call->reply, buffer_slice(&message));
    }
    buffer_free(&message);
    return false;
}

static void reject_unknown(Call *call) {
    Buffer detail = {0};
    const Command *container = command_find(call->argv[0]);
    if (container) {
        for (const char *c = container->name; *c; c++) buffer_append_byte(&detail, ascii_upper(*c));
        call_reject(call, "ERR unknown subcommand '%.*s'. Try %s HELP.",
                    SLICE_PRINT(slice_head(call->argv[1], LONGEST_QUOTE)), buffer_text(&detail));
    } else {
        for (size_t i = 1; i < call->argc && detail.length < LONGEST_QUOTE; i++) {
            Slice shown = slice_head(call->argv[i], LONGEST_QUOTE - detail.length);
            buffer_printf(&detail, "'%.*s' ", SLICE_PRINT(shown));
        }
        call_reject(call, "ERR unknown command '%.*s', with args beginning with: %s",
                    SLICE_PRINT(slice_head(call->argv[0], LONGEST_QUOTE)), buffer_text(&detail));
    }
    buffer_free(&detail);
}

static void reject_malformed(Call *call) {
    const Command *command = command_resolve(call->argv, call->argc);
    if (command) call->client->last_command = call->command = command;
    /* A web page can make a browser send HTTP here, with commands hidden in its body. */
    if (slice_is(call->argv[0], "post") || slice_is(call->argv[0], "host:")) {
        log_verbose("Closed a connection that spoke HTTP");
        client_drop(call->client);
    } else if (client_is(call->client, CLIENT_UNAUTHENTICATED) &&
               !(call->command->flags & CMD_NO_AUTH)) {
        call_reject(call, "NOAUTH Authentication required.");
    } else if (command) {
        call_reject(call, "ERR wrong number of arguments for '%s' command", command->name);
    } else {
        reject_unknown(call);
    }
}

static bool check_context(Call *call) {
    const Command *command = call->command;
    const Client *client = call->client;
    if ((command->flags & CMD_PROTECTED) &&
        !admission_permits(general_settings.debug_command, client)) {
        return call_reject(
            call, "ERR DEBUG command not allowed. If the enable-debug-command option is "
                  "set to \"local\", you can run it from a local connection, otherwise you "
                  "need to set this option in the configuration file, and then restart "
                  "the server.");
    }
    if (client_is(client, CLIENT_IN_MULTI) && (command->flags & CMD_NO_MULTI)) {
        return call_reject(call, "ERR Command '%s' not allowed inside a transaction",
                           command->name);
    }
    if (client_is(client, CLIENT_SUBSCRIBED) && !reply_is_resp3(&client->reply) &&
        !(command->flags & CMD_SUBSCRIBED)) {
        return call_reject(
            call,
            "ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / "
            "QUIT / RESET are allowed in this context",
            command->name);
    }
    return true;
}

static bool check_server(Call *call, unsigned flags) {
    /* A load lends the gate as a long command does, but its own guard says what may run. */
    if (server_is_busy() && !guards[GUARD_LOADING] && !(call->command->flags & CMD_ALLOW_BUSY)) {
        return call_reject(call, "%s", executor_busy_refusal());
    }
    for (GuardStage stage = GUARD_ACCESS + 1; stage < GUARD_STAGES; stage++) {
        if (guards[stage] && !admission_ask(stage, call, flags)) return false;
    }
    if (client_is(call->client, CLIENT_REPLICA | CLIENT_MONITOR) &&
        (flags & (CMD_WRITE | CMD_READONLY | CMD_MAY_REPLICATE))) {
        return call_reject(call, "ERR Replica can't interact with the keyspace");
    }
    return true;
}

Verdict admission_judge(Call *call) {
    Client *client = call->client;
    if (call->command == &malformed_command) {
        reject_malformed(call);
        return VERDICT_REJECTED;
    }
    unsigned flags = call->command->flags;
    if ((flags & CMD_COMMITS) && client->transaction) flags = transaction_flags(client, flags);
    /* The primary's commands are not lost to a busy server: they wait. */
    if (server_is_busy() && client_is(client, CLIENT_PRIMARY)) return VERDICT_POSTPONE;
    if (!admission_ask(GUARD_ACCESS, call, flags) || !check_context(call) ||
        !check_server(call, flags)) {
        return VERDICT_REJECTED;
    }
    return (server_detours & DETOUR_PAUSE) && pause_holds(client, flags) ? VERDICT_POSTPONE
                                                                         : VERDICT_RUN;
}
