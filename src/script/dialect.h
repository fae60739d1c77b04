/* Lua 5.1's source text, reworded where LuaJIT would refuse it or read it otherwise:
 *
 * - A backslash before a character that has no escape stands for that character.
 * - A function with `...` has a local `arg`. It is a table of those arguments, unless the function
 *   uses `...` itself, and then it is nil.
 *
 * Every token stays on its line. What is wrong with a text is left for LuaJIT to report. */
#pragma once

#include <lua.h>

#include "base/buffer.h"

void dialect_translate(Slice source, Buffer *out);

/* Adds what translated code calls to the table of globals on top of the stack. */
void dialect_add_globals(lua_State *lua);
