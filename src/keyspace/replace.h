/* Replacing whole databases, behind the exclusive gate. Each of these tells the keyspace's
 * listeners, and counts as a change. */
#pragma once

#include "keyspace/database.h"

/* Grows with each flush, by which a long job can tell that there has been one. */
extern uint64_t database_flush_count;

void database_flush(Scope *scope, int db, bool in_background);
void database_flush_shard(Scope *scope, int db, unsigned partition, bool in_background);
void database_swap(Scope *scope, int first, int second);

/* Moves the keys of a database that was filled aside into one that has just been flushed. */
void database_install(Scope *scope, int db, const Database *filled);
