/* EVAL, EVALSHA and SCRIPT. */
#include "commands/scripts.h"
#include "script/cache.h"

#define ERROR_NO_SCRIPT "NOSCRIPT No matching script."

static bool arg_key_count(Call *call, int64_t *count) {
    return arg_integer(call, call->argv[2], count) && check_key_count(call, *count);
}

static void eval(Call *call) {
    int64_t key_count;
    if (!arg_key_count(call, &key_count)) return;
    const Script *script = script_obtain(call->reply, call->argv[1], false);
    if (script) run_routine(call, &script->routine, (size_t)key_count);
}

static void evalsha(Call *call) {
    int64_t key_count = 0;
    if (call->argv[1].length == SHA1_DIGITS && !arg_key_count(call, &key_count)) return;
    Script *script = script_find(call->argv[1]);
    if (!script) {
        reply_error(call->reply, ERROR_NO_SCRIPT);
        return;
    }
    script_touch(script);
    run_routine(call, &script->routine, (size_t)key_count);
}

static void script_load(Call *call) {
    const Script *script = script_obtain(call->reply, call->argv[2], true);
    if (script) reply_bulk(call->reply, (Slice){script->digest, SHA1_DIGITS});
}

static void script_exists(Call *call) {
    reply_array(call->reply, call->argc - 2);
    for (size_t i = 2; i < call->argc; i++)
        reply_integer(call->reply, script_find(call->argv[i]) != NULL);
}

static void script_show(Call *call) {
    const Script *script = script_find(call->argv[2]);
    if (script) {
        reply_bulk(call->reply, script->source.name);
    } else {
        reply_error(call->reply, ERROR_NO_SCRIPT);
    }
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
#define ON_CACHE MANAGES_SCRIPTS | CMD_STALE, ACL_SCRIPTING, NO_KEYS

static Command rows[] = {
    {"eval", eval, WRITING_SCRIPT, "2.6.0", "script" SCRIPT_ARGUMENTS, "Runs a Lua script, atomically."},
    {"eval_ro", eval, READING_SCRIPT, "7.0.0", "script" SCRIPT_ARGUMENTS,
     "Runs a Lua script that may not write."},
    {"evalsha", evalsha, WRITING_SCRIPT, "2.6.0", "sha1" SCRIPT_ARGUMENTS,
     "Runs a cached script, named by its digest."},
    {"evalsha_ro", evalsha, READING_SCRIPT, "7.0.0", "sha1" SCRIPT_ARGUMENTS,
     "Runs a cached script that may not write."},

    CONTAINER_ROW("script", "2.6.0", "Manages the cache of Lua scripts."),
    {"script|load", script_load, 3, ON_CACHE, "2.6.0", "script",
     "Caches a script until the next flush, and gives its digest.",
     .tips = TIP_ROUTE("all_nodes", "all_succeeded")},
    {"script|exists", script_exists, -3, ON_CACHE, "2.6.0", "sha1 ...",
     "Says which of these scripts are cached.", .tips = TIP_ROUTE("all_shards", "agg_logical_and")},
    {"script|show", script_show, 3, ON_CACHE, "8.0.0", "sha1", "Gives a cached script's text."},
    {"script|flush", script_flush, -2, ON_CACHE, "2.6.0", "[ASYNC|SYNC]", "Empties the cache.",
     .tips = TIP_ROUTE("all_nodes", "all_succeeded")},
    {"script|kill", script_kill, 2, MANAGES_SCRIPTS | CMD_ALLOW_BUSY, ACL_SCRIPTING, NO_KEYS, "2.6.0",
     "", "Ends the busy script, if it has not written.",
     .tips = TIP_ROUTE("all_shards", "one_succeeded")},
    HELP_ROW("script", ACL_SCRIPTING, "5.0.0"),
};
/* clang-format on */
COMMAND_FAMILY("scripting", rows);
