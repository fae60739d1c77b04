/* Hash tags, and the slot that a key has in a cluster. */
#pragma once

#include "base/slice.h"

enum { SLOT_COUNT = 16384, NO_SLOT = -1, MANY_SLOTS = -2 };

/* The text between the first '{' and the next '}', unless there is none; then the whole name. */
Slice key_tag(Slice name);

/* The CRC16/XMODEM of the tag, modulo the count. */
unsigned key_slot(Slice name);

/* The same, as it is worked out on a processor without carry-less multiplication. */
unsigned key_slot_by_tables(Slice name);

/* The slot of every name that the glob can match, or NO_SLOT if there may be several. */
int pattern_slot(Slice pattern);
