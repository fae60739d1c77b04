/* lua-cjson, made safe to share: its settings last for one run, and its output is bounded. */
#include <dlfcn.h>

#include "script/context.h"
#include "script/formats.h"

#define SHARED_LIBRARY "brisk.cjson"

enum {
    DEEPEST_ENCODED = 1000,
    LONGEST_ESCAPE = 6, /* \u0000 */
    LONGEST_SCALAR = 32,
    NULL_LENGTH = sizeof "null",
    USUAL_SPARSENESS = 10,
};

/* Each function of cjson's keeps its settings as an upvalue. A stand-in has the same one, and so
 * can run the original, its second, in its own frame. */
enum { UPVALUE_ORIGINAL = 2 };

static lua_CFunction open_cjson;
/* Set for good, since a function may keep an instance: a few entries can make a long array. */
static bool pads_freely;

/* Distributions ship it as a module to be loaded, with nothing to link against. */
const char *json_load(void) {
    void *module = dlopen("liblua5.1-cjson.so.0", RTLD_NOW);
    if (module) open_cjson = (lua_CFunction)dlsym(module, "luaopen_cjson");
    return open_cjson ? NULL : dlerror();
}

static int run_original(lua_State *lua) {
    return lua_tocfunction(lua, lua_upvalueindex(UPVALUE_ORIGINAL))(lua);
}

static double longest_scalar(lua_State *lua, int index) {
    bool is_string = lua_type(lua, index) == LUA_TSTRING;
    return LONGEST_SCALAR + (is_string ? LONGEST_ESCAPE * (double)lua_objlen(lua, index) : 0);
}

/* Takes the most that the value on top could need out of `*room`. cjson counts its output in an
 * int, and stops the process if it can't have more; and tables that share tables can make any
 * amount from a few bytes. */
static void reserve_output(lua_State *lua, double *room, int depth) {
    *room -= longest_scalar(lua, -1);
    if (*room < 0) luaL_error(lua, "Cannot serialise, the result could be too large");
    if (!lua_istable(lua, -1)) return;
    if (depth > DEEPEST_ENCODED || !lua_checkstack(lua, 3)) {
        luaL_error(lua, "Cannot serialise, excessive nesting (%d)", depth);
    }
    double last_index = 0;
    for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1)) {
        if (lua_type(lua, -2) == LUA_TSTRING) {
            *room -= longest_scalar(lua, -2);
        } else if (pads_freely && lua_tonumber(lua, -2) > last_index) {
            *room -= (lua_tonumber(lua, -2) - last_index) * NULL_LENGTH;
            last_index = lua_tonumber(lua, -2);
        }
        reserve_output(lua, room, depth + 1);
    }
}

static int encode(lua_State *lua) {
    double room = (double)MIN((size_t)scripting_settings.memory_limit, GIB / 2);
    if (lua_gettop(lua) == 1) reserve_output(lua, &room, 1);
    int results = run_original(lua);
    /* An instance keeps its output buffer for as long as it lives. */
    if (lua_objlen(lua, -1) > MIB) run_of(lua)->configured_json = true;
    return results;
}

static int configure(lua_State *lua) {
    run_of(lua)->configured_json = true;
    return run_original(lua);
}

static int configure_sparse_arrays(lua_State *lua) {
    double ratio = luaL_optnumber(lua, 2, 1), safe_length = luaL_optnumber(lua, 3, 0);
    pads_freely |= ratio < 1 || MAX(ratio, safe_length) > USUAL_SPARSENESS;
    return configure(lua);
}

static int new_instance(lua_State *lua);

static lua_CFunction stand_in_for(const char *name) {
    if (strcmp(name, "decode") == 0) return NULL;
    if (strcmp(name, "encode") == 0) return encode;
    if (strcmp(name, "encode_sparse_array") == 0) return configure_sparse_arrays;
    return strcmp(name, "new") == 0 ? new_instance : configure;
}

/* Fills the table on top from a new instance of cjson. */
static void fill_library(lua_State *lua) {
    int library = lua_gettop(lua);
    lua_pushcfunction(lua, open_cjson);
    lua_call(lua, 0, 1);
    for (lua_pushnil(lua); lua_next(lua, library + 1);) {
        const char *name = lua_tostring(lua, -2);
        if (lua_iscfunction(lua, -1) && stand_in_for(name)) {
            if (!lua_getupvalue(lua, -1, 1)) lua_pushnil(lua);
            lua_insert(lua, -2);
            lua_pushcclosure(lua, stand_in_for(name), UPVALUE_ORIGINAL);
        }
        lua_setfield(lua, library, name);
    }
    lua_pop(lua, 1);
}

static int new_instance(lua_State *lua) {
    lua_newtable(lua);
    fill_library(lua);
    return 1;
}

void json_push_library(lua_State *lua) {
    new_instance(lua);
    lua_pushvalue(lua, -1);
    lua_setfield(lua, LUA_REGISTRYINDEX, SHARED_LIBRARY);
}

void json_forget_settings(lua_State *lua) {
    lua_getfield(lua, LUA_REGISTRYINDEX, SHARED_LIBRARY);
    fill_library(lua);
    lua_pop(lua, 1);
}
