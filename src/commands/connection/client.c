/* CLIENT: the subcommands by which a connection describes and adjusts itself, and pauses. */
#include "client/parking.h"
#include "client/pause.h"
#include "commands/connection/connection.h"
#include "session/describe.h"

static void id(Call *call) {
    reply_integer(call->reply, (int64_t)call->client->address.id);
}

static void getname(Call *call) {
    if (call->client->name) {
        reply_text(call->reply, call->client->name);
    } else {
        reply_null(call->reply);
    }
}

static void setname(Call *call) {
    if (!check_client_name(call, call->argv[2])) return;
    client_set_label(&call->client->name, call->argv[2]);
    reply_ok(call->reply);
}

static void setinfo(Call *call) {
    Client *client = call->client;
    Slice attribute = call->argv[2];
    bool is_name = slice_is(attribute, "lib-name");
    if (!is_name && !slice_is(attribute, "lib-ver")) {
        reply_errorf(call->reply, "ERR Unrecognized option '%.*s'", SLICE_PRINT(attribute));
    } else if (!is_printable_word(call->argv[3])) {
        reply_errorf(call->reply, "ERR %.*s cannot contain spaces, newlines or special characters.",
                     SLICE_PRINT(attribute));
    } else {
        client_set_label(is_name ? &client->library_name : &client->library_version, call->argv[3]);
        reply_ok(call->reply);
    }
}

static void info(Call *call) {
    Buffer line = {0};
    client_describe(call->client, &line);
    buffer_append_byte(&line, '\n');
    reply_verbatim(call->reply, buffer_slice(&line));
    buffer_free(&line);
}

static void capa(Call *call) {
    for (size_t i = 2; i < call->argc; i++) {
        if (slice_is(call->argv[i], "redirect")) call->client->traits |= CLIENT_REDIRECTABLE;
    }
    reply_ok(call->reply);
}

static void choose_replies(Call *call) {
    Client *client = call->client;
    if (slice_is(call->argv[2], "on")) {
        client_clear(client, CLIENT_REPLY_OFF | CLIENT_REPLY_SKIP);
        reply_ok(&client->reply); /* the call's own reply goes nowhere if they were off */
    } else if (slice_is(call->argv[2], "off")) {
        client_set(client, CLIENT_REPLY_OFF);
    } else if (slice_is(call->argv[2], "skip")) {
        client_set(client, CLIENT_REPLY_SKIP);
    } else {
        reply_error(call->reply, ERROR_SYNTAX);
    }
}

/* Sets or clears a bit as the argument says, ON or OFF. */
static void switch_bit(Call *call, unsigned *word, unsigned bit) {
    bool on = slice_is(call->argv[2], "on");
    if (!on && !slice_is(call->argv[2], "off")) {
        reply_error(call->reply, ERROR_SYNTAX);
        return;
    }
    POKE(*word, on ? *word | bit : *word & ~bit);
    reply_ok(call->reply);
}

static void no_evict(Call *call) {
    switch_bit(call, &call->client->traits, CLIENT_NO_EVICT);
}

static void no_touch(Call *call) {
    switch_bit(call, &call->client->states, CLIENT_NO_TOUCH);
}

static void import_source(Call *call) {
    if (!data_settings.import_mode && !slice_is(call->argv[2], "off")) {
        reply_error(call->reply, "ERR Server is not in import mode");
    } else {
        switch_bit(call, &call->client->states, CLIENT_IMPORT_SOURCE);
    }
}

static void pause_clients(Call *call) {
    bool only_writes = call->argc == 4 && slice_is(call->argv[3], "write");
    int64_t duration;
    if (call->argc > 4) {
        call_fail_subcommand(call);
    } else if (call->argc == 4 && !only_writes && !slice_is(call->argv[3], "all")) {
        reply_error(call->reply, "ERR CLIENT PAUSE mode must be WRITE or ALL");
    } else if (arg_timeout_ms(call, call->argv[2], &duration)) {
        if (duration) pause_start(PAUSE_CLIENT, only_writes ? PAUSE_WRITES : PAUSE_ALL, duration);
        reply_ok(call->reply);
    }
}

static void unpause(Call *call) {
    pause_end(PAUSE_CLIENT);
    reply_ok(call->reply);
}

static void unblock(Call *call) {
    bool with_error = call->argc == 4 && slice_is(call->argv[3], "error");
    int64_t target;
    if (call->argc > 4) {
        call_fail_subcommand(call);
    } else if (call->argc == 4 && !with_error && !slice_is(call->argv[3], "timeout")) {
        reply_error(call->reply, "ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR");
    } else if (arg_integer(call, call->argv[2], &target)) {
        Client *client = client_find((uint64_t)target);
        const char *error = with_error ? "UNBLOCKED client unblocked via CLIENT UNBLOCK" : NULL;
        reply_integer(call->reply, client && parking_interrupt(client, error));
    }
}

/* clang-format off */
static Command rows[] = {
    CONTAINER_ROW("client", "2.4.0", "Inspects and controls connections."),
    {.name = "client|id", .run = id, .arity = 2, .since = "5.0.0",
     .flags = CMD_NOSCRIPT | CMD_ANYTIME | CMD_ALLOW_BUSY, .categories = ACL_CONNECTION,
     .summary = "Gives this connection's number."},
    {.name = "client|getname", .run = getname, .arity = 2, .since = "2.6.9",
     .flags = CMD_NOSCRIPT | CMD_ANYTIME | CMD_ALLOW_BUSY, .categories = ACL_CONNECTION,
     .summary = "Gives this connection's name."},
    {.name = "client|setname", .run = setname, .arity = 3, .since = "2.6.9", .syntax = "name",
     .flags = CMD_NOSCRIPT | CMD_ANYTIME | CMD_ALLOW_BUSY, .categories = ACL_CONNECTION,
     .summary = "Names this connection.", .tips = TIP_ROUTE("all_nodes", "all_succeeded")},
    {.name = "client|setinfo", .run = setinfo, .arity = 4, .since = "7.2.0",
     .syntax = "<LIB-NAME name|LIB-VER version>",
     .flags = CMD_NOSCRIPT | CMD_ANYTIME | CMD_ALLOW_BUSY, .categories = ACL_CONNECTION,
     .summary = "Notes which client library this is.",
     .tips = TIP_ROUTE("all_nodes", "all_succeeded")},
    {.name = "client|info", .run = info, .arity = 2, .since = "6.2.0",
     .flags = CMD_NOSCRIPT | CMD_ANYTIME, .categories = ACL_CONNECTION,
     .summary = "Describes this connection.", .tips = TIP_VARIES},
    {.name = "client|capa", .run = capa, .arity = -3, .since = "8.0.0", .syntax = "capability ...",
     .flags = CMD_NOSCRIPT | CMD_ANYTIME | CMD_ALLOW_BUSY, .categories = ACL_CONNECTION,
     .summary = "Says what this client can handle."},
    {.name = "client|reply", .run = choose_replies, .arity = 3, .since = "3.2.0",
     .syntax = "<ON|OFF|SKIP>",
     .flags = CMD_NOSCRIPT | CMD_ANYTIME | CMD_NO_MULTI | CMD_ALLOW_BUSY,
     .categories = ACL_CONNECTION,
     .summary = "Turns replies on or off, or drops the next one."},
    {.name = "client|no-evict", .run = no_evict, .arity = 3, .since = "7.0.0",
     .syntax = "<ON|OFF>",
     .flags = CMD_NOSCRIPT | CMD_ANYTIME | CMD_ADMIN | CMD_ALLOW_BUSY,
     .categories = ACL_CONNECTION,
     .summary = "Spares this connection from maxmemory-clients."},
    {.name = "client|no-touch", .run = no_touch, .arity = 3, .since = "7.2.0",
     .syntax = "<ON|OFF>",
     .flags = CMD_NOSCRIPT | CMD_ANYTIME | CMD_ALLOW_BUSY, .categories = ACL_CONNECTION,
     .summary = "Keeps this connection's commands from counting as uses of keys."},
    {.name = "client|import-source", .run = import_source, .arity = 3, .since = "8.1.0",
     .syntax = "<ON|OFF>",
     .flags = CMD_NOSCRIPT | CMD_ANYTIME, .categories = ACL_CONNECTION,
     .summary = "Lets this connection see expired keys, in import mode."},
    {.name = "client|pause", .run = pause_clients, .arity = -3, .since = "3.0.0",
     .syntax = "milliseconds [WRITE|ALL]",
     .flags = CMD_NOSCRIPT | CMD_ANYTIME | CMD_ADMIN | CMD_EXCLUSIVE, .categories = ACL_CONNECTION,
     .summary = "Holds up all commands, or only writes, for a while."},
    {.name = "client|unpause", .run = unpause, .arity = 2, .since = "6.2.0",
     .flags = CMD_NOSCRIPT | CMD_ANYTIME | CMD_ADMIN | CMD_EXCLUSIVE, .categories = ACL_CONNECTION,
     .summary = "Ends such a pause."},
    {.name = "client|unblock", .run = unblock, .arity = -3, .since = "5.0.0",
     .syntax = "client-id [TIMEOUT|ERROR]",
     .flags = CMD_NOSCRIPT | CMD_ANYTIME | CMD_ADMIN | CMD_EXCLUSIVE, .categories = ACL_CONNECTION,
     .summary = "Ends another connection's blocking command."},
    HELP_ROW("client", ACL_CONNECTION, "5.0.0"),
};
/* clang-format on */
COMMAND_FAMILY("connection", rows);
