/* The fuzz target for commands: a conversation of several clients with the engine. */
#pragma once

#include "base/slice.h"

void conversation_init(void);

/* Each line is a client's letter and an inline command. With a small letter the command waits, to
 * run in one turn with the next; with no command the client hangs up. The keys are left in place.
 */
void conversation_play(Slice input);
