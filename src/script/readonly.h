/* Read-only tables, which Lua lacks. A view is an empty table that reads through to a real one and
 * refuses writes. Scripts get only views of what they share, and never the table behind one. */
#pragma once

#include "script/vm.h"

/* Replaces the table on top of the stack with a view of it. */
void readonly_wrap(lua_State *lua);

/* Makes reading an absent field of the table on top an error, as it is for a global. */
void readonly_make_strict(lua_State *lua);

/* Pops a table, and has the view at this index show it from now on. */
void readonly_retarget(lua_State *lua, int view);

/* Raises an error if the value is a view. For a function that writes to a table raw. */
void readonly_check_writable(lua_State *lua, int index);

/* Raw access would see through no view and could fill one, so pairs, rawget and rawset are
 * replaced in the table of globals at this absolute index. */
void readonly_guard_raw_access(lua_State *lua, int globals);
