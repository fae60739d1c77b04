#include "script/environments.h"

/* Pushes the function that the first argument is, or that runs at that level; nil for level 0. */
static void push_subject(lua_State *lua) {
    if (lua_isfunction(lua, 1)) {
        lua_pushvalue(lua, 1);
        return;
    }
    int level = luaL_optint(lua, 1, 1);
    lua_Debug frame;
    luaL_argcheck(lua, level >= 0 && lua_getstack(lua, level, &frame), 1, "invalid level");
    if (level) {
        lua_getinfo(lua, "f", &frame);
    } else {
        lua_pushnil(lua);
    }
}

/* Is the function on top one of a script's? Others have Lua's own globals, which reach files. */
static bool belongs_to_script(lua_State *lua) {
    if (lua_isnil(lua, -1) || lua_iscfunction(lua, -1)) return false;
    lua_getfenv(lua, -1);
    bool built_in = lua_rawequal(lua, -1, lua_upvalueindex(1));
    lua_pop(lua, 1);
    return !built_in;
}

static int get_environment(lua_State *lua) {
    push_subject(lua);
    if (belongs_to_script(lua)) {
        lua_getfenv(lua, -1);
    } else {
        lua_pushvalue(lua, LUA_GLOBALSINDEX);
    }
    return 1;
}

static int set_environment(lua_State *lua) {
    luaL_checktype(lua, 2, LUA_TTABLE);
    push_subject(lua);
    if (!belongs_to_script(lua)) {
        return luaL_error(lua, "'setfenv' cannot change environment of given object");
    }
    lua_pushvalue(lua, 2);
    lua_setfenv(lua, -2);
    return 1;
}

void environments_add(lua_State *lua, int globals) {
    lua_pushvalue(lua, LUA_GLOBALSINDEX);
    lua_pushcclosure(lua, get_environment, 1);
    lua_setfield(lua, globals, "getfenv");
    lua_pushvalue(lua, LUA_GLOBALSINDEX);
    lua_pushcclosure(lua, set_environment, 1);
    lua_setfield(lua, globals, "setfenv");
}
