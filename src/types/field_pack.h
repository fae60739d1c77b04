/* A small hash in its object's payload: a header, then each field's name and value in the order
 * of their arrival. In the timed layout a deadline follows each value. For types/hash.h only,
 * which gives the contracts. */
#pragma once

#include "types/field.h"

typedef struct __attribute__((packed, may_alias)) FieldPack {
    uint16_t count;
    /* The header of the untimed layouts ends here. */
    uint16_t timed_count;
    int64_t earliest; /* no deadline is before this */
} FieldPack;

/* The most pairs that one field_pack_put() takes. */
enum { FIELD_PACK_BATCH = 128 };

typedef struct PackLimits {
    size_t fields, bytes;
} PackLimits;

static inline FieldPack *field_pack(const Object *object) {
    return (FieldPack *)object_payload(object);
}

static inline bool field_pack_is_timed(const Object *object) {
    return object->layout == HASH_PACKED_TIMED;
}

static inline size_t field_pack_header_size(bool timed) {
    return timed ? sizeof(FieldPack) : offsetof(FieldPack, timed_count);
}

/* Reads the field at `at`, and returns where the next one starts. */
static ALWAYS_INLINE const char *field_pack_read(const char *at, bool timed, Field *field) {
    field->name = pack_read(&at);
    field->value = pack_read(&at);
    field->deadline = timed ? (int64_t)load64(at) : NO_DEADLINE;
    return timed ? at + sizeof(int64_t) : at;
}

bool field_pack_find(const Object *object, Slice name, Field *field);

/* Overwrites fields for as long as the pairs match them in order and in size, which is how a
 * record is usually saved again. Returns how many pairs that took care of. */
size_t field_pack_overwrite(Object *object, const Slice *pairs, size_t count, int64_t deadline);

/* One pass and one resize for all the pairs. If the result would pass the limits, it changes
 * nothing and returns false. */
bool field_pack_put(ObjectRef *ref, const Slice *pairs, size_t count, int64_t deadline,
                    PackLimits limits);

void field_pack_remove(ObjectRef *ref, Field *field);

/* Changes to the timed layout, which the other two need. */
void field_pack_make_timed(ObjectRef *ref);
void field_pack_set_deadline(Object *object, const Field *field, int64_t deadline);
size_t field_pack_remove_due(ObjectRef *ref, int64_t now, Buffer *names);
