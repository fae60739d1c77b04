/* All the keys of one slot, in cluster mode, at a cost that does not depend on the other slots.
 * These need the exclusive gate. */
#pragma once

#include "keyspace/key.h"

/* In every database. */
size_t slot_key_count(unsigned slot);

/* For a command that replicates by itself: empties the slot in every database. */
void slot_flush(Scope *scope, unsigned slot, bool in_background);

/* The same for a primary that has lost the slot, inside a command or between commands. It journals
 * UNLINKs, which any replica follows. */
void slot_drop_keys(unsigned slot);
