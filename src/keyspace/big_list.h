/* The biggest keys of one database, as far as it has been told of them.
 *
 * It holds hashes, and neither names nor addresses, so it has one size, and a key may move or go
 * without its knowledge; keyspace/big_keys.h catches up with that. Whoever tells it of a key holds
 * the key's partition. Only a change of the list writes to it. Zeroed, it is empty. */
#pragma once

#include "base/lock.h"
#include "types/object.h"

enum { BIG_LIST_LENGTH = 128 };

typedef struct BigKey {
    uint64_t hash;
    size_t name_length;
    size_t bytes; /* when it was last weighed */
} BigKey;

typedef struct BigList {
    char padding[40]; /* makes whole cache lines of it */
    size_t floor;     /* the bytes that a newcomer must exceed; zero while there is room */
    Lock lock;
    size_t count;
    uint8_t index[2 * BIG_LIST_LENGTH]; /* by hash: one more than a key's place, or zero */
    BigKey keys[BIG_LIST_LENGTH];       /* in no order */
} BigList;

static inline size_t big_list_weigh(const Object *object) {
    return object_bytes(object, OBJECT_USUAL_SAMPLES);
}

/* Lists the key if it is among the biggest, or notes that it has grown a good deal. */
void big_list_offer(BigList *list, uint64_t hash, const Object *object, size_t bytes);

/* False for most keys, which are too small to need weighing. A body's address may hide any size. */
static ALWAYS_INLINE bool big_list_may_want(const BigList *list, const Object *object) {
    const char *end = object_payload(object) + object->payload_length;
    return (size_t)(end - (const char *)object) > PEEK(list->floor) ||
           object->payload_length == sizeof(void *);
}

void big_list_weigh_and_offer(BigList *list, uint64_t hash, const Object *object);

static ALWAYS_INLINE void big_list_consider(BigList *list, uint64_t hash, const Object *object) {
    if (UNLIKELY(big_list_may_want(list, object))) big_list_weigh_and_offer(list, hash, object);
}

/* Gives a listed key its true size, or drops it if that is zero. */
void big_list_correct(BigList *list, uint64_t hash, size_t bytes);

/* These need no partition. The first may miss a key while the list is changing. */
bool big_list_has(const BigList *list, uint64_t hash);
size_t big_list_copy(BigList *list, BigKey keys[BIG_LIST_LENGTH]);
