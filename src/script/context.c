#include "script/context.h"

#include "base/stack.h"

/* Room for the 200 nested calls of string.gsub that Lua 5.1 allows. The rest of a worker's stack is
 * for what can happen after the last check: a command, a parser, or the clients of a busy server.
 */
enum { DEEPEST_C_STACK = STACK_BYTES / 4 };

bool run_is_too_deep(const ScriptRun *run) {
    return run->stack_start - (const char *)__builtin_frame_address(0) > DEEPEST_C_STACK;
}

void run_check_depth(lua_State *lua) {
    if (run_is_too_deep(run_of(lua))) luaL_error(lua, "C stack overflow");
}

int run_raise(lua_State *lua, const char *message) {
    push_wrapped(lua, S("err"), slice_of(message));
    return lua_error(lua);
}

int run_abort(lua_State *lua) {
    ScriptRun *run = run_of(lua);
    if (run->restarts) run->abort_reason = "ERR The script starts again";
    /* From now on every instruction fails, so catching the error gains the script nothing. */
    lua_sethook(lua, lua_gethook(lua), LUA_MASKCOUNT, 1);
    return run_raise(lua, run->abort_reason);
}

void run_grow(lua_State *lua, Buffer *scratch, size_t extra) {
    if (scratch->length + extra > (size_t)scripting_settings.memory_limit) {
        luaL_error(lua, ERROR_NO_MEMORY);
    }
    buffer_reserve(scratch, extra);
}
