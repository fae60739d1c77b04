/* What the layouts of a hash have in common. */
#pragma once

#include "base/buffer.h"
#include "ds/pack.h"
#include "types/object.h"

/* Only the first is "listpack" to OBJECT ENCODING. Valkey turns to a table for one long value or
 * one deadline, where a short pack is still both smaller and faster. */
typedef enum HashLayout {
    HASH_PACKED,
    HASH_PACKED_LONG,  /* the same bytes, after a name or value passed hash-max-listpack-value */
    HASH_PACKED_TIMED, /* each field has room for a deadline */
    HASH_TABLE,
} HashLayout;

/* In place of a deadline: a field that exists keeps the one it has. */
#define KEEP_DEADLINE ((int64_t)-2)

/* A view of one field, valid until the hash changes. */
typedef struct Field {
    Slice name, value;
    int64_t deadline;
    size_t resume; /* where in a pack the next search starts */
} Field;

/* Where the packed name and value of this field start. */
static inline char *field_start(const Field *field) {
    const char *end = field->value.data + field->value.length;
    return (char *)end - pack_size(field->value.length) - pack_size(field->name.length);
}

/* Adds the field's name, packed, to a list that may be NULL. */
static inline void field_note_name(Buffer *names, Slice name) {
    if (!names) return;
    pack_write(buffer_reserve(names, pack_size(name.length)), name);
    names->length += pack_size(name.length);
}
