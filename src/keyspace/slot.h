/* Hash tags, and the slot that a key has in a cluster. */
#pragma once

#include "base/slice.h"

enum { SLOT_COUNT = 16384, NO_SLOT = -1 };

/* The text between the first '{' and the next '}', unless there is none; then the whole name. */
Slice key_tag(Slice name);

/* The CRC16/XMODEM of the tag, modulo the count. */
unsigned key_slot(Slice name);

/* The same, as it is worked out on a processor without carry-less multiplication. */
unsigned key_slot_by_tables(Slice name);
