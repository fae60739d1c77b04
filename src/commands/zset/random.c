/* ZRANDMEMBER. */
#include "base/random.h"
#include "base/real.h"
#include "commands/zset/zsets.h"
#include "ds/sample.h"

#define ERROR_RANGE "ERR value is out of range"

static ZsetEntry any_entry(const Object *set) {
    return zset_at(set, random_below(zset_length(set)));
}

static void reply_distinct(Reply *reply, const Object *set, size_t count, bool with_scores) {
    size_t length = zset_length(set);
    if (count >= length) {
        reply_zset_walk(reply, zset_walk_span(set, 0, length, true), with_scores);
        return;
    }
    size_t *ranks = sample_ranks(length, count);
    reply_zset_array(reply, count, with_scores);
    for (size_t left = count; left > 0; left--) {
        size_t *chosen = &ranks[random_below(left)];
        reply_zset_entry(reply, zset_at(set, *chosen), with_scores);
        *chosen = ranks[left - 1];
    }
    mem_free(ranks);
}

static bool repeats_fit_reply(const Object *set, size_t count, bool with_scores) {
    size_t length = zset_length(set), bytes = 0;
    if (count <= length) return true;
    ZsetEntry entry;
    for (ZsetWalk walk = zset_walk(set); zset_next(&walk, &entry);) bytes += entry.member.length;
    return sample_fits_reply(count, bytes / length + (with_scores ? DOUBLE_TEXT_SIZE : 0));
}

static void reply_repeating(Reply *reply, const Object *set, size_t count, bool with_scores) {
    if (!repeats_fit_reply(set, count, with_scores)) {
        reply_error(reply, ERROR_RANGE);
        return;
    }
    reply_zset_array(reply, count, with_scores);
    for (size_t i = 0; i < count && !reply->overflowed; i++) {
        reply_zset_entry(reply, any_entry(set), with_scores);
    }
}

/* ZRANDMEMBER key [count [WITHSCORES]], where a negative count allows repeats. */
static void zrandmember(Call *call) {
    int64_t count = 0;
    bool with_scores = call->argc > 3;
    Key key;
    if (call->argc > 2 && !arg_sample_count(call, "withscores", &count)) return;
    if (!call_read(call, &key, call->argv[1], TYPE_ZSET)) return;
    if (call->argc == 2 && key.object) {
        reply_bulk(call->reply, any_entry(key.object).member);
    } else if (call->argc == 2) {
        reply_null(call->reply);
    } else if (!key.object || count == 0) {
        reply_array(call->reply, 0);
    } else if (count > 0) {
        reply_distinct(call->reply, key.object, (size_t)count, with_scores);
    } else {
        reply_repeating(call->reply, key.object, (size_t)-count, with_scores);
    }
}

/* clang-format off */
static Command rows[] = {
    {.name = "zrandmember", .run = zrandmember, .arity = -2, .since = "6.2.0",
     .syntax = "key [count [WITHSCORES]]",
     .flags = CMD_READONLY, .categories = ACL_SORTEDSET, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Picks members of a sorted set at random.", .tips = TIP_VARIES},
};
/* clang-format on */
COMMAND_FAMILY("sorted-set", rows);
