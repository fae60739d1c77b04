/* Taking members from either end of a sorted set, at once or after waiting for some. */
#include "commands/common/multipop.h"
#include "commands/zset/zsets.h"
#include "notify/waiters.h"

/* Over the members that a pop of so many takes, in the order in which it reports them. */
static ZsetWalk walk_end(const Object *object, bool highest, size_t wanted) {
    size_t length = zset_length(object), count = MIN(wanted, length);
    return zset_walk_span(object, highest ? length - count : 0, count, highest);
}

static void remove_end(Key *key, bool highest, size_t count) {
    if (count == 0) return;
    zset_remove_span(key_edit(key), highest ? zset_length(key->object) - count : 0, count);
    zset_shrank(key, count, highest ? "zpopmax" : "zpopmin");
}

static Slice plain_pop(bool highest) {
    return highest ? S("ZPOPMAX") : S("ZPOPMIN");
}

/* Each member and then its score, as two elements or as one pair. */
static void reply_popped(Reply *reply, ZsetWalk walk, bool paired) {
    for (ZsetEntry entry; zset_next(&walk, &entry);) {
        if (paired) reply_array(reply, 2);
        reply_bulk(reply, entry.member);
        reply_double(reply, entry.score);
    }
}

/* key [count] */
static void pop(Call *call, bool highest) {
    int64_t wanted = 1;
    Key key;
    if (call->argc > 3) {
        reply_error(call->reply, ERROR_SYNTAX);
        return;
    }
    if (call->argc == 3 && !arg_count(call, call->argv[2], &wanted)) return;
    if (!call_write(call, &key, call->argv[1], TYPE_ZSET)) return;
    ZsetWalk walk = walk_end(key.object, highest, (size_t)wanted);
    bool paired = call->argc == 3 && reply_is_resp3(call->reply);
    reply_array(call->reply, paired ? walk.remaining : 2 * walk.remaining);
    reply_popped(call->reply, walk, paired);
    remove_end(&key, highest, walk.remaining);
}

static void zpopmin(Call *call) {
    pop(call, false);
}

static void zpopmax(Call *call) {
    pop(call, true);
}

/* Opens the first of the keys that exists, or else the last. Fails if that is no sorted set. */
static bool open_first(Call *call, const Slice *names, size_t count, Key *key) {
    for (size_t i = 0;; i++) {
        if (!call_write(call, key, names[i], TYPE_ZSET)) return false;
        if (key->object || i + 1 == count) return true;
    }
}

/* key ... timeout */
static void pop_or_wait(Call *call, bool highest) {
    Wait wait = {call->argv + 1, call->argc - 2, TYPE_ZSET};
    Key key;
    if (!arg_timeout_seconds(call, call->argv[call->argc - 1], &wait.timeout_ms)) return;
    if (!open_first(call, wait.keys, wait.key_count, &key)) return;
    if (!key.object) {
        call_wait(call, &wait);
        return;
    }
    reply_array(call->reply, 3);
    reply_bulk(call->reply, key.name);
    reply_popped(call->reply, walk_end(key.object, highest, 1), false);
    remove_end(&key, highest, 1);
    REPLICATE_AS(call, plain_pop(highest), key.name);
}

static void bzpopmin(Call *call) {
    pop_or_wait(call, false);
}

static void bzpopmax(Call *call) {
    pop_or_wait(call, true);
}

/* Returns false, without a reply, if none of the keys exists. */
static bool pop_from_first(Call *call, const MultiPop *request) {
    Key key;
    if (!open_first(call, request->keys, request->key_count, &key)) return true;
    if (!key.object) return false;
    bool highest = request->second_end;
    ZsetWalk walk = walk_end(key.object, highest, request->count);
    reply_array(call->reply, 2);
    reply_bulk(call->reply, key.name);
    reply_array(call->reply, walk.remaining);
    reply_popped(call->reply, walk, true);
    remove_end(&key, highest, walk.remaining);
    REPLICATE_AS(call, plain_pop(highest), key.name, INTEGER_TEXT((int64_t)walk.remaining));
    return true;
}

static void zmpop(Call *call) {
    MultiPop request;
    if (!arg_multipop(call, 1, "min", "max", &request)) return;
    if (!pop_from_first(call, &request)) reply_null_array(call->reply);
}

static void bzmpop(Call *call) {
    MultiPop request;
    if (!arg_multipop(call, 2, "min", "max", &request)) return;
    Wait wait = {request.keys, request.key_count, TYPE_ZSET};
    if (!arg_timeout_seconds(call, call->argv[1], &wait.timeout_ms)) return;
    if (!pop_from_first(call, &request)) call_wait(call, &wait);
}

/* clang-format off */
static Command rows[] = {
    {.name = "zpopmin", .run = zpopmin, .arity = -2, .since = "5.0.0", .syntax = "key [count]",
     .flags = CMD_WRITE | CMD_FAST, .categories = ACL_SORTEDSET,
     .keys = {KEY_AT(1, IS_TAKEN_FROM)},
     .timing = ALWAYS_TIMED,
     .summary = "Takes the members that score lowest."},
    {.name = "zpopmax", .run = zpopmax, .arity = -2, .since = "5.0.0", .syntax = "key [count]",
     .flags = CMD_WRITE | CMD_FAST, .categories = ACL_SORTEDSET,
     .keys = {KEY_AT(1, IS_TAKEN_FROM)},
     .timing = ALWAYS_TIMED,
     .summary = "Takes the members that score highest."},
    {.name = "bzpopmin", .run = bzpopmin, .arity = -3, .since = "5.0.0",
     .syntax = "key ... timeout",
     .flags = CMD_WRITE | CMD_BLOCKING | CMD_FAST, .categories = ACL_SORTEDSET,
     .keys = {KEYS_FROM(1, -2, 1, IS_TAKEN_FROM)},
     .summary = "Takes the lowest member of the first sorted set that has any, waiting if "
                "none has."},
    {.name = "bzpopmax", .run = bzpopmax, .arity = -3, .since = "5.0.0",
     .syntax = "key ... timeout",
     .flags = CMD_WRITE | CMD_BLOCKING | CMD_FAST, .categories = ACL_SORTEDSET,
     .keys = {KEYS_FROM(1, -2, 1, IS_TAKEN_FROM)},
     .summary = "Takes the highest member of the first sorted set that has any, waiting if "
                "none has."},
    {.name = "zmpop", .run = zmpop, .arity = -4, .since = "7.0.0",
     .syntax = "numkeys key ... <MIN|MAX> [COUNT count]",
     .flags = CMD_WRITE, .categories = ACL_SORTEDSET,
     .keys = {KEYS_COUNTED_AT(1, 1, IS_TAKEN_FROM)},
     .summary = "Takes members from one end of the first sorted set that has any."},
    {.name = "bzmpop", .run = bzmpop, .arity = -5, .since = "7.0.0",
     .syntax = "timeout numkeys key ... <MIN|MAX> [COUNT count]",
     .flags = CMD_WRITE | CMD_BLOCKING, .categories = ACL_SORTEDSET,
     .keys = {KEYS_COUNTED_AT(2, 1, IS_TAKEN_FROM)},
     .summary = "Takes members from one end of the first sorted set that has any, waiting if "
                "none has."},
};
/* clang-format on */
COMMAND_FAMILY("sorted-set", rows);
