#include "script/sandbox.h"

#include <lualib.h>
#include <math.h>
#include <stdlib.h>

#include "base/check.h"
#include "base/random.h"
#include "config/scripting.h"
#include "config/setting.h"
#include "script/api.h"
#include "script/context.h"
#include "script/dialect.h"
#include "script/environments.h"
#include "script/formats.h"
#include "script/printing.h"
#include "script/readonly.h"
#include "script/standard.h"

/* Replacements for standard functions. Those that wrap the original have it as their upvalue. */

static int call_original(lua_State *lua) {
    lua_pushvalue(lua, lua_upvalueindex(1));
    lua_insert(lua, 1);
    lua_call(lua, lua_gettop(lua) - 1, LUA_MULTRET);
    return lua_gettop(lua);
}

/* Calls the function after the handler, if there is one, with all that follows it. */
static bool call_protected(lua_State *lua, int handler) {
    run_check_depth(lua);
    bool succeeded = lua_pcall(lua, lua_gettop(lua) - handler - 1, LUA_MULTRET, handler) == 0;
    luaL_checkstack(lua, 2, "too many results");
    lua_pushboolean(lua, succeeded);
    if (handler) {
        lua_replace(lua, handler);
    } else {
        lua_insert(lua, 1);
    }
    return succeeded;
}

/* A command's error is raised as {err = text}, and pcall gives just the text. */
static int sandbox_pcall(lua_State *lua) {
    luaL_checkany(lua, 1);
    if (call_protected(lua, 0)) return lua_gettop(lua);
    if (lua_istable(lua, 2) && push_field(lua, 2, S("err")) == LUA_TSTRING) lua_replace(lua, 2);
    lua_settop(lua, 2);
    return 2;
}

/* The handler of an error that the watchdog raised would run unwatched, so it is skipped. */
static int handle_unless_aborted(lua_State *lua) {
    return run_of(lua)->abort_reason ? 1 : call_original(lua);
}

static int sandbox_xpcall(lua_State *lua) {
    luaL_checkany(lua, 2);
    lua_settop(lua, 2);
    lua_pushcclosure(lua, handle_unless_aborted, 1);
    lua_insert(lua, 1);
    call_protected(lua, 1);
    return lua_gettop(lua);
}

/* As in Lua 5.1. A chain of coroutines of C functions would nest with no watchdog to see it. */
static int sandbox_coroutine(lua_State *lua) {
    luaL_argcheck(lua, lua_isfunction(lua, 1) && !lua_iscfunction(lua, 1), 1,
                  "Lua function expected");
    return call_original(lua);
}

/* Tuning or stopping the collector would outlast the script, so those options do nothing. */
static int sandbox_collectgarbage(lua_State *lua) {
    enum { LAST_HARMLESS = 2 };
    static const char *const options[] = {"collect", "count",    "step",       "stop",
                                          "restart", "setpause", "setstepmul", NULL};
    if (luaL_checkoption(lua, 1, "collect", options) <= LAST_HARMLESS) return call_original(lua);
    lua_pushinteger(lua, 0);
    return 1;
}

/* The generator is POSIX's rand48, so a seed gives the numbers that it gives in Valkey. */
static void seed_random(ScriptRun *run, uint32_t seed) {
    unsigned short *state = run->random_state;
    state[0] = 0x330e;
    state[1] = (unsigned short)seed;
    state[2] = (unsigned short)(seed >> 16);
    run->seeded = true;
}

static int sandbox_randomseed(lua_State *lua) {
    seed_random(run_of(lua), (uint32_t)luaL_checkinteger(lua, 1));
    return 0;
}

static int sandbox_random(lua_State *lua) {
    ScriptRun *run = run_of(lua);
    if (!run->seeded) seed_random(run, (uint32_t)random_next());
    double number = (double)(nrand48(run->random_state) % INT32_MAX) / INT32_MAX;
    int count = lua_gettop(lua);
    if (count > 2) return luaL_error(lua, "wrong number of arguments");
    if (count) {
        double lowest = count == 2 ? (double)luaL_checkinteger(lua, 1) : 1;
        double highest = (double)luaL_checkinteger(lua, count);
        luaL_argcheck(lua, lowest <= highest, count, "interval is empty");
        number = floor(number * (highest - lowest + 1)) + lowest;
    }
    lua_pushnumber(lua, number);
    return 1;
}

/* Lua's own libraries. Only what is named here is kept, whatever else a release of LuaJIT has. Its
 * `jit` library stays shut, and with it the compiler, whose loops would skip the watchdog. */

typedef struct StandardLibrary {
    const char *name;
    lua_CFunction open;
    const char *members;
} StandardLibrary;

static const char base_members[] =
    "_VERSION assert collectgarbage error gcinfo getmetatable ipairs next rawequal select "
    "setmetatable tonumber type unpack";

static const StandardLibrary standard_libraries[] = {
    {"coroutine", NULL, "create resume running status wrap yield"},
    {"string", luaopen_string, "char find gmatch gsub len lower match rep reverse upper"},
    {"table", luaopen_table, "concat foreach foreachi getn insert maxn remove sort"},
    {"math", luaopen_math,
     "abs acos asin atan atan2 ceil cos cosh exp floor fmod frexp huge ldexp log log10 max min "
     "modf pi pow rad sin sinh sqrt tan tanh"},
    {"os", luaopen_os, "clock"},
    {"bit", luaopen_bit, "arshift band bnot bor bswap bxor lshift rol ror rshift tobit"},
};

/* `library` is NULL for a global. The function gets the member named `original` as its upvalue;
 * with no function, that member gains a second name. */
static const struct {
    const char *library, *name;
    lua_CFunction function;
    const char *original;
} replacements[] = {
    {NULL, "pcall", sandbox_pcall},
    {NULL, "xpcall", sandbox_xpcall},
    {NULL, "load", standard_load},
    {NULL, "loadstring", standard_load},
    {NULL, "tostring", printing_tostring},
    {NULL, "collectgarbage", sandbox_collectgarbage, "collectgarbage"},
    {"coroutine", "create", sandbox_coroutine, "create"},
    {"coroutine", "wrap", sandbox_coroutine, "wrap"},
    {"math", "random", sandbox_random},
    {"math", "randomseed", sandbox_randomseed},
    {"math", "mod", NULL, "fmod"},
    {"math", "deg", standard_deg},
    {"string", "gfind", NULL, "gmatch"},
    {"string", "format", printing_format},
    {"string", "sub", standard_sub},
    {"string", "byte", standard_byte},
    {"string", "find", standard_search, "find"},
    {"string", "match", standard_search, "match"},
    {"string", "gsub", standard_gsub, "gsub"},
    {"table", "insert", standard_insert, "insert"},
    {"table", "sort", standard_sort, "sort"},
    {"table", "setn", standard_setn},
    {"bit", "tohex", standard_tohex},
};

/* The sandbox's table of globals lies here on the stack while it is built. */
enum { GLOBALS = 1 };

/* Replaces the table on top with one that has only the named members. */
static void keep_members(lua_State *lua, const char *members) {
    int whole = lua_gettop(lua);
    lua_newtable(lua);
    for (Slice name; setting_next_word(&members, &name);) {
        push_slice(lua, name);
        CHECK(push_field(lua, whole, name) != LUA_TNIL);
        lua_rawset(lua, -3);
    }
    lua_replace(lua, whole);
}

static void open_library(lua_State *lua, lua_CFunction open) {
    lua_pushcfunction(lua, open);
    lua_call(lua, 0, 0);
}

static void add_standard_libraries(lua_State *lua) {
    open_library(lua, luaopen_base);
    lua_pushvalue(lua, LUA_GLOBALSINDEX);
    keep_members(lua, base_members);
    for (size_t i = 0; i < COUNT_OF(standard_libraries); i++) {
        const StandardLibrary *library = &standard_libraries[i];
        if (library->open) open_library(lua, library->open);
        lua_getglobal(lua, library->name);
        keep_members(lua, library->members);
        lua_setfield(lua, GLOBALS, library->name);
    }
}

static void replace_functions(lua_State *lua) {
    for (size_t i = 0; i < COUNT_OF(replacements); i++) {
        if (replacements[i].library) {
            lua_getfield(lua, GLOBALS, replacements[i].library);
        } else {
            lua_pushvalue(lua, GLOBALS);
        }
        const char *original = replacements[i].original;
        if (original) lua_getfield(lua, -1, original);
        if (replacements[i].function) lua_pushcclosure(lua, replacements[i].function, !!original);
        lua_setfield(lua, -2, replacements[i].name);
        lua_pop(lua, 1);
    }
}

/* Strings find their methods in the real `string`, through a metatable that stays hidden. */
static void protect_string_methods(lua_State *lua) {
    lua_pushliteral(lua, "");
    lua_createtable(lua, 0, 2);
    lua_getfield(lua, GLOBALS, "string");
    lua_setfield(lua, -2, "__index");

    lua_createtable(lua, 0, 1);
    lua_getfield(lua, GLOBALS, "string");
    readonly_wrap(lua);
    lua_setfield(lua, -2, "__index");
    readonly_wrap(lua);
    lua_setfield(lua, -2, "__metatable");
    lua_setmetatable(lua, -2);
    lua_pop(lua, 1);
}

/* LuaJIT reads a literal such as 1LL as a value of its FFI. With no metatable, those are inert. */
static void disarm_foreign_values(lua_State *lua) {
    if (luaL_dostring(lua, "return 1LL") == 0) {
        lua_pushnil(lua);
        lua_setmetatable(lua, -2);
    }
    lua_pop(lua, 1);
}

static void add_extensions(lua_State *lua) {
    dialect_add_globals(lua);
    json_push_library(lua);
    lua_setfield(lua, GLOBALS, "cjson");
    msgpack_push_library(lua);
    lua_setfield(lua, GLOBALS, "cmsgpack");
    struct_push_library(lua);
    lua_setfield(lua, GLOBALS, "struct");
    api_push_library(lua);
    lua_setfield(lua, GLOBALS, "server");
}

/* Puts a view in the place of each library, and of the globals themselves. */
static void seal(lua_State *lua) {
    for (lua_pushnil(lua); lua_next(lua, GLOBALS); lua_rawset(lua, GLOBALS)) {
        if (lua_istable(lua, -1)) readonly_wrap(lua);
        lua_pushvalue(lua, -2);
        lua_insert(lua, -2);
    }
    lua_getfield(lua, GLOBALS, "server");
    lua_setfield(lua, GLOBALS, "redis");
    lua_pushvalue(lua, GLOBALS);
    readonly_make_strict(lua);
    readonly_wrap(lua);
    lua_pushvalue(lua, -1);
    lua_setfield(lua, GLOBALS, "_G");
    lua_replace(lua, LUA_GLOBALSINDEX);
    lua_setfield(lua, LUA_REGISTRYINDEX, VM_GLOBALS);
}

void sandbox_open(Vm *vm) {
    if (vm->lua) return;
    vm_open(vm);
    lua_State *lua = vm->lua;
    add_standard_libraries(lua);
    replace_functions(lua);
    readonly_guard_raw_access(lua, GLOBALS);
    protect_string_methods(lua);
    disarm_foreign_values(lua);
    add_extensions(lua);
    if (scripting_settings.insecure_api) environments_add(lua, GLOBALS);
    seal(lua);
    vm_collect(vm);
}
