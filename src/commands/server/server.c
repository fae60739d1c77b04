/* Commands about the server itself. */
#include "base/version.h"
#include "client/client.h"
#include "client/parking.h"
#include "commands/common/arguments.h"
#include "config/process.h"
#include "notify/monitor.h"
#include "report/info.h"

static void info(Call *call) {
    Buffer text = {0};
    info_write(&text, call->argv + 1, call->argc - 1);
    reply_verbatim(call->reply, buffer_slice(&text));
    buffer_free(&text);
}

static void tell_time(Call *call) {
    int64_t now = clock_unix_us();
    reply_array(call->reply, 2);
    reply_bulk_integer(call->reply, now / US_PER_SECOND);
    reply_bulk_integer(call->reply, now % US_PER_SECOND);
}

static void monitor(Call *call) {
    if (!call_may_block(call)) {
        reply_error(call->reply, "ERR MONITOR isn't allowed for DENY BLOCKING client");
    } else if (!client_is(call->client, CLIENT_MONITOR | CLIENT_REPLICA)) {
        monitor_start(call->client);
        reply_ok(call->reply);
    }
}

static void shut_down(Call *call) {
    static const char *const names[] = {"save",  "nosave", "now",     "force",
                                        "abort", "safe",   "failover"};
    unsigned options = 0;
    for (size_t i = 1; i < call->argc; i++) {
        size_t bit = 0;
        while (bit < COUNT_OF(names) && !slice_is(call->argv[i], names[bit])) bit++;
        options |= 1U << bit;
    }
    if (options >> COUNT_OF(names) || ((options & SHUTDOWN_SAVE) && (options & SHUTDOWN_NOSAVE)) ||
        ((options & SHUTDOWN_ABORT) && options != SHUTDOWN_ABORT)) {
        reply_error(call->reply, ERROR_SYNTAX);
    } else if (server_is_busy() && !(options & (SHUTDOWN_NOSAVE | SHUTDOWN_ABORT)) &&
               strncmp(executor_busy_refusal(), "BUSY", 4) == 0) {
        reply_error(call->reply, executor_busy_refusal());
    } else {
        engine_hooks.shut_down(call, options);
    }
}

static void lolwut(Call *call) {
    reply_verbatim(call->reply, process_settings.poses_as_redis
                                    ? S("Redis ver. " REDIS_COMPATIBLE_VERSION "\n")
                                    : S("Brisk ver. " BRISK_VERSION "\n"));
}

static void module_list(Call *call) {
    reply_array(call->reply, 0);
}

/* clang-format off */
static Command rows[] = {
    {.name = "info", .run = info, .arity = -1, .since = "1.0.0", .syntax = "[section ...]",
     .flags = CMD_ANYTIME | CMD_LOCKS_ITSELF, .categories = ACL_DANGEROUS,
     .summary = "Reports the server's state and statistics.",
     .tips = TIP_VARIES " " TIP_ROUTE("all_shards", "special")},
    {.name = "time", .run = tell_time, .arity = 1, .since = "2.6.0",
     .flags = CMD_ANYTIME | CMD_FAST,
     .summary = "Reads the server's clock, as seconds and microseconds.", .tips = TIP_VARIES},
    {.name = "monitor", .run = monitor, .arity = 1, .since = "1.0.0",
     .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_ANYTIME | CMD_EXCLUSIVE,
     .summary = "Shows every command as it runs."},
    {.name = "shutdown", .run = shut_down, .arity = -1, .since = "1.0.0",
     .syntax = "[NOSAVE|SAVE] [NOW] [FORCE] [ABORT] [SAFE] [FAILOVER]",
     .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_ANYTIME | CMD_EXCLUSIVE | CMD_NO_MULTI |
              CMD_ALLOW_BUSY,
     .summary = "Stops the server."},
    {.name = "lolwut", .run = lolwut, .arity = -1, .since = "5.0.0", .syntax = "[VERSION version]",
     .flags = CMD_READONLY | CMD_FAST,
     .summary = "Says which version this is."},
    CONTAINER_ROW("module", "4.0.0", "Answers for modules, of which Brisk loads none."),
    {.name = "module|list", .run = module_list, .arity = 2, .since = "4.0.0",
     .flags = CMD_ADMIN | CMD_NOSCRIPT,
     .summary = "Lists the loaded modules: none.", .tips = TIP_UNORDERED},
    HELP_ROW("module", 0, "5.0.0"),
};
/* clang-format on */
COMMAND_FAMILY("server", rows);
