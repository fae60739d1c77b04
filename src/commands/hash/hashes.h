/* What the commands on hashes share.
 *
 * To a replica that applies a write, no field has expired. So where a hash may hide fields, a write
 * replicates with the names of only those that it changed. */
#pragma once

#include "commands/common/arguments.h"
#include "keyspace/field_expiry.h"

/* Stores pairs as hash_put() does, creating the key if need be. */
static ALWAYS_INLINE size_t key_put_fields(Key *key, const Slice *pairs, size_t count,
                                           int64_t deadline) {
    if (!key->object) {
        ObjectRef created = {.object = hash_new(key->name, NO_DEADLINE)};
        size_t added = hash_put(&created, pairs, count, deadline);
        key_store(key, created.object);
        return added;
    }
    size_t added = hash_put(key_edit(key), pairs, count, deadline);
    if (key->object->has_timers || deadline >= 0) key_track_timers(key);
    return added;
}

/* Before pairs are stored: removes the expired fields among their names, so that those are new
 * again. It may leave the hash empty. The names are added to `removed` unless that is NULL. */
void key_clear_expired_fields(Key *key, const Slice *pairs, size_t count, SliceList *removed);

/* The way out of the change gate after removing fields or changing their deadlines. */
void key_changed_fields(Key *key, size_t changes, const char *event);

/* Deletes the live fields among the names, after writing their values to `values` unless that is
 * NULL. Returns how many there were. */
size_t call_remove_fields(Call *call, Key *key, const Slice *names, size_t count, Reply *values);

/* Replicates as a command of `head_count` arguments followed by `tail_count` more. */
void replicate_joined(Call *call, const Slice *head, size_t head_count, const Slice *tail,
                      size_t tail_count);

/* As REPLICATE_AS(), with an array of further arguments. */
#define REPLICATE_JOINED(call, tail, tail_count, ...)                                              \
    do {                                                                                           \
        if (call_replicates()) {                                                                   \
            const Slice head[] = {__VA_ARGS__};                                                    \
            replicate_joined(call, head, COUNT_OF(head), tail, tail_count);                        \
        }                                                                                          \
    } while (0)

/* The field's value, or null. Returns whether it was found. */
static ALWAYS_INLINE bool reply_field_value(Reply *reply, const Key *key, Slice name,
                                            Field *field) {
    bool found = hash_find_live(key, name, field);
    if (found) {
        reply_bulk(reply, field->value);
    } else {
        reply_null(reply);
    }
    return found;
}
