/* Room under maxmemory: making it for commands, and refusing those that would need more. All of it
 * is for inside the gate, and what makes room needs that no partition is held. */
#pragma once

#include "call/call.h"
#include "config/memory.h"

/* The commands that may add to the data. A script's flags don't say whether it will, and EXEC's
 * don't if it holds one. */
enum { CMD_MAY_GROW = CMD_DENYOOM | CMD_RUNS_SCRIPT | CMD_RUNS_TRANSACTION };

/* While there is a limit: evicts for what these calls are likely to add. */
void room_prepare(const Call *first, const Call *end);

/* While there is a limit: the mem_used() up to which any command may run without asking. */
size_t room_ceiling(void);

/* For a command that is inside no other. Returns true, or the result of call_reject(). */
bool room_admit(Call *call, unsigned flags);

/* The same inside a script, where it is judged by the room that the script began with. */
bool room_admit_nested(Call *call, unsigned flags);

/* Between commands. Returns true if it should be called again soon. */
bool room_tend(void);
