#include "types/string.h"

#include "base/integer.h"

static Blob *blob_of(Slice value) {
    Blob *blob = blob_new(value.length);
    slice_copy(blob->data, value);
    return blob;
}

Object *string_new(Slice key, Slice value, int64_t deadline) {
    if (UNLIKELY(value.length >= STRING_BLOB_LENGTH)) {
        ObjectRef ref = {.object = object_new(key, TYPE_STRING, 0, sizeof(void *), deadline)};
        object_set_body(&ref, STRING_BLOB, blob_of(value));
        return ref.object;
    }
    Object *object = object_new(key, TYPE_STRING, STRING_INLINE, value.length, deadline);
    slice_copy(object_payload(object), value);
    return object;
}

void string_assign_resized(ObjectRef *ref, Slice value) {
    Blob *former = string_blob(ref->object);
    if (former && former->length == value.length && !blob_is_shared(former)) {
        slice_copy(former->data, value);
        return;
    }
    if (value.length >= STRING_BLOB_LENGTH) {
        object_set_body(ref, STRING_BLOB, blob_of(value));
    } else {
        slice_copy(object_resize(ref, value.length), value);
        ref->object->layout = STRING_INLINE;
    }
    if (former) blob_release(former);
}

/* Returns an unshared blob with room for `length` bytes, the first `kept` of them as they were. */
static Blob *writable_blob(ObjectRef *ref, size_t length, size_t kept) {
    Blob *blob = string_blob(ref->object);
    if (!blob || blob_is_shared(blob)) {
        Blob *former = blob;
        blob = blob_new(length);
        slice_copy(blob->data, slice_head(string_value(ref->object), kept));
        if (former) blob_release(former);
    } else if (length > blob_capacity(blob)) {
        /* Growing by a share of its size keeps the cost of many appends linear. */
        blob = mem_resize(blob, sizeof(Blob) + MAX(length, kept + kept / 4));
    }
    object_set_body(ref, STRING_BLOB, blob);
    blob->length = length;
    return blob;
}

char *string_edit(ObjectRef *ref, size_t length) {
    size_t kept = MIN(string_value(ref->object).length, length);
    char *content;
    if (length >= STRING_BLOB_LENGTH || string_blob(ref->object)) {
        content = writable_blob(ref, length, kept)->data;
    } else {
        content = object_resize(ref, length);
        ref->object->layout = STRING_INLINE_EDITED;
    }
    if (length > kept) memset(content + kept, 0, length - kept);
    return content;
}

/* Valkey calls a string "embstr" when it fits in one small allocation with its key. */
static bool fits_embedded(const Object *object) {
    enum { ROOM = 128, OVERHEAD = 15 };
    size_t key = object_key(object).length;
    size_t deadline = object->has_deadline ? sizeof(int64_t) : 0;
    return OVERHEAD + key + (key >= 32 ? 2 : 0) + deadline + object->payload_length <= ROOM;
}

static const char *encoding(const Object *object) {
    if (object->layout == STRING_BLOB || object->layout == STRING_INLINE_EDITED) return "raw";
    int64_t number;
    if (object->layout == STRING_INLINE && parse_int64(string_value(object), &number)) return "int";
    return fits_embedded(object) ? "embstr" : "raw";
}

static void free_body(Object *object) {
    blob_release(object_body(object));
}

/* Copies share the blob until one of them is written. */
static void *copy_body(const Object *object) {
    return blob_pin(object_body(object));
}

static size_t body_bytes(const Object *object, size_t samples) {
    return mem_size(object_body(object));
}

static size_t body_blocks(const Object *object) {
    return 1;
}

const TypeMethods string_methods = {
    .layouts_with_body = 1 << STRING_BLOB,
    .encoding = encoding,
    .free_body = free_body,
    .copy_body = copy_body,
    .body_bytes = body_bytes,
    .body_blocks = body_blocks,
};
