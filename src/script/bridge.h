/* The way from a script into the dispatcher. These are Lua functions of the `server` table. */
#pragma once

#include "script/vm.h"

/* Run a command. The first raises its error, and the second returns it. */
int bridge_call(lua_State *lua);
int bridge_pcall(lua_State *lua);

/* Says whether the caller's user may run a command. */
int bridge_acl_check(lua_State *lua);
