/* What every refusal of a command has in common. */
#pragma once

#include "call/call.h"

/* Replies with an error instead of running the command, spoiling an open transaction. Returns
 * false. */
COLD PRINTF_LIKE(2) bool call_reject(Call *call, const char *format, ...);
