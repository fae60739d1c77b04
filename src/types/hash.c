#include "types/hash.h"

#include "base/random.h"
#include "config/data.h"

/* Where Valkey has a table, a pack is kept only while searching it costs about as little. */
enum { SHORT_PACK_FIELDS = 64, SHORT_PACK_BYTES = 8 * 1024 };

static PackLimits limits_of(HashLayout layout) {
    size_t fields = (size_t)data_settings.hash_packed_entries;
    if (layout == HASH_PACKED) return (PackLimits){MIN(fields, UINT16_MAX), OBJECT_LARGEST_PAYLOAD};
    return (PackLimits){MIN(fields, SHORT_PACK_FIELDS), SHORT_PACK_BYTES};
}

Object *hash_new(Slice key, int64_t deadline) {
    size_t header = field_pack_header_size(false);
    Object *object = object_new(key, TYPE_HASH, HASH_PACKED, header, deadline);
    field_pack(object)->count = 0;
    return object;
}

static NOINLINE void make_table(ObjectRef *ref, size_t expected) {
    FieldTable *fields = field_table_new(MAX(expected, hash_length(ref->object)));
    HashWalk walk = hash_walk(ref->object);
    for (Field field; hash_next(&walk, &field);) field_table_add(fields, &field);
    object_set_body(ref, HASH_TABLE, fields);
}

void hash_reserve(ObjectRef *ref, size_t count) {
    HashLayout layout = ref->object->layout;
    if (layout != HASH_TABLE && count > limits_of(layout).fields) make_table(ref, count);
}

static bool can_hold_deadlines(const Object *object) {
    return object->layout == HASH_PACKED_TIMED || object->layout == HASH_TABLE;
}

static void allow_deadlines(ObjectRef *ref) {
    PackLimits limits = limits_of(HASH_PACKED_TIMED);
    if (hash_length(ref->object) > limits.fields || ref->object->payload_length > limits.bytes) {
        make_table(ref, 0);
    } else {
        field_pack_make_timed(ref);
    }
}

int64_t hash_next_timer(const Object *object) {
    if (object->layout == HASH_TABLE) {
        const HeapNode *timer = heap_lowest(&hash_table(object)->timers);
        return timer ? timer->priority : NO_DEADLINE;
    }
    const FieldPack *pack = field_pack(object);
    return field_pack_is_timed(object) && pack->timed_count ? pack->earliest : NO_DEADLINE;
}

static bool any_is_long(const Slice *pairs, size_t count) {
    size_t longest = 0;
    for (size_t i = 0; i < 2 * count; i++) longest = MAX(longest, pairs[i].length);
    return longest > (size_t)data_settings.hash_packed_bytes;
}

/* Returns how many of the pairs it stored; if not all, the hash has become a table. */
static size_t put_packed(ObjectRef *ref, const Slice *pairs, size_t count, int64_t deadline) {
    size_t done = field_pack_overwrite(ref->object, pairs, count, deadline);
    if (done == count) return done;
    if (ref->object->layout == HASH_PACKED && any_is_long(pairs, count)) {
        ref->object->layout = HASH_PACKED_LONG;
    }
    PackLimits limits = limits_of(ref->object->layout);
    for (size_t batch; done < count; done += batch) {
        batch = MIN(count - done, FIELD_PACK_BATCH);
        if (field_pack_put(ref, pairs + 2 * done, batch, deadline, limits)) continue;
        make_table(ref, count);
        break;
    }
    return done;
}

size_t hash_put(ObjectRef *ref, const Slice *pairs, size_t count, int64_t deadline) {
    size_t former_length = hash_length(ref->object), done = 0;
    if (deadline >= 0 && !can_hold_deadlines(ref->object)) allow_deadlines(ref);
    if (ref->object->layout != HASH_TABLE) done = put_packed(ref, pairs, count, deadline);
    if (done < count) {
        field_table_put(object_body(ref->object), pairs + 2 * done, count - done, deadline);
    }
    return hash_length(ref->object) - former_length;
}

void hash_set_value(ObjectRef *ref, Field *field, Slice value) {
    if (value.length == field->value.length) {
        slice_copy((char *)field->value.data, value);
    } else {
        hash_set(ref, field->name, value, KEEP_DEADLINE);
        field->resume = 0;
    }
}

void hash_set_deadline(ObjectRef *ref, Field *field, int64_t deadline) {
    if (deadline == field->deadline) return;
    if (!can_hold_deadlines(ref->object)) {
        allow_deadlines(ref);
        field->resume = 0;
        hash_find(ref->object, field->name, field);
    }
    if (ref->object->layout == HASH_TABLE) {
        field_table_set_deadline(object_body(ref->object), field, deadline);
    } else {
        field_pack_set_deadline(ref->object, field, deadline);
    }
}

void hash_remove(ObjectRef *ref, Field *field) {
    if (ref->object->layout == HASH_TABLE) {
        field_table_remove(object_body(ref->object), field);
    } else {
        field_pack_remove(ref, field);
    }
}

size_t hash_remove_due(ObjectRef *ref, int64_t now, Buffer *names) {
    if (field_pack_is_timed(ref->object)) return field_pack_remove_due(ref, now, names);
    return hash_table(ref->object) ? field_table_remove_due(object_body(ref->object), now, names)
                                   : 0;
}

void hash_random(const Object *object, Field *field) {
    if (object->layout == HASH_TABLE) {
        field_entry_read(table_random(&hash_table(object)->table), field);
        return;
    }
    HashWalk walk = hash_walk(object);
    for (size_t steps = 1 + random_below(hash_length(object)); steps > 0; steps--) {
        hash_next(&walk, field);
    }
}

static const char *encoding(const Object *object) {
    return object->layout == HASH_PACKED ? "listpack" : "hashtable";
}

static void free_body(Object *object) {
    field_table_free(object_body(object));
}

static void *copy_body(const Object *object) {
    return field_table_copy(object_body(object));
}

static size_t body_bytes(const Object *object, size_t samples) {
    return field_table_bytes(object_body(object), samples);
}

const TypeMethods hash_methods = {
    .layouts_with_body = 1 << HASH_TABLE,
    .encoding = encoding,
    .free_body = free_body,
    .copy_body = copy_body,
    .body_bytes = body_bytes,
    .body_blocks = hash_length,
    .next_timer = hash_next_timer,
};
