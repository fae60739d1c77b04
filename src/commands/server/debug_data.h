/* The actions of DEBUG that describe the data. They show it as it is stored, so keys and fields
 * that have expired count until they are reclaimed, and they change nothing. */
#pragma once

#include "call/call.h"

/* DEBUG DIGEST */
void debug_digest(Call *call);

/* DEBUG DIGEST-VALUE [key ...] */
void debug_digest_value(Call *call);

/* DEBUG OBJECT key [FAST] */
void debug_object(Call *call);
