#include "types/object.h"

#include "base/background.h"
#include "base/check.h"
#include "base/counters.h"
#include "base/memory.h"

/* Freeing fewer blocks than this is cheaper than handing them over. */
enum { LAZY_FREE_BLOCKS = 64 };

extern const TypeMethods string_methods, list_methods, set_methods, zset_methods, hash_methods,
    stream_methods;

static const struct {
    const char *name;
    const TypeMethods *methods;
} types[OBJECT_TYPES] = {
    [TYPE_STRING] = {"string", &string_methods}, [TYPE_LIST] = {"list", &list_methods},
    [TYPE_SET] = {"set", &set_methods},          [TYPE_ZSET] = {"zset", &zset_methods},
    [TYPE_HASH] = {"hash", &hash_methods},       [TYPE_STREAM] = {"stream", &stream_methods},
};

/* The type's methods, or NULL if the value has no body for them to work on. */
static const TypeMethods *body_methods(const Object *object) {
    const TypeMethods *methods = types[object->type].methods;
    return methods->layouts_with_body >> object->layout & 1 ? methods : NULL;
}

static size_t payload_offset(const Object *object) {
    return (size_t)(object_payload(object) - (const char *)object);
}

Object *object_new(Slice key, ObjectType type, unsigned layout, size_t payload_length,
                   int64_t deadline) {
    CHECK(payload_length <= OBJECT_LARGEST_PAYLOAD && key.length <= UINT32_MAX);
    size_t deadline_size = deadline == NO_DEADLINE ? 0 : sizeof deadline;
    size_t length_size = key.length < OBJECT_LONG_KEY ? 0 : sizeof(uint32_t);
    Object *object = mem_alloc_packed(sizeof(Object) + deadline_size + length_size + key.length +
                                      payload_length);
    *object = (Object){
        .type = type,
        .layout = layout,
        .has_deadline = deadline_size > 0,
        .key_length = (uint32_t)MIN(key.length, OBJECT_LONG_KEY),
        .payload_length = (uint32_t)payload_length,
    };
    if (deadline_size) memcpy(object->bytes, &deadline, sizeof deadline);
    char *at = object->bytes + deadline_size;
    if (length_size) memcpy(at, &(uint32_t){(uint32_t)key.length}, sizeof(uint32_t));
    slice_copy(at + length_size, key);
    return object;
}

static Object *reallocate(ObjectRef *ref, size_t size) {
    const void *former = ref->object;
    ref->object = mem_resize_packed(ref->object, size);
    if (ref->table && ref->object != former)
        table_replace(ref->table, ref->hash, former, ref->object);
    return ref->object;
}

char *object_resize(ObjectRef *ref, size_t payload_length) {
    CHECK(payload_length <= OBJECT_LARGEST_PAYLOAD);
    size_t offset = payload_offset(ref->object);
    if (payload_length != ref->object->payload_length) {
        reallocate(ref, offset + payload_length)->payload_length = (uint32_t)payload_length;
    }
    return (char *)ref->object + offset;
}

char *object_splice(ObjectRef *ref, size_t offset, size_t removed, size_t added) {
    size_t length = ref->object->payload_length;
    ASSERT(offset + removed <= length);
    size_t tail = length - offset - removed;
    if (added > removed) object_resize(ref, length - removed + added);
    char *room = object_payload(ref->object) + offset;
    if (tail && added != removed) memmove(room + added, room + removed, tail);
    return added < removed ? object_resize(ref, length - removed + added) + offset : room;
}

void object_set_body(ObjectRef *ref, unsigned layout, void *body) {
    memcpy(object_resize(ref, sizeof body), &body, sizeof body);
    ref->object->layout = layout;
}

void object_set_deadline(ObjectRef *ref, int64_t deadline) {
    Object *object = ref->object;
    size_t size = payload_offset(object) + object->payload_length;
    if (deadline != NO_DEADLINE) {
        if (!object->has_deadline) {
            object = reallocate(ref, size + sizeof deadline);
            memmove(object->bytes + sizeof deadline, object->bytes, size - sizeof(Object));
            object->has_deadline = true;
        }
        memcpy(object->bytes, &deadline, sizeof deadline);
    } else if (object->has_deadline) {
        size -= sizeof deadline;
        memmove(object->bytes, object->bytes + sizeof deadline, size - sizeof(Object));
        object->has_deadline = false;
        reallocate(ref, size);
    }
}

static Object *shallow_copy(const Object *object, Slice key) {
    Object *copy = object_new(key, object->type, object->layout, object->payload_length,
                              object_deadline(object));
    memcpy(object_payload(copy), object_payload(object), object->payload_length);
    return copy;
}

Object *object_copy(const Object *object, Slice key) {
    ObjectRef copy = {.object = shallow_copy(object, key)};
    const TypeMethods *methods = body_methods(object);
    if (methods) object_set_body(&copy, object->layout, methods->copy_body(object));
    return copy.object;
}

Object *object_rename(Object *object, Slice key) {
    Object *renamed = shallow_copy(object, key);
    mem_free(object);
    return renamed;
}

void object_free(Object *object) {
    const TypeMethods *methods = body_methods(object);
    if (methods) methods->free_body(object);
    mem_free(object);
}

static void free_in_background(void *object) {
    object_free(object);
    gauge_add(GAUGE_LAZY_FREE_PENDING, -1);
}

void object_free_lazily(Object *object) {
    const TypeMethods *methods = body_methods(object);
    if (!methods || methods->body_blocks(object) <= LAZY_FREE_BLOCKS) {
        object_free(object);
        return;
    }
    gauge_add(GAUGE_LAZY_FREE_PENDING, 1);
    counter_add(COUNT_LAZY_FREED, 1);
    background_run(free_in_background, object);
}

const char *object_type_name(ObjectType type) {
    return types[type].name;
}

const char *object_encoding(const Object *object) {
    return types[object->type].methods->encoding(object);
}

size_t object_bytes(const Object *object, size_t samples) {
    const TypeMethods *methods = body_methods(object);
    return mem_size(object) + (methods ? methods->body_bytes(object, samples) : 0);
}

int64_t object_next_timer(const Object *object) {
    const TypeMethods *methods = types[object->type].methods;
    return methods->next_timer ? methods->next_timer(object) : NO_DEADLINE;
}
