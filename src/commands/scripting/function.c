/* FCALL and FUNCTION. */
#include "base/clock.h"
#include "base/glob.h"
#include "commands/scripting/scripts.h"
#include "persist/payload.h"
#include "script/catalog.h"

static void fcall(Call *call) {
    Function *function = catalog_find_function(call->argv[1]);
    int64_t key_count;
    if (!function) {
        reply_error(call->reply, "ERR Function not found");
    } else if (!parse_int64(call->argv[2], &key_count)) {
        reply_error(call->reply, "ERR Bad number of keys provided");
    } else if (check_key_count(call, key_count)) {
        Routine *routine = function_routine(call->reply, function);
        if (routine) run_routine(call, routine, (size_t)key_count);
    }
}

static void fail_with(Call *call, Buffer *error) {
    reply_error_slice(call->reply, buffer_slice(error));
    buffer_free(error);
}

static void function_load(Call *call) {
    LibraryPolicy policy = LIBRARIES_APPEND;
    for (size_t i = 2; i < call->argc - 1; i++) {
        if (!slice_is(call->argv[i], "replace")) {
            reply_errorf(call->reply, "ERR Unknown option given: %.*s", SLICE_PRINT(call->argv[i]));
            return;
        }
        policy = LIBRARIES_REPLACE;
    }
    Buffer error = {0};
    const Library *library = catalog_load(call->argv[call->argc - 1], policy, &error);
    if (!library) {
        fail_with(call, &error);
        return;
    }
    scope_changed(call->scope, 1);
    reply_text(call->reply, library->name);
}

static void function_delete(Call *call) {
    if (!catalog_delete(call->argv[2])) {
        reply_error(call->reply, "ERR Library not found");
        return;
    }
    scope_changed(call->scope, 1);
    reply_ok(call->reply);
}

static void function_flush(Call *call) {
    if (call->argc > 3) {
        call_fail_subcommand(call);
    } else if (!is_flush_mode(call)) {
        reply_error(call->reply, "ERR FUNCTION FLUSH only supports SYNC|ASYNC option");
    } else {
        libraries_clear();
        scope_changed(call->scope, 1);
        reply_ok(call->reply);
    }
}

static void function_dump(Call *call) {
    Buffer payload = payload_of_libraries();
    reply_bulk(call->reply, buffer_slice(&payload));
    buffer_free(&payload);
}

static bool arg_restore_policy(Call *call, Slice word, LibraryPolicy *policy) {
    static const char *const names[] = {[LIBRARIES_APPEND] = "append",
                                        [LIBRARIES_REPLACE] = "replace",
                                        [LIBRARIES_FLUSH] = "flush"};
    for (*policy = 0; *policy < COUNT_OF(names); ++*policy) {
        if (slice_is(word, names[*policy])) return true;
    }
    return call_fail(
        call, "ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.");
}

static void function_restore(Call *call) {
    if (call->argc > 4) {
        call_fail_subcommand(call);
        return;
    }
    LibraryPolicy policy = LIBRARIES_APPEND;
    if (call->argc == 4 && !arg_restore_policy(call, call->argv[3], &policy)) return;
    Buffer error = {0};
    if (!payload_restore_libraries(call->argv[2], policy, &error)) {
        fail_with(call, &error);
        return;
    }
    scope_changed(call->scope, 1);
    reply_ok(call->reply);
}

static void describe_function(Reply *reply, const Function *function) {
    reply_map(reply, 3);
    reply_text(reply, "name");
    reply_text(reply, function->routine.name);
    reply_text(reply, "description");
    if (function->description) {
        reply_text(reply, function->description);
    } else {
        reply_null(reply);
    }
    reply_text(reply, "flags");
    reply_set(reply, (size_t)__builtin_popcount(function->routine.flags));
    for (unsigned bit = 0; script_flag_names[bit]; bit++) {
        if (function->routine.flags >> bit & 1) reply_status(reply, script_flag_names[bit]);
    }
}

static void describe_library(Reply *reply, const Library *library, bool with_code) {
    reply_map(reply, with_code ? 4 : 3);
    reply_text(reply, "library_name");
    reply_text(reply, library->name);
    reply_text(reply, "engine");
    reply_text(reply, "LUA");
    reply_text(reply, "functions");
    ReplyGap header = reply_leave_gap(reply);
    size_t count = 0;
    LIST_FOR_EACH (node, &library->functions) {
        describe_function(reply, CONTAINER_OF(node, Function, node));
        count++;
    }
    reply_fill_array(reply, header, count);
    if (!with_code) return;
    reply_text(reply, "library_code");
    reply_bulk(reply, library->source);
}

static void function_list(Call *call) {
    bool with_code = false;
    const Slice *pattern = NULL;
    for (size_t i = 2; i < call->argc; i++) {
        if (!with_code && slice_is(call->argv[i], "withcode")) {
            with_code = true;
        } else if (pattern || !slice_is(call->argv[i], "libraryname")) {
            reply_errorf(call->reply, "ERR Unknown argument %.*s", SLICE_PRINT(call->argv[i]));
            return;
        } else if (++i < call->argc) {
            pattern = &call->argv[i];
        } else {
            reply_error(call->reply, "ERR library name argument was not given");
            return;
        }
    }
    ReplyGap header = reply_leave_gap(call->reply);
    size_t count = 0;
    for (const Library *library = NULL; (library = catalog_next(library));) {
        if (pattern && !glob_match_nocase(*pattern, slice_of(library->name))) continue;
        describe_library(call->reply, library, with_code);
        count++;
    }
    reply_fill_array(call->reply, header, count);
}

static void describe_run(Reply *reply, const ScriptRun *run) {
    reply_map(reply, 3);
    reply_text(reply, "name");
    reply_text(reply, run->routine->name);
    reply_text(reply, "command");
    reply_array(reply, run->call->argc);
    for (size_t i = 0; i < run->call->argc; i++) reply_bulk(reply, run->call->argv[i]);
    reply_text(reply, "duration_ms");
    reply_integer(reply, clock_monotonic_ms() - run->watched_since_ms);
}

static void function_stats(Call *call) {
    Reply *reply = call->reply;
    if (busy_script && !busy_script->routine->name) {
        reply_error(reply, run_busy_refusal());
        return;
    }
    reply_map(reply, 2);
    reply_text(reply, "running_script");
    if (busy_script) {
        describe_run(reply, busy_script);
    } else {
        reply_null(reply);
    }
    reply_text(reply, "engines");
    reply_map(reply, 1);
    reply_text(reply, "LUA");
    reply_map(reply, 2);
    reply_text(reply, "libraries_count");
    reply_integer(reply, gauge_value(GAUGE_LIBRARIES));
    reply_text(reply, "functions_count");
    reply_integer(reply, gauge_value(GAUGE_FUNCTIONS));
}

static void function_kill(Call *call) {
    run_kill(call, true);
}

/* clang-format off */
static Command rows[] = {
    {.name = "fcall", .run = fcall, .arity = -3, .since = "7.0.0",
     .syntax = "function" SCRIPT_ARGUMENTS,
     .flags = SCRIPT_ROW_FLAGS | CMD_MAY_REPLICATE,
     .categories = ACL_SCRIPTING, .keys = {KEYS_COUNTED_AT(2, 1, IS_READ_AND_UPDATED)},
     .summary = "Runs a library's function, atomically."},
    {.name = "fcall_ro", .run = fcall, .arity = -3, .since = "7.0.0",
     .syntax = "function" SCRIPT_ARGUMENTS,
     .flags = SCRIPT_ROW_FLAGS | CMD_READONLY,
     .categories = ACL_SCRIPTING, .keys = {KEYS_COUNTED_AT(2, 1, IS_READ)},
     .summary = "Runs a function that is flagged no-writes."},
    CONTAINER_ROW("function", "7.0.0", "Manages libraries of Lua functions."),
    {.name = "function|load", .run = function_load, .arity = -3, .since = "7.0.0",
     .syntax = "[REPLACE] code",
     .flags = CMD_NOSCRIPT | CMD_EXCLUSIVE | CMD_WRITE | CMD_DENYOOM, .categories = ACL_SCRIPTING,
     .summary = "Installs a library, and gives its name.",
     .tips = TIP_ROUTE("all_shards", "all_succeeded")},
    {.name = "function|delete", .run = function_delete, .arity = 3, .since = "7.0.0",
     .syntax = "library",
     .flags = CMD_NOSCRIPT | CMD_EXCLUSIVE | CMD_WRITE, .categories = ACL_SCRIPTING,
     .summary = "Removes a library with its functions.",
     .tips = TIP_ROUTE("all_shards", "all_succeeded")},
    {.name = "function|flush", .run = function_flush, .arity = -2, .since = "7.0.0",
     .syntax = "[ASYNC|SYNC]",
     .flags = CMD_NOSCRIPT | CMD_EXCLUSIVE | CMD_WRITE, .categories = ACL_SCRIPTING,
     .summary = "Removes every library.", .tips = TIP_ROUTE("all_shards", "all_succeeded")},
    {.name = "function|dump", .run = function_dump, .arity = 2, .since = "7.0.0",
     .flags = CMD_NOSCRIPT | CMD_EXCLUSIVE, .categories = ACL_SCRIPTING,
     .summary = "Serialises every library."},
    {.name = "function|restore", .run = function_restore, .arity = -3, .since = "7.0.0",
     .syntax = "payload [FLUSH|APPEND|REPLACE]",
     .flags = CMD_NOSCRIPT | CMD_EXCLUSIVE | CMD_WRITE | CMD_DENYOOM, .categories = ACL_SCRIPTING,
     .summary = "Installs all the libraries of a dump, or none.",
     .tips = TIP_ROUTE("all_shards", "all_succeeded")},
    {.name = "function|list", .run = function_list, .arity = -2, .since = "7.0.0",
     .syntax = "[LIBRARYNAME pattern] [WITHCODE]",
     .flags = CMD_NOSCRIPT | CMD_EXCLUSIVE, .categories = ACL_SCRIPTING,
     .summary = "Describes the libraries and their functions.", .tips = TIP_UNORDERED},
    {.name = "function|stats", .run = function_stats, .arity = 2, .since = "7.0.0",
     .flags = CMD_NOSCRIPT | CMD_EXCLUSIVE | CMD_ALLOW_BUSY, .categories = ACL_SCRIPTING,
     .summary = "Describes the busy function, and counts what is installed.",
     .tips = TIP_VARIES " " TIP_ROUTE("all_shards", "special")},
    {.name = "function|kill", .run = function_kill, .arity = 2, .since = "7.0.0",
     .flags = CMD_NOSCRIPT | CMD_EXCLUSIVE | CMD_ALLOW_BUSY, .categories = ACL_SCRIPTING,
     .summary = "Ends the busy function, if it has not written.",
     .tips = TIP_ROUTE("all_shards", "one_succeeded")},
    HELP_ROW("function", ACL_SCRIPTING, "7.0.0"),
};
/* clang-format on */
COMMAND_FAMILY("scripting", rows);
