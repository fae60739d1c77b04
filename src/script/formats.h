/* The libraries with which scripts encode and decode data: cjson, cmsgpack and struct. */
#pragma once

#include "script/vm.h"

/* Finds the system's lua-cjson, before any interpreter opens. Returns NULL, or why it can't. */
const char *json_load(void);

/* Each pushes a table of functions. */
void json_push_library(lua_State *lua);
void msgpack_push_library(lua_State *lua);
void struct_push_library(lua_State *lua);

/* After a run that configured it: undoes whatever it set, such as cjson.encode_max_depth(). */
void json_forget_settings(lua_State *lua);
