/* What the commands on lists share. */
#pragma once

#include "commands/common/arguments.h"
#include "types/list.h"

/* An array of `count` elements, from `skipped` past one end toward the other. */
static ALWAYS_INLINE void reply_list_elements(Reply *reply, const Object *list, size_t skipped,
                                              size_t count, ListEnd from) {
    reply_array(reply, count);
    if (!count) return;
    ListWalk walk = list_walk(list, skipped, from);
    while (count--) reply_bulk(reply, list_step(&walk));
}

/* Ends a command that removed elements, deleting the list if it has none left. */
static inline void key_list_shrank(Key *key, size_t removed, const char *event) {
    key_changed_by(key, removed, EVENT_LIST, event);
    if (!list_length(key->object)) key_delete_emptied(key);
}

/* As a row's prefetch. A packed list has come with its object. */
static inline void prefetch_list(const Call *call, const Object *object) {
    if (object->type == TYPE_LIST && object->layout == LIST_CHAINED) {
        PREFETCH(object_body(object));
    }
}
