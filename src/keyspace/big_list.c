#include "keyspace/big_list.h"

/* A listed key that grows by less than this share leaves the list unwritten. */
enum { GROWTH_SHARE = 8 };

enum { ABSENT = BIG_LIST_LENGTH };

static size_t place_of(const BigList *list, uint64_t hash) {
    for (size_t step = 0; step < COUNT_OF(list->index); step++) {
        size_t entry = PEEK(list->index[(hash + step) % COUNT_OF(list->index)]);
        if (!entry) break;
        if (PEEK(list->keys[entry - 1].hash) == hash) return entry - 1;
    }
    return ABSENT;
}

bool big_list_has(const BigList *list, uint64_t hash) {
    return place_of(list, hash) != ABSENT;
}

/* With the lock held. */

static size_t smallest(const BigList *list) {
    size_t found = 0;
    for (size_t place = 1; place < list->count; place++) {
        if (list->keys[place].bytes < list->keys[found].bytes) found = place;
    }
    return found;
}

static void renew_floor(BigList *list) {
    POKE(list->floor, list->count < BIG_LIST_LENGTH ? 0 : list->keys[smallest(list)].bytes);
}

static void renew_index(BigList *list) {
    for (size_t at = 0; at < COUNT_OF(list->index); at++) POKE(list->index[at], 0);
    for (size_t place = 0; place < list->count; place++) {
        uint64_t at = list->keys[place].hash;
        while (list->index[at % COUNT_OF(list->index)]) at++;
        POKE(list->index[at % COUNT_OF(list->index)], (uint8_t)(place + 1));
    }
}

static void put(BigList *list, size_t place, BigKey key) {
    POKE(list->keys[place].hash, key.hash);
    POKE(list->keys[place].bytes, key.bytes);
    list->keys[place].name_length = key.name_length;
    renew_index(list);
}

/* Taking the lock. */

static NOINLINE void admit(BigList *list, BigKey key) {
    lock_acquire(&list->lock);
    size_t place = place_of(list, key.hash);
    if (place != ABSENT) {
        POKE(list->keys[place].bytes, key.bytes);
    } else if (key.bytes > list->floor) {
        put(list, list->count < BIG_LIST_LENGTH ? list->count++ : smallest(list), key);
    }
    renew_floor(list);
    lock_release(&list->lock);
}

void big_list_offer(BigList *list, uint64_t hash, const Object *object, size_t bytes) {
    if (bytes <= PEEK(list->floor)) return;
    size_t place = place_of(list, hash);
    if (place != ABSENT && bytes - bytes / GROWTH_SHARE <= PEEK(list->keys[place].bytes)) return;
    admit(list, (BigKey){hash, object_key(object).length, bytes});
}

NOINLINE void big_list_weigh_and_offer(BigList *list, uint64_t hash, const Object *object) {
    big_list_offer(list, hash, object, big_list_weigh(object));
}

void big_list_correct(BigList *list, uint64_t hash, size_t bytes) {
    lock_acquire(&list->lock);
    size_t place = place_of(list, hash);
    if (place != ABSENT && bytes) {
        POKE(list->keys[place].bytes, bytes);
    } else if (place != ABSENT) {
        put(list, place, list->keys[--list->count]);
    }
    renew_floor(list);
    lock_release(&list->lock);
}

size_t big_list_copy(BigList *list, BigKey keys[BIG_LIST_LENGTH]) {
    lock_acquire(&list->lock);
    size_t count = list->count;
    memcpy(keys, list->keys, count * sizeof *keys);
    lock_release(&list->lock);
    return count;
}
