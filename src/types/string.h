/* Strings. A short one is its object's payload. A long one is a blob, which a reply can pin and
 * send without a copy; a write to a pinned string copies it first. */
#pragma once

#include "base/blob.h"
#include "types/object.h"

/* From this length on, pinning a value is cheaper than copying it. */
enum { STRING_BLOB_LENGTH = 12 * 1024 };

typedef enum StringLayout {
    STRING_INLINE,
    STRING_INLINE_EDITED, /* the same, but OBJECT ENCODING says "raw" */
    STRING_INLINE_TEXT,   /* the same, but it never says "int" */
    STRING_BLOB,
} StringLayout;

/* The blob that holds the string, or NULL for a short one. */
static inline Blob *string_blob(const Object *object) {
    return object->layout == STRING_BLOB ? object_body(object) : NULL;
}

static ALWAYS_INLINE Slice string_value(const Object *object) {
    if (UNLIKELY(object->layout == STRING_BLOB)) return blob_slice(object_body(object));
    return (Slice){object_payload(object), object->payload_length};
}

Object *string_new(Slice key, Slice value, int64_t deadline);

void string_assign_resized(ObjectRef *ref, Slice value);

/* Replaces the content with bytes from elsewhere. At the same length nothing is allocated. Returns
 * whether its size may have changed. */
static ALWAYS_INLINE bool string_assign(ObjectRef *ref, Slice value) {
    Object *object = ref->object;
    if (object->layout == STRING_INLINE && object->payload_length == value.length) {
        slice_copy(object_payload(object), value);
        return false;
    }
    string_assign_resized(ref, value);
    return true;
}

/* Returns the content for changing in place, cut or padded with zeros to `length`. */
char *string_edit(ObjectRef *ref, size_t length);
