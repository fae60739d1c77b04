/* The table that scripts know as `server` and as `redis`. */
#pragma once

#include "script/vm.h"

void api_push_library(lua_State *lua);

/* Only the part that touches no data, for a library's loading code: the log and the versions. */
void api_push_basics(lua_State *lua);
