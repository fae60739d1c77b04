/* What a script can reach: a chosen part of Lua's standard library, the server's API and the data
 * formats, all of it read-only. */
#pragma once

#include "script/vm.h"

/* Furnishes a new interpreter. */
void sandbox_build(lua_State *lua);
