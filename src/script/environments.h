/* getfenv and setfenv, for lua-enable-insecure-api. */
#pragma once

#include "script/vm.h"

/* Adds them to the table at this absolute index, while Lua's own globals are still in place. */
void environments_add(lua_State *lua, int globals);
