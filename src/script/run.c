#include "script/run.h"

#include "base/clock.h"
#include "config/process.h"
#include "config/scripting.h"
#include "dispatch/admission.h"
#include "dispatch/routing.h"
#include "notify/monitor.h"
#include "script/confinement.h"
#include "script/convert.h"
#include "script/formats.h"
#include "script/isolation.h"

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

ScriptRun *busy_script;

/* The watchdog. */

/* Returns the sum over all runs of its kind. */
static size_t note_live_bytes(ScriptRun *run, size_t bytes) {
    static _Atomic size_t of_scripts, of_functions;
    size_t growth = bytes - run->live_bytes;
    run->live_bytes = bytes;
    bool is_script = run->routine->vm->gauge == GAUGE_EVAL_VM_BYTES;
    return atomic_fetch_add(is_script ? &of_scripts : &of_functions, growth) + growth;
}

/* Other interpreters' garbage is no reason to end a run, nor to collect its own at every look. */
static bool holds_too_much(lua_State *lua, ScriptRun *run) {
    Vm *vm = run->routine->vm;
    size_t limit = (size_t)scripting_settings.memory_limit;
    vm_publish_size_roughly(vm);
    if (LIKELY(!vm_would_exceed(vm, 0, limit))) return false;
    if (vm->bytes <= MIN(limit, run->live_bytes + run->live_bytes / 8)) return false;
    lua_gc(lua, LUA_GCCOLLECT, 0);
    if (note_live_bytes(run, vm->bytes) <= limit || vm->bytes * vm->peers <= limit) return false;
    note_live_bytes(run, 0); /* so that it takes no other run with it */
    return true;
}

const char *run_busy_refusal(void) {
#define BUSY(kill)                                                                                 \
    WITH_SERVER_NAME("BUSY ",                                                                      \
                     " is busy running a script. You can only call " kill " or SHUTDOWN NOSAVE.")
    return busy_script->routine->name ? BUSY("FUNCTION KILL") : BUSY("SCRIPT KILL");
}

/* The time counts from the watchdog's first look, so most runs never read the clock. */
static void watch_time(ScriptRun *run) {
    int64_t now = clock_monotonic_ms();
    if (!run->watched_since_ms) run->watched_since_ms = now;
    int64_t elapsed = now - run->watched_since_ms;
    int64_t threshold = scripting_settings.busy_threshold_ms;
    if (!run->call) {
        if (elapsed > LOADING_LIMIT_MS) run->abort_reason = "ERR FUNCTION LOAD timeout";
        return;
    }
    isolation_review(run, elapsed);
    if (!threshold || elapsed < threshold || now == run->served_at_ms || run->restarts) return;
    if (!isolation_take_gate(run)) return;
    busy_script = run;
    executor_serve_while_busy(run_busy_refusal());
    busy_script = NULL;
    run->served_at_ms = clock_monotonic_ms();
}

static void watch(lua_State *lua, lua_Debug *unused) {
    ScriptRun *run = run_of(lua);
    if (!run->abort_reason) watch_time(run);
    if (run_is_too_deep(run)) run->abort_reason = "ERR C stack overflow";
    if (!run->abort_reason && holds_too_much(lua, run)) {
        run->abort_reason = "ERR " ERROR_NO_MEMORY;
    }
    if (UNLIKELY(run->abort_reason || run->restarts)) run_abort(lua);
}

void run_kill(Call *call, bool as_function) {
    ScriptRun *run = busy_script;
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
    vm->run = run;
    /* The limit is on what is alive, and garbage may be as much again. */
    vm->ceiling = 2 * (size_t)scripting_settings.memory_limit;
    int status = lua_pcall(lua, lua_gettop(lua) - FIXED_SLOTS - 1, 1, SLOT_ERROR_HANDLER);
    vm->ceiling = 0;
    vm->run = NULL;
    return status == 0 && !run->abort_reason;
}

static void set_global(lua_State *lua, int name_slot) {
    lua_pushvalue(lua, name_slot);
    lua_insert(lua, -2);
    lua_rawset(lua, SLOT_GLOBALS);
}

static bool has_left_much(const Vm *vm, size_t bytes_before) {
    if (LIKELY(vm->bytes <= 2 * bytes_before)) return false;
    size_t share = (size_t)scripting_settings.memory_limit / vm->peers;
    return vm->bytes - 2 * bytes_before > MIN(GARBAGE_LEFT_ALONE, share / 4);
}

/* Leaves nothing of the run for the next one to see. */
static void clean_up(lua_State *lua, ScriptRun *run, size_t bytes_before) {
    Vm *vm = run->routine->vm;
    lua_settop(lua, FIXED_SLOTS);
    if (UNLIKELY(run->abort_reason)) lua_sethook(lua, watch, LUA_MASKCOUNT, WATCH_INTERVAL);
    vm_trim_scratch(vm);
    if (vm->answer.block) reply_clear(&vm->answer);
    if (UNLIKELY(run->configured_json)) json_forget_settings(lua);
    if (UNLIKELY(run->live_bytes)) note_live_bytes(run, 0);
    if (UNLIKELY(has_left_much(vm, bytes_before) || (run->abort_reason && !run->restarts))) {
        for (int name = SLOT_KEYS_NAME; name <= SLOT_ARGV_NAME; name++) {
            lua_pushnil(lua);
            set_global(lua, name);
        }
        vm_collect(vm);
    }
    vm_publish_size_roughly(vm);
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
    /* A cluster's replica redirects a writer, rather than refusing it. */
    if (placement == PLACED_BY_SLOT && (flags & CMD_WRITE) && !routing_admit_script(call, flags))
        return false;
    return admission_judge_in_script(call, flags);
}

static void push_strings(lua_State *lua, const Slice *strings, size_t count) {
    lua_createtable(lua, (int)count, 0);
    for (size_t i = 0; i < count; i++) {
        push_slice(lua, strings[i]);
        lua_rawseti(lua, -2, (int)i + 1);
    }
}

/* Replies, unless the run restarts. */
static ALWAYS_INLINE void attempt(ScriptRun *run, bool isolated) {
    Call *call = run->call;
    const Routine *routine = run->routine;
    size_t bytes_before = routine->vm->bytes;
    lua_State *lua = push_routine(routine);
    push_strings(lua, run_keys(run), run->key_count);
    if (!routine->name) set_global(lua, SLOT_KEYS_NAME);
    push_strings(lua, run_keys(run) + run->key_count,
                 call->argc - SCRIPT_FIRST_KEY - run->key_count);
    if (!routine->name) set_global(lua, SLOT_ARGV_NAME);

    int db = call->scope->db;
    bool succeeded = execute(lua, run);
    if (!isolated || LIKELY(!run->restarts)) {
        if (isolated) isolation_conclude(run);
        if (LIKELY(succeeded)) {
            convert_to_reply(lua, call, run->protocol);
        } else {
            reply_failure(lua, run);
        }
    }
    call->scope->db = db;
    clean_up(lua, run, bytes_before);
}

/* `start` is how each attempt's run begins. */
static NOINLINE void run_beside_others(ScriptRun *start) {
    for (unsigned count = 0;; count++) {
        if (!isolation_begin(start, count)) {
            call_abandon(start->call);
            return;
        }
        if (start->is_confined && !confinement_admit_script(start)) return;
        ScriptRun run = *start;
        start->call->scope->tentative = run.isolation == ISOLATION_TENTATIVE;
        attempt(&run, true);
        if (LIKELY(!run.restarts)) return;
        isolation_give_up(&run);
        start->isolation = run.next_isolation;
        start->watched_since_ms = run.watched_since_ms;
    }
}

void run_routine(Call *call, Routine *routine, size_t key_count) {
    if (!(routine->flags & SCRIPT_UNDECLARED) && !admit(call, routine->flags)) return;
    ScriptRun run = {routine,
                     call,
                     key_count,
                     .audience = FOR_ALL,
                     .protocol = 2,
                     .isolation = ISOLATION_EXCLUSIVE,
                     .read_only = (routine->flags & SCRIPT_NO_WRITES) ||
                                  (call->command->flags & CMD_READONLY)};
    if (placement != PLACED_BY_KEY) confinement_begin(&run);
    if (!call->scope->exclusive) {
        run_beside_others(&run);
    } else if (!run.is_confined || confinement_admit_script(&run)) {
        /* Monitors see the script before the commands that it calls. */
        if (UNLIKELY(server_states & SERVER_MONITORED)) monitor_show(call);
        attempt(&run, false);
    }
}

bool run_loader(Routine *loader, struct Library *library, Buffer *error) {
    size_t bytes_before = loader->vm->bytes;
    lua_State *lua = push_routine(loader);
    ScriptRun run = {loader, .library = library, .isolation = ISOLATION_EXCLUSIVE};
    bool succeeded = execute(lua, &run);
    if (!succeeded) describe_error(lua, &run, error);
    clean_up(lua, &run, bytes_before);
    return succeeded;
}
