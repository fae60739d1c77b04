#include "script/run.h"

#include "base/clock.h"
#include "config/process.h"
#include "config/scripting.h"
#include "dispatch/admission.h"
#include "notify/monitor.h"
#include "script/convert.h"
#include "script/formats.h"

enum {
    WATCH_INTERVAL = 1000, /* in Lua instructions: a few microseconds */
    LOADING_LIMIT_MS = 500,
    LEVELS_SEARCHED = 200, /* for an error's line; reaching each takes a walk from the top */
    /* A run that leaves more garbage than this, and than there was before, has it collected. */
    GARBAGE_LEFT_ALONE = 4 * 1024 * 1024,
};

/* These stay at the bottom of an interpreter's stack from its first run on. */
enum {
    SLOT_ERROR_HANDLER = 1,
    SLOT_GLOBALS,
    SLOT_KEYS_NAME,
    SLOT_ARGV_NAME,
    FIXED_SLOTS = SLOT_ARGV_NAME
};

ScriptRun *running_script;

/* The watchdog. */

static bool holds_too_much(lua_State *lua, const Vm *vm) {
    if (LIKELY(vm->bytes <= (size_t)scripting_settings.memory_limit)) return false;
    lua_gc(lua, LUA_GCCOLLECT, 0);
    return vm->bytes > (size_t)scripting_settings.memory_limit;
}

const char *run_busy_refusal(void) {
#define BUSY(kill)                                                                                 \
    WITH_SERVER_NAME("BUSY ",                                                                      \
                     " is busy running a script. You can only call " kill " or SHUTDOWN NOSAVE.")
    return running_script->routine->name ? BUSY("FUNCTION KILL") : BUSY("SCRIPT KILL");
}

/* The time counts from the watchdog's first look, so most runs never read the clock. */
static void watch_time(ScriptRun *run) {
    int64_t now = clock_monotonic_ms();
    if (!run->watched_since_ms) run->watched_since_ms = now;
    int64_t elapsed = now - run->watched_since_ms;
    int64_t threshold = scripting_settings.busy_threshold_ms;
    if (!run->call) {
        if (elapsed > LOADING_LIMIT_MS) run->abort_reason = "ERR FUNCTION LOAD timeout";
    } else if (threshold && elapsed >= threshold && now != run->served_at_ms) {
        executor_serve_while_busy(run_busy_refusal());
        run->served_at_ms = clock_monotonic_ms();
    }
}

static void watch(lua_State *lua, lua_Debug *unused) {
    ScriptRun *run = run_of(lua);
    if (!run->abort_reason) watch_time(run);
    if (run_is_too_deep(run)) run->abort_reason = "ERR C stack overflow";
    if (!run->abort_reason && holds_too_much(lua, run->routine->vm)) {
        run->abort_reason = "ERR " ERROR_NO_MEMORY;
    }
    if (LIKELY(!run->abort_reason)) return;
    /* From now on every instruction fails, so catching the error gains the script nothing. */
    lua_sethook(lua, watch, LUA_MASKCOUNT, 1);
    run_raise(lua, run->abort_reason);
}

void run_kill(Call *call, bool as_function) {
    ScriptRun *run = running_script;
    if (!run) {
        reply_error(call->reply, "NOTBUSY No scripts in execution right now.");
    } else if (client_is(run->call->client, CLIENT_PRIMARY)) {
        reply_error(call->reply, "UNKILLABLE The busy script was sent by a master instance in the "
                                 "context of replication and cannot be killed.");
    } else if (run->wrote) {
        reply_error(call->reply,
                    "UNKILLABLE Sorry the script already executed write commands against the "
                    "dataset. You can either wait the script termination or kill the server in a "
                    "hard way using the SHUTDOWN NOSAVE command.");
    } else if (as_function != (run->routine->name != NULL)) {
        reply_error(call->reply, run_busy_refusal());
    } else {
        run->abort_reason = as_function ? "ERR Script killed by user with FUNCTION KILL."
                                        : "ERR Script killed by user with SCRIPT KILL.";
        reply_ok(call->reply);
    }
}

/* Errors. */

/* The line of a routine that has code on only one, or zero. */
static int only_line(lua_State *lua, const Routine *routine) {
    lua_Debug function;
    lua_rawgeti(lua, LUA_REGISTRYINDEX, routine->function);
    lua_getinfo(lua, ">L", &function);
    int line = 0, count = 0;
    if (lua_istable(lua, -1)) {
        for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1), count++) {
            line = (int)lua_tointeger(lua, -2);
        }
    }
    lua_pop(lua, 1);
    return count == 1 ? line : 0;
}

/* The message handler: it sees the stack before it unwinds. After `return server.call(...)` no
 * frame of the script's is left, because LuaJIT drops the caller of any tail call. */
static int note_error_line(lua_State *lua) {
    lua_Debug frame;
    for (int level = 0; level < LEVELS_SEARCHED && lua_getstack(lua, level, &frame); level++) {
        lua_getinfo(lua, "l", &frame);
        if (frame.currentline <= 0) continue;
        run_of(lua)->error_line = frame.currentline;
        break;
    }
    return 1;
}

/* Appends the text of the error on top of the stack. Returns whether it is a command's error,
 * which the statistics have counted already. */
static bool describe_error(lua_State *lua, const ScriptRun *run, Buffer *text) {
    int error = lua_gettop(lua);
    if (run->abort_reason) {
        buffer_append(text, slice_of(run->abort_reason));
    } else if (lua_istable(lua, error)) {
        bool has_text = push_field(lua, error, S("err")) == LUA_TSTRING;
        buffer_append(text, slice_of(has_text ? lua_tostring(lua, -1) : "ERR unknown error"));
        return convert_error_is_counted(lua, error);
    } else if (lua_isboolean(lua, error)) {
        buffer_printf(text, "ERR %s", lua_toboolean(lua, error) ? "true" : "false");
    } else {
        buffer_printf(text, "ERR %s",
                      lua_isstring(lua, error) ? lua_tostring(lua, error)
                                               : luaL_typename(lua, error));
    }
    return false;
}

static COLD void reply_failure(lua_State *lua, const ScriptRun *run) {
    Buffer text = {0};
    bool counted = describe_error(lua, run, &text);
    int line = run->error_line ? run->error_line : only_line(lua, run->routine);
    buffer_printf(&text, " script: on %s:%.*s.", run->routine->vm->chunk_name,
                  SLICE_PRINT(line ? INTEGER_TEXT(line) : S("?")));
    convert_reply_error(run->call, buffer_slice(&text), counted);
    buffer_free(&text);
}

/* Running. */

static NOINLINE void prepare_interpreter(lua_State *lua) {
    lua_pushcfunction(lua, note_error_line);
    lua_getfield(lua, LUA_REGISTRYINDEX, VM_GLOBALS);
    lua_pushliteral(lua, "KEYS");
    lua_pushliteral(lua, "ARGV");
    lua_sethook(lua, watch, LUA_MASKCOUNT, WATCH_INTERVAL);
}

static lua_State *push_routine(const Routine *routine) {
    lua_State *lua = routine->vm->lua;
    if (UNLIKELY(lua_gettop(lua) == 0)) prepare_interpreter(lua);
    lua_rawgeti(lua, LUA_REGISTRYINDEX, routine->function);
    return lua;
}

/* Calls what push_routine() pushed, and leaves its result or error in its place. */
static bool execute(lua_State *lua, ScriptRun *run) {
    Vm *vm = run->routine->vm;
    run->stack_start = __builtin_frame_address(0);
    running_script = vm->run = run;
    /* The limit is on what is alive, and garbage may be as much again. */
    vm->ceiling = 2 * (size_t)scripting_settings.memory_limit;
    int status = lua_pcall(lua, lua_gettop(lua) - FIXED_SLOTS - 1, 1, SLOT_ERROR_HANDLER);
    vm->ceiling = 0;
    running_script = vm->run = NULL;
    return status == 0 && !run->abort_reason;
}

static void set_global(lua_State *lua, int name_slot) {
    lua_pushvalue(lua, name_slot);
    lua_insert(lua, -2);
    lua_rawset(lua, SLOT_GLOBALS);
}

/* Leaves nothing of the run for the next one to see. */
static void clean_up(lua_State *lua, const ScriptRun *run, size_t bytes_before) {
    Vm *vm = run->routine->vm;
    lua_settop(lua, FIXED_SLOTS);
    if (UNLIKELY(run->abort_reason)) lua_sethook(lua, watch, LUA_MASKCOUNT, WATCH_INTERVAL);
    vm_trim_scratch(vm);
    if (UNLIKELY(run->configured_json)) json_forget_settings(lua);
    if (UNLIKELY(vm->bytes > 2 * bytes_before + GARBAGE_LEFT_ALONE || run->abort_reason)) {
        for (int name = SLOT_KEYS_NAME; name <= SLOT_ARGV_NAME; name++) {
            lua_pushnil(lua);
            set_global(lua, name);
        }
        vm_collect(vm);
    }
    vm_publish_size(vm);
}

/* A routine that declares its flags is judged as one command would be, before it starts. */
static bool admit(Call *call, unsigned script_flags) {
    bool writes = !(script_flags & SCRIPT_NO_WRITES);
    if (writes && (call->command->flags & CMD_READONLY)) {
        return call_fail(call, "ERR Can not execute a script with write flag using *_ro command.");
    }
    unsigned flags = (writes ? CMD_WRITE : 0) |
                     (script_flags & SCRIPT_ALLOW_STALE ? CMD_STALE : 0) |
                     (writes && !(script_flags & SCRIPT_ALLOW_OOM) ? CMD_DENYOOM : 0);
    return admission_judge_in_script(call, flags);
}

static void push_strings(lua_State *lua, const Slice *strings, size_t count) {
    lua_createtable(lua, (int)count, 0);
    for (size_t i = 0; i < count; i++) {
        push_slice(lua, strings[i]);
        lua_rawseti(lua, -2, (int)i + 1);
    }
}

void run_routine(Call *call, const Routine *routine, size_t key_count) {
    enum { FIRST_KEY = 3 };
    if (!(routine->flags & SCRIPT_UNDECLARED) && !admit(call, routine->flags)) return;
    /* Monitors see the script before the commands that it calls. */
    if (UNLIKELY(server_states & SERVER_MONITORED)) monitor_show(call);

    size_t bytes_before = routine->vm->bytes;
    lua_State *lua = push_routine(routine);
    push_strings(lua, call->argv + FIRST_KEY, key_count);
    if (!routine->name) set_global(lua, SLOT_KEYS_NAME);
    push_strings(lua, call->argv + FIRST_KEY + key_count, call->argc - FIRST_KEY - key_count);
    if (!routine->name) set_global(lua, SLOT_ARGV_NAME);

    ScriptRun run = {routine, call, .audience = FOR_ALL, .protocol = 2,
                     .read_only = (routine->flags & SCRIPT_NO_WRITES) ||
                                  (call->command->flags & CMD_READONLY)};
    int db = call->scope->db;
    if (LIKELY(execute(lua, &run))) {
        convert_to_reply(lua, call, run.protocol);
    } else {
        reply_failure(lua, &run);
    }
    call->scope->db = db;
    clean_up(lua, &run, bytes_before);
}

bool run_loader(const Routine *loader, struct Library *library, Buffer *error) {
    size_t bytes_before = loader->vm->bytes;
    lua_State *lua = push_routine(loader);
    ScriptRun run = {loader, .library = library};
    bool succeeded = execute(lua, &run);
    if (!succeeded) describe_error(lua, &run, error);
    clean_up(lua, &run, bytes_before);
    return succeeded;
}
