/* Writes that wait for a snapshot: for it to finish with a large value, or for its disk. Or for
 * MIGRATE to finish with their keys. They stay unread in their client's input, as in a pause, while
 * the worker serves its other clients. */
#pragma once

#include "call/call.h"
#include "dispatch/flights.h"

enum { CMD_MAY_BE_DEFERRED = CMD_WRITE | CMD_RUNS_SCRIPT | CMD_RUNS_TRANSACTION };

/* It changes behind the exclusive gate. */
static ALWAYS_INLINE bool deferral_is_possible(void) {
    return UNLIKELY(capture_is_running || flights_are_out);
}

/* For a client's own command, with its locks held, while that is so. */
bool deferral_applies(const Call *call);
