/* Fields of hashes that expire. One whose deadline has passed is hidden at once, though it still
 * counts toward the hash's length, and stays until the sweep or a write of that name removes it. */
#pragma once

#include "keyspace/key.h"
#include "types/hash.h"

static inline bool field_has_expired(const Scope *scope, const Field *field) {
    return field->deadline != NO_DEADLINE && scope_has_passed(scope, field->deadline);
}

/* If false, no field of this existing hash has expired. */
static inline bool hash_may_hide_fields(const Key *key) {
    return UNLIKELY(key->object->has_timers) &&
           scope_has_passed(key->scope, hash_next_timer(key->object));
}

/* As hash_find(), but an expired field, like a missing key, is not found. */
static inline bool hash_find_live(const Key *key, Slice name, Field *field) {
    return key->object && hash_find(key->object, name, field) &&
           !field_has_expired(key->scope, field);
}

/* Removes a bounded number of expired fields, and the key if they were its last. */
void hash_reclaim_fields(Key *key);

/* Before a command gives deadlines to so many fields. If the sweep has fallen behind on this hash,
 * it removes more than that, so no number of writers can pile them up. The key may be absent,
 * before or after. */
void hash_keep_pace(Key *key, size_t fields);
