/* Replies as Lua values, and Lua values as replies. */
#pragma once

#include "call/call.h"
#include "script/vm.h"

/* Pushes the value of one whole reply that this server wrote. */
void convert_from_reply(lua_State *lua, Slice reply);

/* Answers the call with the value on top of the stack. It runs none of the script's code.
 * `protocol` is the one that the script chose, which decides what a boolean means. */
void convert_to_reply(lua_State *lua, Call *call, int protocol);

/* Did the error table at this absolute index come from a command, whose reply was counted? */
bool convert_error_is_counted(lua_State *lua, int table);

/* Fails the call, without counting such an error a second time. */
void convert_reply_error(Call *call, Slice message, bool counted);
