#include "dispatch/admission.h"

#include "base/log.h"
#include "client/pause.h"
#include "config/general.h"
#include "dispatch/deferral.h"
#include "dispatch/routing.h"
#include "session/transaction.h"
#include "stats/commands.h"

enum { LONGEST_QUOTE = 128 };

static const Guard *guards[GUARD_STAGES];

void admission_set_guard(GuardStage stage, const Guard *guard) {
    guards[stage] = guard;
}

static unsigned concerns_of(GuardStage stage) {
    return guards[stage] ? guards[stage]->concerns() : 0;
}

static bool ask(GuardStage stage, Call *call, unsigned flags) {
    return !guards[stage] || guards[stage]->admit(call, flags);
}

static unsigned barred_for_all(void) {
    unsigned barred = CMD_MALFORMED | CMD_DEBUGGING;
    if (LIKELY(!server_states)) return barred;
    return barred | (server_states == SERVER_PAUSED ? pause_concerns() : CMD_EVERY);
}

static unsigned deferrable(void) {
    return deferral_is_possible() ? CMD_MAY_BE_DEFERRED : 0;
}

Clearance clearance_for_clients(void) {
    Clearance clearance = {
        .barred = barred_for_all() | concerns_of(GUARD_DISK) | concerns_of(GUARD_REPLICATION) |
                  concerns_of(GUARD_LOADING),
        .redirected = concerns_of(GUARD_REDIRECT),
        .ceiling = memory_settings.limit ? room_ceiling() : SIZE_MAX,
    };
    clearance.watched = clearance.barred | clearance.redirected |
                        (clearance.ceiling < SIZE_MAX ? CMD_MAY_GROW : 0) | deferrable();
    return clearance;
}

Clearance clearance_for_primary(const Client *primary) {
    if (!client_is_obeyed(primary)) {
        Clearance clearance = clearance_for_clients();
        clearance.states = CLIENT_PRIMARY;
        return clearance;
    }
    unsigned barred = barred_for_all();
    return (Clearance){.states = CLIENT_PRIMARY,
                       .barred = barred,
                       .watched = barred | deferrable(),
                       .ceiling = SIZE_MAX};
}

bool admission_judge_in_script(Call *call, unsigned flags) {
    return client_is(call->client, CLIENT_PRIMARY) ||
           (room_admit_nested(call, flags) && ask(GUARD_DISK, call, flags) &&
            ask(GUARD_REPLICATION, call, flags));
}

bool admission_permits(int permission, const Client *client) {
    return permission == PERMIT_EVERYONE ||
           (permission == PERMIT_LOCAL && (client->traits & CLIENT_LOCAL));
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

static bool check_context(Call *call, unsigned flags) {
    const Command *command = call->command;
    const Client *client = call->client;
    if ((command->flags & CMD_DEBUGGING) &&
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
    if (placement == PLACED_BY_SLOT && !routing_admit(call, flags)) return false;
    if (client_is(client, CLIENT_SUBSCRIBED) && !reply_is_resp3(&client->reply) &&
        !(command->flags & CMD_ALLOW_SUBSCRIBER)) {
        return call_reject(
            call,
            "ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / "
            "QUIT / RESET are allowed in this context",
            command->name);
    }
    return true;
}

static bool ask_guards(Call *call, unsigned flags) {
    bool redirectable = call->client->traits & CLIENT_REDIRECTABLE;
    return room_admit(call, flags) && ask(GUARD_DISK, call, flags) &&
           (!redirectable || ask(GUARD_REDIRECT, call, flags)) &&
           ask(GUARD_REPLICATION, call, flags) && ask(GUARD_LOADING, call, flags);
}

static bool check_server(Call *call, unsigned flags) {
    /* A load lends the gate as a long command does, but its own guard says what may run. */
    if (server_is_busy() && !guards[GUARD_LOADING] && !(call->command->flags & CMD_ALLOW_BUSY)) {
        return call_reject(call, "%s", executor_busy_refusal());
    }
    if (!client_is_obeyed(call->client) && !ask_guards(call, flags)) return false;
    /* Or it could give the orders that are a primary's to give. */
    if ((call->client->traits & CLIENT_BRINGS_SLOTS) && (flags & CMD_ADMIN) &&
        !(flags & CMD_WRITE) && !slice_is(call->command->word, "syncslots")) {
        return call_reject(call, "ERR This command has no place in a slot migration");
    }
    if (client_is(call->client, CLIENT_REPLICA | CLIENT_MONITOR) &&
        (flags & (CMD_WRITE | CMD_READONLY | CMD_MAY_REPLICATE))) {
        return call_reject(call, "ERR Replica can't interact with the keyspace");
    }
    return true;
}

static bool is_deferred(const Call *call, unsigned flags) {
    return server_states == SERVER_PAUSED && (call->client->traits & CLIENT_REDIRECTABLE) &&
           guards[GUARD_REDIRECT] && guards[GUARD_REDIRECT]->defers(call, flags);
}

Verdict admission_judge(Call *call) {
    Client *client = call->client;
    if (call->command == &malformed_command) {
        reject_malformed(call);
        return VERDICT_REJECTED;
    }
    unsigned flags = call->command->flags;
    if ((flags & CMD_RUNS_TRANSACTION) && client->transaction)
        flags = transaction_flags(client, flags);
    /* The primary's commands are not lost to a busy server: they wait. */
    if (server_is_busy() && client_is(client, CLIENT_PRIMARY)) return VERDICT_POSTPONE;
    if (!rights_check(call) || !check_context(call, flags)) return VERDICT_REJECTED;
    if (is_deferred(call, flags)) return VERDICT_POSTPONE;
    if (!check_server(call, flags)) return VERDICT_REJECTED;
    return pause_holds(client, flags) ? VERDICT_POSTPONE : VERDICT_RUN;
}
