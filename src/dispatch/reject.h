/* What every refusal of a command has in common. */
#pragma once

#include "call/call.h"

/* Replies with an error instead of running the command, spoiling an open transaction. Returns
 * false. */
COLD PRINTF_LIKE(2) bool call_reject(Call *call, const char *format, ...);

/* The same for a redirect. Clients would not look for one inside an EXECABORT, so EXEC gets it
 * bare. */
COLD bool call_turn_away(Call *call, const char *message);
