/* Commands that run beside the token's script, whose time stands still. That script may yet reach
 * any key, and must find alive all that were at its time. So a command that would see one of those
 * expired waits for its end; the others can't tell that they ran later. */
#pragma once

#include "call/call.h"

/* For a call whose keys are held and whose scope is ahead of that script: must it wait? */
bool frozen_time_forbids(const Call *call);
