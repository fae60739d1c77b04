/* lua-cjson, made safe to share: its settings last for one run, and its encoder is replaced. */
#include <dlfcn.h>

#include "script/context.h"
#include "script/formats.h"
#include "script/json_encode.h"

#define SHARED_LIBRARY "brisk.cjson"

/* Each function of cjson's keeps its settings as an upvalue. A stand-in has the same one, and so
 * can run the original in its own frame. */
enum { UPVALUE_ORIGINAL = 2, UPVALUE_SETTINGS, UPVALUES = UPVALUE_SETTINGS };

static lua_CFunction open_cjson;

/* Distributions ship it as a module to be loaded, with nothing to link against. */
const char *json_load(void) {
    void *module = dlopen("liblua5.1-cjson.so.0", RTLD_NOW);
    if (module) open_cjson = (lua_CFunction)dlsym(module, "luaopen_cjson");
    return open_cjson ? NULL : dlerror();
}

static JsonSettings *settings_of(lua_State *lua) {
    return lua_touserdata(lua, lua_upvalueindex(UPVALUE_SETTINGS));
}

static int encode(lua_State *lua) {
    luaL_argcheck(lua, lua_gettop(lua) == 1, 1, "expected 1 argument");
    json_encode(lua, settings_of(lua));
    return 1;
}

/* The original checks the arguments, and returns the values that now hold. */
static int configure(lua_State *lua) {
    run_of(lua)->configured_json = true;
    return lua_tocfunction(lua, lua_upvalueindex(UPVALUE_ORIGINAL))(lua);
}

static int configure_sparse_arrays(lua_State *lua) {
    int results = configure(lua);
    JsonSettings *settings = settings_of(lua);
    settings->sparse_as_object = lua_toboolean(lua, -3);
    settings->sparse_ratio = lua_tointeger(lua, -2);
    settings->safe_length = lua_tointeger(lua, -1);
    return results;
}

static int configure_depth(lua_State *lua) {
    int results = configure(lua);
    settings_of(lua)->deepest = lua_tointeger(lua, -1);
    return results;
}

static int configure_precision(lua_State *lua) {
    int results = configure(lua);
    settings_of(lua)->digits = (int)lua_tointeger(lua, -1);
    return results;
}

static int configure_invalid_numbers(lua_State *lua) {
    int results = configure(lua);
    settings_of(lua)->invalid_numbers = lua_isstring(lua, -1)    ? INVALID_AS_NULL
                                        : lua_toboolean(lua, -1) ? INVALID_WRITTEN
                                                                 : INVALID_REFUSED;
    return results;
}

/* The original would allocate a buffer for its own encoder. */
static int configure_buffer(lua_State *lua) {
    static const char *const words[] = {"off", "on", NULL};
    JsonSettings *settings = settings_of(lua);
    if (!lua_isnoneornil(lua, 1)) {
        run_of(lua)->configured_json = true;
        settings->keeps_buffer =
            lua_isboolean(lua, 1) ? lua_toboolean(lua, 1) : luaL_checkoption(lua, 1, NULL, words);
    }
    lua_pushboolean(lua, settings->keeps_buffer);
    return 1;
}

static int new_instance(lua_State *lua);

static lua_CFunction stand_in_for(const char *name) {
    static const luaL_Reg stand_ins[] = {
        {"decode", NULL},
        {"encode", encode},
        {"encode_sparse_array", configure_sparse_arrays},
        {"encode_max_depth", configure_depth},
        {"encode_number_precision", configure_precision},
        {"encode_invalid_numbers", configure_invalid_numbers},
        {"encode_keep_buffer", configure_buffer},
        {"new", new_instance},
    };
    for (size_t i = 0; i < COUNT_OF(stand_ins); i++) {
        if (strcmp(name, stand_ins[i].name) == 0) return stand_ins[i].func;
    }
    return configure;
}

/* Fills the table on top from a new instance of cjson. */
static void fill_library(lua_State *lua) {
    int library = lua_gettop(lua), settings = library + 1, original = library + 2;
    *(JsonSettings *)lua_newuserdata(lua, sizeof(JsonSettings)) = (JsonSettings){
        .sparse_ratio = 2, .safe_length = 10, .deepest = 1000, .digits = 14, .keeps_buffer = true};
    lua_pushcfunction(lua, open_cjson);
    lua_call(lua, 0, 1);
    lua_getfield(lua, original, "encode_keep_buffer");
    lua_pushboolean(lua, false);
    lua_call(lua, 1, 0);
    for (lua_pushnil(lua); lua_next(lua, original);) {
        const char *name = lua_tostring(lua, -2);
        if (lua_iscfunction(lua, -1) && stand_in_for(name)) {
            if (!lua_getupvalue(lua, -1, 1)) lua_pushnil(lua);
            lua_insert(lua, -2);
            lua_pushvalue(lua, settings);
            lua_pushcclosure(lua, stand_in_for(name), UPVALUES);
        }
        lua_setfield(lua, library, name);
    }
    lua_settop(lua, library);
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
