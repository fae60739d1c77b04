/* EVAL's compiled scripts, found by their text or by its SHA-1 digest. Those that SCRIPT LOAD asked
 * for stay until a flush; of those that only EVAL brought, the least recently used make way. */
#pragma once

#include "base/list.h"
#include "ds/map.h"
#include "script/run.h"
#include "script/sha1.h"

typedef struct Script {
    MapEntry source;
    Routine routine;
    ListNode recency; /* unlinked if it is to stay */
    char digest[SHA1_DIGITS];
} Script;

/* Finds or compiles it. Otherwise it replies with the error and returns NULL. */
const Script *script_obtain(Reply *reply, Slice source, bool to_stay);

/* In any letter case. NULL if there is none. */
Script *script_find(Slice digest);

/* Notes that it is being used. */
void script_touch(Script *script);

void scripts_flush(void);
