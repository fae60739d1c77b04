/* What the commands on strings share, bitmaps and HyperLogLogs included. */
#pragma once

#include "commands/common/arguments.h"
#include "config/network.h"
#include "keyspace/big_keys.h"
#include "types/string.h"

/* A reply pins all of a string, and a write then has to copy it, but the client is charged only for
 * what it is sent. So a part that leaves out more than this share of the string is copied. */
enum { UNSENT_ONE_IN = 16 };

/* Some of a string's bytes as a bulk reply: by reference if they are many, and nearly all. */
static ALWAYS_INLINE void reply_string_part(Reply *reply, const Object *object, Slice part) {
    Blob *blob = UNLIKELY(part.length >= STRING_BLOB_LENGTH) ? string_blob(object) : NULL;
    if (blob && blob->length - part.length <= blob->length / UNSENT_ONE_IN) {
        reply_bulk_pinned(reply, blob, part);
    } else {
        reply_bulk(reply, part);
    }
}

/* Out of line, so that a handler that ends with a short string saves no registers. */
void reply_long_string(Reply *reply, const Object *object);

/* The whole string, or null for a missing one. */
static ALWAYS_INLINE void reply_string(Reply *reply, const Object *object) {
    if (UNLIKELY(!object)) {
        reply_null(reply);
    } else if (UNLIKELY(object->layout == STRING_BLOB)) {
        reply_long_string(reply, object);
    } else {
        reply_bulk(reply, string_value(object));
    }
}

static ALWAYS_INLINE void key_assign_string(Key *key, Slice value) {
    if (string_assign(key_edit(key), value)) big_keys_consider(key->db, key->hash, key->object);
}

/* Makes the key this string, whatever it was, with this deadline or none. */
static ALWAYS_INLINE void key_put_string(Key *key, Slice value, int64_t deadline) {
    const Object *object = key->object;
    if (!object || object->type != TYPE_STRING ||
        object->has_deadline != (deadline != NO_DEADLINE)) {
        key_store(key, string_new(key->name, value, deadline));
        return;
    }
    key_assign_string(key, value);
    if (deadline != NO_DEADLINE) key_set_deadline(key, deadline);
}

/* The same, keeping the deadline. */
static inline void key_update_string(Key *key, Slice value) {
    if (key->object) {
        key_assign_string(key, value);
    } else {
        key_store(key, string_new(key->name, value, NO_DEADLINE));
    }
}

/* Returns the content for changing in place, made at least `length` long, and created if need be.
 */
static inline char *key_edit_string(Key *key, size_t length) {
    if (!key->object) key_store(key, string_new(key->name, S(""), NO_DEADLINE));
    return string_edit(key_edit(key), MAX(length, string_value(key->object).length));
}

/* Refuses a string that would be longer than proto-max-bulk-len. */
static inline bool check_string_length(Call *call, uint64_t length) {
    return length <= (uint64_t)network_settings.max_bulk_length ||
           (call->scope->traits & SCOPE_REPLAY) ||
           call_fail(call, "ERR string exceeds maximum allowed size (proto-max-bulk-len)");
}
