#include "script/readonly.h"

/* A view's metatable has refuse_write() in this slot, which no script can put in one of its own. */
enum { MARK_SLOT = 1 };

static int refuse_write(lua_State *lua) {
    return luaL_error(lua, "Attempt to modify a readonly table");
}

static int refuse_absent(lua_State *lua) {
    const char *name = lua_isstring(lua, 2) ? lua_tostring(lua, 2) : luaL_typename(lua, 2);
    return luaL_error(lua, "Script attempted to access nonexistent global variable '%s'", name);
}

void readonly_wrap(lua_State *lua) {
    lua_newtable(lua);
    lua_createtable(lua, 1, 3);
    lua_pushvalue(lua, -3);
    lua_setfield(lua, -2, "__index");
    lua_pushcfunction(lua, refuse_write);
    lua_pushvalue(lua, -1);
    lua_rawseti(lua, -3, MARK_SLOT);
    lua_setfield(lua, -2, "__newindex");
    lua_pushboolean(lua, false);
    lua_setfield(lua, -2, "__metatable");
    lua_setmetatable(lua, -2);
    lua_replace(lua, -2);
}

void readonly_make_strict(lua_State *lua) {
    lua_createtable(lua, 0, 1);
    lua_pushcfunction(lua, refuse_absent);
    lua_setfield(lua, -2, "__index");
    lua_setmetatable(lua, -2);
}

void readonly_retarget(lua_State *lua, int view) {
    lua_getmetatable(lua, view);
    lua_insert(lua, -2);
    lua_setfield(lua, -2, "__index");
    lua_pop(lua, 1);
}

static bool is_view(lua_State *lua, int index) {
    if (LIKELY(!lua_getmetatable(lua, index))) return false;
    lua_rawgeti(lua, -1, MARK_SLOT);
    bool marked = lua_tocfunction(lua, -1) == refuse_write;
    lua_pop(lua, 2);
    return marked;
}

/* If the first argument is a view, puts a copy of what it shows in its place. */
static void copy_if_view(lua_State *lua) {
    luaL_checktype(lua, 1, LUA_TTABLE);
    if (LIKELY(!is_view(lua, 1))) return;
    luaL_getmetafield(lua, 1, "__index");
    lua_newtable(lua);
    lua_replace(lua, 1);
    for (lua_pushnil(lua); lua_next(lua, -2); lua_rawset(lua, 1)) {
        lua_pushvalue(lua, -2);
        lua_insert(lua, -2);
    }
    lua_pop(lua, 1);
}

/* It hands out the built-in `next`, its upvalue, which the interpreter runs without a call. */
static int guarded_pairs(lua_State *lua) {
    copy_if_view(lua);
    lua_pushvalue(lua, lua_upvalueindex(1));
    lua_pushvalue(lua, 1);
    lua_pushnil(lua);
    return 3;
}

static int guarded_rawget(lua_State *lua) {
    copy_if_view(lua);
    luaL_checkany(lua, 2);
    lua_settop(lua, 2);
    lua_rawget(lua, 1);
    return 1;
}

void readonly_check_writable(lua_State *lua, int index) {
    if (is_view(lua, index)) refuse_write(lua);
}

static int guarded_rawset(lua_State *lua) {
    luaL_checktype(lua, 1, LUA_TTABLE);
    readonly_check_writable(lua, 1);
    luaL_checkany(lua, 2);
    luaL_checkany(lua, 3);
    lua_settop(lua, 3);
    lua_rawset(lua, 1);
    return 1;
}

void readonly_guard_raw_access(lua_State *lua, int globals) {
    lua_getfield(lua, globals, "next");
    lua_pushcclosure(lua, guarded_pairs, 1);
    lua_setfield(lua, globals, "pairs");
    lua_pushcfunction(lua, guarded_rawget);
    lua_setfield(lua, globals, "rawget");
    lua_pushcfunction(lua, guarded_rawset);
    lua_setfield(lua, globals, "rawset");
}
