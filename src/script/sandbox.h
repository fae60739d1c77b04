/* What a script can reach: a chosen part of Lua's standard library, the server's API and the data
 * formats, all of it read-only. */
#pragma once

#include "script/vm.h"

/* Opens and furnishes the interpreter, unless it is open. */
void sandbox_open(Vm *vm);
