/* Functions of the standard library, where LuaJIT's differ from Lua 5.1's or check too little. */
#pragma once

#include "script/vm.h"

int standard_sub(lua_State *lua);
int standard_byte(lua_State *lua);
int standard_tohex(lua_State *lua);
int standard_deg(lua_State *lua);
int standard_setn(lua_State *lua);

/* Also loadstring. It takes text only, and no environment of the caller's choosing. */
int standard_load(lua_State *lua);

/* These have LuaJIT's own as their upvalue. The first is for string.find and string.match. */
int standard_search(lua_State *lua);
int standard_gsub(lua_State *lua);
int standard_sort(lua_State *lua);
int standard_insert(lua_State *lua);
