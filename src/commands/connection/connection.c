/* A connection's first and last words: HELLO, AUTH, SELECT, PING, RESET, QUIT. */
#include "commands/connection/connection.h"

#include "acl/access.h"
#include "base/version.h"
#include "config/cluster.h"
#include "config/general.h"
#include "config/process.h"
#include "dispatch/rights.h"
#include "session/session.h"

bool is_printable_word(Slice text) {
    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] < '!' || text.data[i] > '~') return false;
    }
    return true;
}

bool check_client_name(Call *call, Slice name) {
    return is_printable_word(name) ||
           call_fail(call,
                     "ERR Client names cannot contain spaces, newlines or special characters.");
}

static void ping(Call *call) {
    if (call->argc > 2) {
        call_fail_arity(call);
    } else if (client_is(call->client, CLIENT_SUBSCRIBED) && !reply_is_resp3(call->reply)) {
        reply_array(call->reply, 2);
        reply_bulk(call->reply, S("pong"));
        reply_bulk(call->reply, call->argc == 2 ? call->argv[1] : S(""));
    } else if (call->argc == 2) {
        reply_bulk(call->reply, call->argv[1]);
    } else {
        reply_raw(call->reply, S("+PONG\r\n"));
    }
}

static void echo(Call *call) {
    reply_bulk(call->reply, call->argv[1]);
}

/* A script's choice ends with the script. */
static void select_database(Call *call) {
    int db;
    if (!arg_database(call, call->argv[1], &db)) return;
    call->scope->db = db;
    if (!(call->flags & CALL_IN_SCRIPT)) call->client->db = db;
    reply_ok(call->reply);
}

static void auth(Call *call) {
    for (size_t i = 1; i < call->argc; i++) call_hide(call, i);
    Slice user = call->argc == 3 ? call->argv[1] : S("default");
    if (call->argc > 3) {
        reply_error(call->reply, ERROR_SYNTAX);
    } else if (call->argc == 2 && !access_has_password()) {
        reply_error(call->reply,
                    "ERR AUTH <password> called without any password configured for the "
                    "default user. Are you sure your configuration is correct?");
    } else if (rights_authenticate(call, user, call->argv[call->argc - 1])) {
        reply_ok(call->reply);
    }
}

typedef struct Greeting {
    int64_t protocol;
    const Slice *credentials, *name;
} Greeting;

static bool parse_greeting(Call *call, Greeting *greeting) {
    for (size_t i = 2; i + 1 < call->argc; i++) {
        if (!slice_is(call->argv[i], "auth")) continue;
        call_hide(call, i + 1);
        call_hide(call, i + 2);
    }
    if (call->argc > 1 && !parse_int64(call->argv[1], &greeting->protocol)) {
        return call_fail(call, "ERR Protocol version is not an integer or out of range");
    }
    if (greeting->protocol != 2 && greeting->protocol != 3) {
        return call_fail(call, "NOPROTO unsupported protocol version");
    }
    for (size_t i = 2; i < call->argc; i++) {
        Slice option = call->argv[i];
        if (slice_is(option, "auth") && i + 2 < call->argc) {
            greeting->credentials = &call->argv[i + 1];
            i += 2;
        } else if (slice_is(option, "setname") && i + 1 < call->argc) {
            greeting->name = &call->argv[++i];
            if (!check_client_name(call, *greeting->name)) return false;
        } else {
            reply_errorf(call->reply, "ERR Syntax error in HELLO option '%.*s'",
                         SLICE_PRINT(option));
            return false;
        }
    }
    return true;
}

static void reply_pair(Reply *reply, Slice name, Slice value) {
    reply_bulk(reply, name);
    reply_bulk(reply, value);
}

static void hello(Call *call) {
    Client *client = call->client;
    Reply *reply = call->reply;
    Greeting greeting = {client->reply.protocol};
    if (!parse_greeting(call, &greeting)) return;
    const Slice *credentials = greeting.credentials;
    if (credentials && !rights_authenticate(call, credentials[0], credentials[1])) return;
    if (client_is(client, CLIENT_UNAUTHENTICATED)) {
        reply_error(reply, "NOAUTH HELLO must be called with the client already authenticated, "
                           "otherwise the HELLO <proto> AUTH <user> <pass> option can be used to "
                           "authenticate the client and select the RESP protocol version at the "
                           "same time");
        return;
    }
    if (greeting.name) client_set_label(&client->name, *greeting.name);
    reply->protocol = client->reply.protocol = (uint8_t)greeting.protocol;

    Slice zone = slice_of(general_settings.availability_zone);
    bool as_redis = process_settings.poses_as_redis;
    reply_map(reply, zone.length ? 8 : 7);
    reply_pair(reply, S("server"), as_redis ? S("redis") : S("valkey"));
    reply_pair(reply, S("version"),
               as_redis ? S(REDIS_COMPATIBLE_VERSION) : S(VALKEY_COMPATIBLE_VERSION));
    reply_bulk(reply, S("proto"));
    reply_integer(reply, greeting.protocol);
    reply_bulk(reply, S("id"));
    reply_integer(reply, (int64_t)client->address.id);
    reply_pair(reply, S("mode"), slice_of(server_mode()));
    reply_pair(reply, S("role"), expiry_holds & HOLD_REPLICA ? S("replica") : S("master"));
    reply_bulk(reply, S("modules"));
    reply_array(reply, 0);
    if (zone.length) reply_pair(reply, S("availability_zone"), zone);
}

static void reset(Call *call) {
    if (client_is(call->client, CLIENT_REPLICA | CLIENT_PRIMARY)) {
        reply_error(call->reply, "ERR can only reset normal client connections");
        return;
    }
    session_reset(call->client);
    reply_status(&call->client->reply, "RESET"); /* heard even if replies were off */
}

static void quit(Call *call) {
    reply_ok(call->reply);
    client_set(call->client, CLIENT_LEAVING);
}

/* clang-format off */
static Command rows[] = {
    {.name = "ping", .run = ping, .arity = -1, .since = "1.0.0", .syntax = "[message]",
     .flags = CMD_CHECKS_HEALTH | CMD_FAST | CMD_ALLOW_SUBSCRIBER, .categories = ACL_CONNECTION,
     .summary = "Checks that the server answers.",
     .tips = TIP_ROUTE("all_shards", "all_succeeded")},
    {.name = "echo", .run = echo, .arity = 2, .since = "1.0.0", .syntax = "message",
     .flags = CMD_ANYTIME | CMD_FAST, .categories = ACL_CONNECTION,
     .summary = "Sends the message back."},
    {.name = "select", .run = select_database, .arity = 2, .since = "1.0.0", .syntax = "index",
     .flags = CMD_SELECTS_DATABASE | CMD_ANYTIME | CMD_FAST | CMD_ALLOW_BUSY, .categories = ACL_CONNECTION,
     .reach = REACH_DB_IN_FIRST,
     .summary = "Chooses the database for this connection."},
    {.name = "auth", .run = auth, .arity = -2, .since = "1.0.0", .syntax = "[username] password",
     .flags = CMD_NOSCRIPT | CMD_ANYTIME | CMD_FAST | CMD_NO_AUTH | CMD_ALLOW_BUSY,
     .categories = ACL_CONNECTION,
     .summary = "Logs in."},
    {.name = "hello", .run = hello, .arity = -1, .since = "6.0.0",
     .syntax = "[protover [AUTH username password] [SETNAME clientname]]",
     .flags = CMD_NOSCRIPT | CMD_ANYTIME | CMD_FAST | CMD_NO_AUTH | CMD_ALLOW_BUSY,
     .categories = ACL_CONNECTION,
     .summary = "Chooses the protocol, and tells what the server is."},
    {.name = "reset", .run = reset, .arity = 1, .since = "6.2.0",
     .flags = CMD_NOSCRIPT | CMD_ANYTIME | CMD_FAST | CMD_NO_AUTH | CMD_ALLOW_BUSY | CMD_UNQUEUED
              | CMD_ALLOW_SUBSCRIBER | CMD_EXCLUSIVE,
     .categories = ACL_CONNECTION,
     .summary = "Puts the connection back as it was when it opened."},
    {.name = "quit", .run = quit, .arity = -1, .since = "1.0.0",
     .flags = CMD_NOSCRIPT | CMD_ANYTIME | CMD_FAST | CMD_NO_AUTH | CMD_ALLOW_BUSY | CMD_UNQUEUED
              | CMD_ALLOW_SUBSCRIBER,
     .categories = ACL_CONNECTION,
     .summary = "Hangs up once the replies are sent."},
};
/* clang-format on */
COMMAND_FAMILY("connection", rows);
