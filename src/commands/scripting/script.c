/* EVAL, EVALSHA and SCRIPT. */
#include "commands/scripting/scripts.h"
#include "script/cache.h"
#include "script/run.h"
#include "script/sha1.h"

#define ERROR_NO_SCRIPT "NOSCRIPT No matching script."

static bool arg_key_count(Call *call, int64_t *count) {
    return arg_integer(call, call->argv[2], count) && check_key_count(call, *count);
}

static void eval(Call *call) {
    int64_t key_count;
    if (!arg_key_count(call, &key_count)) return;
    Routine *script = script_obtain(call->reply, call->argv[1]);
    if (script) run_routine(call, script, (size_t)key_count);
}

static void evalsha(Call *call) {
    int64_t key_count = 0;
    if (call->argv[1].length == SHA1_DIGITS && !arg_key_count(call, &key_count)) return;
    Routine *script = script_find(call->argv[1]);
    if (script) {
        run_routine(call, script, (size_t)key_count);
    } else {
        reply_error(call->reply, ERROR_NO_SCRIPT);
    }
}

static void script_load(Call *call) {
    script_keep(call->reply, call->argv[2]);
}

static void script_exists(Call *call) {
    reply_array(call->reply, call->argc - 2);
    for (size_t i = 2; i < call->argc; i++)
        reply_integer(call->reply, script_is_cached(call->argv[i]));
}

static void script_show(Call *call) {
    if (!script_reply_source(call->reply, call->argv[2])) reply_error(call->reply, ERROR_NO_SCRIPT);
}

static void script_flush(Call *call) {
    if (!is_flush_mode(call)) {
        reply_error(call->reply, "ERR SCRIPT FLUSH only support SYNC|ASYNC option");
        return;
    }
    scripts_flush();
    reply_ok(call->reply);
}

static void script_kill(Call *call) {
    run_kill(call, false);
}

/* clang-format off */
static Command rows[] = {
    {.name = "eval", .run = eval, .arity = -3, .since = "2.6.0",
     .syntax = "script" SCRIPT_ARGUMENTS,
     .flags = SCRIPT_ROW_FLAGS | CMD_MAY_REPLICATE,
     .categories = ACL_SCRIPTING, .keys = {KEYS_COUNTED_AT(2, 1, IS_READ_AND_UPDATED)},
     .summary = "Runs a Lua script, atomically."},
    {.name = "eval_ro", .run = eval, .arity = -3, .since = "7.0.0",
     .syntax = "script" SCRIPT_ARGUMENTS,
     .flags = SCRIPT_ROW_FLAGS | CMD_READONLY,
     .categories = ACL_SCRIPTING, .keys = {KEYS_COUNTED_AT(2, 1, IS_READ)},
     .summary = "Runs a Lua script that may not write."},
    {.name = "evalsha", .run = evalsha, .arity = -3, .since = "2.6.0",
     .syntax = "sha1" SCRIPT_ARGUMENTS,
     .flags = SCRIPT_ROW_FLAGS | CMD_MAY_REPLICATE,
     .categories = ACL_SCRIPTING, .keys = {KEYS_COUNTED_AT(2, 1, IS_READ_AND_UPDATED)},
     .summary = "Runs a cached script, named by its digest."},
    {.name = "evalsha_ro", .run = evalsha, .arity = -3, .since = "7.0.0",
     .syntax = "sha1" SCRIPT_ARGUMENTS,
     .flags = SCRIPT_ROW_FLAGS | CMD_READONLY,
     .categories = ACL_SCRIPTING, .keys = {KEYS_COUNTED_AT(2, 1, IS_READ)},
     .summary = "Runs a cached script that may not write."},
    CONTAINER_ROW("script", "2.6.0", "Manages the cache of Lua scripts."),
    {.name = "script|load", .run = script_load, .arity = 3, .since = "2.6.0", .syntax = "script",
     .flags = CMD_NOSCRIPT | CMD_STALE, .categories = ACL_SCRIPTING,
     .summary = "Caches a script until the next flush, and gives its digest.",
     .tips = TIP_ROUTE("all_nodes", "all_succeeded")},
    {.name = "script|exists", .run = script_exists, .arity = -3, .since = "2.6.0",
     .syntax = "sha1 ...",
     .flags = CMD_NOSCRIPT | CMD_STALE, .categories = ACL_SCRIPTING,
     .summary = "Says which of these scripts are cached.",
     .tips = TIP_ROUTE("all_shards", "agg_logical_and")},
    {.name = "script|show", .run = script_show, .arity = 3, .since = "8.0.0", .syntax = "sha1",
     .flags = CMD_NOSCRIPT | CMD_STALE, .categories = ACL_SCRIPTING,
     .summary = "Gives a cached script's text."},
    {.name = "script|flush", .run = script_flush, .arity = -2, .since = "2.6.0",
     .syntax = "[ASYNC|SYNC]",
     .flags = CMD_NOSCRIPT | CMD_EXCLUSIVE | CMD_STALE, .categories = ACL_SCRIPTING,
     .summary = "Empties the cache.", .tips = TIP_ROUTE("all_nodes", "all_succeeded")},
    {.name = "script|kill", .run = script_kill, .arity = 2, .since = "2.6.0",
     .flags = CMD_NOSCRIPT | CMD_EXCLUSIVE | CMD_ALLOW_BUSY, .categories = ACL_SCRIPTING,
     .summary = "Ends the busy script, if it has not written.",
     .tips = TIP_ROUTE("all_shards", "one_succeeded")},
    HELP_ROW("script", ACL_SCRIPTING, "5.0.0"),
};
/* clang-format on */
COMMAND_FAMILY("scripting", rows);
