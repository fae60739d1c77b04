/* COMMANDLOG, and SLOWLOG, which is its slow log by another name. */
#include "stats/commandlog.h"

#include "commands/common/arguments.h"

enum { USUAL_ENTRIES = 10 };

static bool arg_kind(Call *call, Slice word, CommandLogKind *kind) {
    static const char *const names[COMMAND_LOG_KINDS] = {"slow", "large-request", "large-reply"};
    for (*kind = 0; *kind < COMMAND_LOG_KINDS; ++*kind) {
        if (slice_is(word, names[*kind])) return true;
    }
    return call_fail(call,
                     "ERR type should be one of the following: slow, large-request, large-reply");
}

static bool arg_entries(Call *call, Slice word, int64_t *count) {
    return arg_between(call, word, -1, INT64_MAX, "ERR count should be greater than or equal to -1",
                       count);
}

static void reply_newest(Reply *reply, const CommandLog *log, int64_t wanted) {
    size_t count = MIN((size_t)wanted, log->count);
    reply_array(reply, count);
    for (const ListNode *node = log->entries.previous; count--; node = node->previous) {
        const CommandLogEntry *entry = CONTAINER_OF(node, CommandLogEntry, node);
        reply_array(reply, 6);
        reply_integer(reply, entry->id);
        reply_integer(reply, entry->unix_seconds);
        reply_integer(reply, entry->measure);
        reply_array(reply, entry->argc);
        for (size_t i = 0; i < entry->argc + 2; i++) reply_bulk(reply, entry->argv[i]);
    }
}

static void commandlog_get(Call *call) {
    int64_t count;
    CommandLogKind kind;
    if (!arg_entries(call, call->argv[2], &count) || !arg_kind(call, call->argv[3], &kind)) return;
    reply_newest(call->reply, &command_logs[kind], count);
}

static void slowlog_get(Call *call) {
    int64_t count = USUAL_ENTRIES;
    if (call->argc > 3) {
        call_fail_subcommand(call);
    } else if (call->argc == 2 || arg_entries(call, call->argv[2], &count)) {
        reply_newest(call->reply, &command_logs[COMMAND_LOG_SLOW], count);
    }
}

static void length(Call *call) {
    CommandLogKind kind = COMMAND_LOG_SLOW;
    if (call->argc == 3 && !arg_kind(call, call->argv[2], &kind)) return;
    reply_integer(call->reply, (int64_t)command_logs[kind].count);
}

static void reset(Call *call) {
    CommandLogKind kind = COMMAND_LOG_SLOW;
    if (call->argc == 3 && !arg_kind(call, call->argv[2], &kind)) return;
    commandlog_trim(kind, 0);
    reply_ok(call->reply);
}

/* clang-format off */
#define KIND "<SLOW|LARGE-REQUEST|LARGE-REPLY>"
#define GET_TIPS "request_policy:all_nodes " TIP_VARIES
#define LEN_TIPS TIP_ROUTE("all_nodes", "agg_sum") " " TIP_VARIES
#define RESET_TIPS TIP_ROUTE("all_nodes", "all_succeeded")

static Command rows[] = {
    CONTAINER_ROW("commandlog", "8.1.0", "Shows the commands that were slow or large."),
    {.name = "commandlog|get", .run = commandlog_get, .arity = 4, .since = "8.1.0",
     .syntax = "count " KIND,
     .flags = CMD_ADMIN | CMD_ANYTIME | CMD_EXCLUSIVE,
     .summary = "Shows a log's newest entries; -1 for all.", .tips = GET_TIPS},
    {.name = "commandlog|len", .run = length, .arity = 3, .since = "8.1.0", .syntax = KIND,
     .flags = CMD_ADMIN | CMD_ANYTIME | CMD_EXCLUSIVE,
     .summary = "Counts a log's entries.", .tips = LEN_TIPS},
    {.name = "commandlog|reset", .run = reset, .arity = 3, .since = "8.1.0", .syntax = KIND,
     .flags = CMD_ADMIN | CMD_ANYTIME | CMD_EXCLUSIVE,
     .summary = "Empties a log.", .tips = RESET_TIPS},
    HELP_ROW("commandlog", 0, "8.1.0"),
    CONTAINER_ROW("slowlog", "2.2.12", "Shows the commands that were slow."),
    {.name = "slowlog|get", .run = slowlog_get, .arity = -2, .since = "2.2.12",
     .syntax = "[count]",
     .flags = CMD_ADMIN | CMD_ANYTIME | CMD_EXCLUSIVE,
     .summary = "Shows the newest entries, ten unless told; -1 for all.", .tips = GET_TIPS},
    {.name = "slowlog|len", .run = length, .arity = 2, .since = "2.2.12",
     .flags = CMD_ADMIN | CMD_ANYTIME | CMD_EXCLUSIVE,
     .summary = "Counts the entries.", .tips = LEN_TIPS},
    {.name = "slowlog|reset", .run = reset, .arity = 2, .since = "2.2.12",
     .flags = CMD_ADMIN | CMD_ANYTIME | CMD_EXCLUSIVE,
     .summary = "Empties the log.", .tips = RESET_TIPS},
    HELP_ROW("slowlog", 0, "6.2.0"),
};
/* clang-format on */
COMMAND_FAMILY("server", rows);
