/* Writes that wait for a snapshot: for it to finish with a large value, or for its disk. They stay
 * unread in their client's input, as in a pause, while the worker serves its other clients. */
#pragma once

#include "call/call.h"

enum { CMD_MAY_BE_DEFERRED = CMD_WRITE | CMD_RUNS_SCRIPT | CMD_RUNS_TRANSACTION };

/* For a client's own command, with its locks held, while a capture is running. */
bool deferral_applies(const Call *call);
