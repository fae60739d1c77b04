/* All the keys of one slot, in cluster mode, at a cost that does not depend on the other slots.
 * These need the exclusive gate. */
#pragma once

#include "keyspace/key.h"

/* In every database. */
size_t slot_key_count(unsigned slot);

enum FlushOptions {
    FLUSH_IN_BACKGROUND = 1 << 0,
    FLUSH_ANNOUNCED = 1 << 1, /* with a keyspace event for each key */
};

/* Empties the slot in every database, given FlushOptions. It journals UNLINKs, which every kind of
 * replica follows, and does not make the running command replicate. */
void slot_flush(Scope *scope, unsigned slot, unsigned options);

/* The same for a primary that has lost the slot, inside a command or between commands. */
void slot_drop_keys(unsigned slot);
