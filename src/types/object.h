/* A key and its value in one allocation: a header, a deadline if there is one, the key, and a
 * payload. The payload is the value itself while that is small (a string, a packed collection),
 * and otherwise the address of a body that the type owns. */
#pragma once

#include "ds/table.h"

typedef enum ObjectType {
    TYPE_STRING,
    TYPE_LIST,
    TYPE_SET,
    TYPE_ZSET,
    TYPE_HASH,
    TYPE_STREAM,
    OBJECT_TYPES,
} ObjectType;

enum {
    OBJECT_LONG_KEY = 255, /* a key this long or longer follows its own 32-bit length */
    OBJECT_LARGEST_PAYLOAD = (1 << 24) - 1,
    OBJECT_USUAL_SAMPLES = 5,                          /* for object_bytes() */
    OBJECT_SLOT_BYTES = sizeof(Bucket) / BUCKET_SLOTS, /* its share of the table that holds it */
};

/* Deadlines are Unix milliseconds, and a key lives through the millisecond of its deadline. */
#define NO_DEADLINE ((int64_t)-1)

typedef struct Object {
    uint8_t type : 3;
    uint8_t layout : 3; /* its meaning is the type's */
    uint8_t has_deadline : 1;
    uint8_t has_timers : 1; /* parts of the value expire; kept by key_track_timers() */
    uint8_t usage_low;      /* see object_usage() */
    uint16_t usage_high;
    uint32_t key_length : 8;
    uint32_t payload_length : 24;
    char bytes[];
} Object;

/* An object and the table that points to it, which is what it takes to move it. `table` is NULL
 * for an object that is in no keyspace. */
typedef struct ObjectRef {
    Object *object;
    Table *table;
    uint64_t hash;
} ObjectRef;

/* What the rest of the server needs of a type. Only `encoding` and `next_timer` are called for a
 * value that lies wholly in its payload, which is one whose layout is not in `layouts_with_body`.
 */
typedef struct TypeMethods {
    unsigned layouts_with_body; /* a bit for each layout */
    const char *(*encoding)(const Object *object);
    void (*free_body)(Object *object);
    void *(*copy_body)(const Object *object);
    /* May estimate from `samples` elements, unless that is zero. */
    size_t (*body_bytes)(const Object *object, size_t samples);
    /* About how many blocks freeing it takes. */
    size_t (*body_blocks)(const Object *object);
    /* Optional: the earliest deadline of a part of the value, or NO_DEADLINE. */
    int64_t (*next_timer)(const Object *object);
} TypeMethods;

/* How recently or how often it is used, in 24 bits. Readers store it while others read the header,
 * so its bytes are its own. One load takes them in, with the byte before. */
static ALWAYS_INLINE uint32_t object_usage(const Object *object) {
    typedef const uint32_t __attribute__((may_alias)) Word;
    return PEEK(*(Word *)object) >> 8;
}

static ALWAYS_INLINE void object_set_usage(Object *object, uint32_t usage) {
    POKE(object->usage_low, (uint8_t)usage);
    POKE(object->usage_high, (uint16_t)(usage >> 8));
}

static inline int64_t object_deadline(const Object *object) {
    return object->has_deadline ? (int64_t)load64(object->bytes) : NO_DEADLINE;
}

static ALWAYS_INLINE Slice object_key(const Object *object) {
    const char *key = object->bytes + (object->has_deadline ? sizeof(int64_t) : 0);
    if (LIKELY(object->key_length < OBJECT_LONG_KEY)) return (Slice){key, object->key_length};
    return (Slice){key + sizeof(uint32_t), load32(key)};
}

/* As a TableKeyOf. */
static inline Slice object_table_key(const void *object) {
    return object_key(object);
}

/* Not aligned in any way. Whatever resizes the object, or gives it a deadline, may move it. */
static ALWAYS_INLINE char *object_payload(const Object *object) {
    Slice key = object_key(object);
    return (char *)key.data + key.length;
}

static inline void *object_body(const Object *object) {
    void *body;
    memcpy(&body, object_payload(object), sizeof body);
    return body;
}

/* The caller fills the payload. */
Object *object_new(Slice key, ObjectType type, unsigned layout, size_t payload_length,
                   int64_t deadline);

/* Changes the payload's length, keeping as much of it as fits. Returns the payload. */
char *object_resize(ObjectRef *ref, size_t payload_length);

/* Turns `removed` bytes at `offset` of the payload into room for `added`, and returns the room. */
char *object_splice(ObjectRef *ref, size_t offset, size_t removed, size_t added);

/* Makes the payload the address of `body`. A former body is the caller's to free. */
void object_set_body(ObjectRef *ref, unsigned layout, void *body);

/* For an object in the keyspace, use key_set_deadline(), which keeps the books too. */
void object_set_deadline(ObjectRef *ref, int64_t deadline);

/* A deep copy under another key, deadline included. */
Object *object_copy(const Object *object, Slice key);

/* The same value under another key. The object, which must be in no table, is consumed. */
Object *object_rename(Object *object, Slice key);

void object_free(Object *object);

/* Leaves a value of many blocks to the background thread. */
void object_free_lazily(Object *object);

/* As TYPE, OBJECT ENCODING and MEMORY USAGE give them. */
const char *object_type_name(ObjectType type);
const char *object_encoding(const Object *object);
size_t object_bytes(const Object *object, size_t samples);

/* The earliest deadline of a part of the value, or NO_DEADLINE. */
int64_t object_next_timer(const Object *object);
