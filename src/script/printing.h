/* Values as text, the way that Lua 5.1 writes them with the C library. LuaJIT has a printf of its
 * own, which rounds a tie away from zero and not to the even digit. */
#pragma once

#include "base/real.h"
#include "script/vm.h"

enum { USUAL_DIGITS = 14 };

/* As "%.*g" does, with at most 17 digits. */
Slice printing_number(char storage[DOUBLE_TEXT_SIZE], double number, int digits);

/* The Lua functions tostring and string.format. */
int printing_tostring(lua_State *lua);
int printing_format(lua_State *lua);
