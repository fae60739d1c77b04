/* What the commands on sets share. */
#pragma once

#include "commands/common/arguments.h"
#include "types/set.h"

/* Every member, after a header that the caller has written. */
static inline void reply_set_members(Reply *reply, const Object *set) {
    SetWalk walk = set_walk(set);
    for (Slice member; set_next(&walk, &member);) reply_bulk(reply, member);
}

/* The whole set, which is NULL if it is missing. */
static inline void reply_whole_set(Reply *reply, const Object *set) {
    reply_set(reply, set ? set_size(set) : 0);
    if (set) reply_set_members(reply, set);
}
