/* What the commands on sorted sets share, the geographic ones included. */
#pragma once

#include "commands/common/arguments.h"
#include "types/zset.h"

/* ZADD's CH, beside the ZsetRules. */
enum { ZADD_COUNT_UPDATES = ZSET_INCREMENT << 1 };

/* The option of ZADD that this word names, or zero. */
unsigned zadd_option_named(Slice word);

/* The rest of a ZADD to the first argument, once its entries are known. It replies, and returns
 * whether anything changed. */
bool zadd_entries(Call *call, const ZsetEntry *entries, size_t count, unsigned options);

/* Starts an array of `count` entries. With scores, RESP3 pairs them and RESP2 does not. */
static inline void reply_zset_array(Reply *reply, size_t count, bool with_scores) {
    reply_array(reply, with_scores && !reply_is_resp3(reply) ? 2 * count : count);
}

static inline void reply_zset_entry(Reply *reply, ZsetEntry entry, bool with_scores) {
    if (with_scores && reply_is_resp3(reply)) reply_array(reply, 2);
    reply_bulk(reply, entry.member);
    if (with_scores) reply_double(reply, entry.score);
}

/* The array of all that a walk visits. */
void reply_zset_walk(Reply *reply, ZsetWalk walk, bool with_scores);

/* Takes a new set that bears this name, and replies with its length. It replaces whatever the key
 * held; an empty one deletes the key. */
void zset_store(Call *call, Slice name, Object *set, const char *event);

/* Leaves the change gate after members were removed, and deletes a set that has no more. */
static inline void zset_shrank(Key *key, size_t removed, const char *event) {
    if (removed == 0) return;
    key_changed_by(key, removed, EVENT_ZSET, event);
    if (zset_length(key->object) == 0) key_delete_emptied(key);
}
