/* Commands about the server itself. */
#include "base/version.h"
#include "commands/arguments.h"
#include "engine/monitor.h"

static void info(Call *call) {
    Buffer text = {0};
    engine_hooks.write_info(&text, call->argv + 1, call->argc - 1);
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
    static const char *const names[] = {"save", "nosave", "now", "force", "abort", "safe"};
    enum { SAFE = SHUTDOWN_ABORT << 1 }; /* concerns only a cluster */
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
        engine_hooks.shut_down(call, options & ~(unsigned)SAFE);
    }
}

static void lolwut(Call *call) {
    reply_verbatim(call->reply, S("Brisk ver. " BRISK_VERSION "\n"));
}

static void module_list(Call *call) {
    reply_array(call->reply, 0);
}

/* clang-format off */
#define ADMINISTERS (CMD_ADMIN | CMD_NOSCRIPT | CMD_ANYTIME | CMD_EXCLUSIVE)

static Command rows[] = {
    {"info", info, -1, CMD_ANYTIME | CMD_EXCLUSIVE, ACL_DANGEROUS, NO_KEYS, "1.0.0", "[section ...]",
     "Reports the server's state and statistics.", .tips = TIP_VARIES " " TIP_ROUTE("all_shards", "special")},
    {"time", tell_time, 1, CMD_ANYTIME | CMD_FAST, 0, NO_KEYS, "2.6.0", "",
     "Reads the server's clock, as seconds and microseconds.", .tips = TIP_VARIES},
    {"monitor", monitor, 1, ADMINISTERS, 0, NO_KEYS, "1.0.0", "", "Shows every command as it runs."},
    {"shutdown", shut_down, -1, ADMINISTERS | CMD_NO_MULTI | CMD_ALLOW_BUSY, 0, NO_KEYS, "1.0.0",
     "[NOSAVE|SAVE] [NOW] [FORCE] [ABORT]", "Stops the server."},
    {"lolwut", lolwut, -1, CMD_READONLY | CMD_FAST, 0, NO_KEYS, "5.0.0", "[VERSION version]",
     "Says which version this is."},
    CONTAINER_ROW("module", "4.0.0", "Answers for modules, of which Brisk loads none."),
    {"module|list", module_list, 2, CMD_ADMIN | CMD_NOSCRIPT, 0, NO_KEYS, "4.0.0", "",
     "Lists the loaded modules: none.", .tips = TIP_UNORDERED},
    HELP_ROW("module", 0, "5.0.0"),
};
/* clang-format on */
COMMAND_FAMILY("server", rows);
