/* EVAL's scripts, found by their text or by its SHA-1 digest. Those that SCRIPT LOAD asked for stay
 * until a flush; of those that only EVAL brought, the least recently used make way.
 *
 * The texts are shared. Each worker compiles those that it runs in an interpreter of its own, and
 * from then on finds them without a lock. A routine lasts until that worker's next call here. */
#pragma once

#include "script/context.h"

/* Finds or compiles it. Otherwise it replies with the error and returns NULL. */
Routine *script_obtain(Reply *reply, Slice source);

/* Digests may be in any letter case. NULL if there is none. */
Routine *script_find(Slice digest);
bool script_is_cached(Slice digest);

/* Replies with its digest, or with the error. */
void script_keep(Reply *reply, Slice source);

/* Replies with its text, or returns false. */
bool script_reply_source(Reply *reply, Slice digest);

/* Behind the exclusive gate. */
void scripts_flush(void);
