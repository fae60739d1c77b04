/* Keeps each database's list of its biggest keys true, and reads the lists.
 *
 * A key is offered to the list when it is stored or loaded, and after a sample of the writes to it.
 * Listed keys are weighed again before they are reported. That leaves out a key that grew unseen,
 * or that was displaced by others which have since gone. For those a patrol walks the keyspace
 * slowly, and rests once a whole lap has met no change: the lists are then exact. */
#pragma once

#include "keyspace/database.h"

/* Holding the key's partition: after its value has been replaced, and after a sampled write. */
void big_keys_consider(int db, uint64_t hash, const Object *object);
void big_keys_notice(int db, uint64_t hash, const Object *object);

/* The rest run inside the gate, holding no partition. */

/* One slice of the patrol, on one thread only. */
void big_keys_patrol(const Scope *scope);

/* The object may be read until it returns. `bytes` is as MEMORY USAGE gives it. */
typedef void (*BigKeyVisit)(int db, const Object *object, size_t bytes, void *context);

/* Weighs a database's listed keys again, and drops those that have gone. Unless `visit` is NULL, it
 * gets those that have not expired. */
void big_keys_review(const Scope *scope, int db, BigKeyVisit visit, void *context);

/* Visits the keys of all databases that were biggest when last weighed, biggest first. Returns how
 * many, which is at most BIG_LIST_LENGTH. */
size_t big_keys_visit(const Scope *scope, size_t most, BigKeyVisit visit, void *context);
