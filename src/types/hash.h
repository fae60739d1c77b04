/* Hashes: named fields, each with a value and perhaps a deadline. A small one is packed in its
 * object and a large one is a table; none changes back.
 *
 * Nothing here looks at the clock: a field whose deadline has passed is like any other until it
 * is removed. Names and values that are passed in must not lie in the hash. After changing
 * deadlines of a hash that is in the keyspace, call key_track_timers(). */
#pragma once

#include "types/field_pack.h"
#include "types/field_table.h"

/* Empty. `deadline` is the key's. */
Object *hash_new(Slice key, int64_t deadline);

/* Prepares for at least so many fields. */
void hash_reserve(ObjectRef *ref, size_t count);

/* The table, or NULL for a packed hash. */
static inline const FieldTable *hash_table(const Object *object) {
    return object->layout == HASH_TABLE ? object_body(object) : NULL;
}

static inline size_t hash_length(const Object *object) {
    return object->layout == HASH_TABLE ? hash_table(object)->table.count
                                        : field_pack(object)->count;
}

/* NO_DEADLINE exactly if no field has one; otherwise no field's deadline is before this. */
int64_t hash_next_timer(const Object *object);

/* Zero `field` before the first search. Passing it again, with no hash_put() in between, finds
 * fields that are asked for in their own order in one step each. */
static inline bool hash_find(const Object *object, Slice name, Field *field) {
    return object->layout == HASH_TABLE ? field_table_find(hash_table(object), name, field)
                                        : field_pack_find(object, name, field);
}

/* Stores `count` pairs of name and value, all with this deadline, NO_DEADLINE or KEEP_DEADLINE.
 * Returns how many fields are new. */
size_t hash_put(ObjectRef *ref, const Slice *pairs, size_t count, int64_t deadline);

/* The same for one field. */
static inline bool hash_set(ObjectRef *ref, Slice name, Slice value, int64_t deadline) {
    return hash_put(ref, (Slice[]){name, value}, 1, deadline);
}

/* These three take what hash_find() has just found, which is then good only for another search. */
void hash_set_value(ObjectRef *ref, Field *field, Slice value);
void hash_set_deadline(ObjectRef *ref, Field *field, int64_t deadline);
void hash_remove(ObjectRef *ref, Field *field);

/* Removes a bounded number of the fields whose deadlines are before `now`, and returns it. Their
 * names are packed into `names` unless that is NULL. */
size_t hash_remove_due(ObjectRef *ref, int64_t now, Buffer *names);

/* The hash must not be empty. */
void hash_random(const Object *object, Field *field);

/* Walks a hash that does not change meanwhile. */
typedef struct HashWalk {
    const char *at, *end; /* in a pack */
    bool timed;
    TableWalk entries;
} HashWalk;

static ALWAYS_INLINE HashWalk hash_walk(const Object *object) {
    if (object->layout == HASH_TABLE)
        return (HashWalk){.entries.table = &hash_table(object)->table};
    bool timed = field_pack_is_timed(object);
    const char *payload = object_payload(object);
    return (HashWalk){payload + field_pack_header_size(timed), payload + object->payload_length,
                      timed};
}

/* False at the end. */
static ALWAYS_INLINE bool hash_next(HashWalk *walk, Field *field) {
    if (walk->at != walk->end) {
        walk->at = field_pack_read(walk->at, walk->timed, field);
        return true;
    }
    const FieldEntry *entry = walk->entries.table ? table_next(&walk->entries) : NULL;
    if (entry) field_entry_read(entry, field);
    return entry;
}
