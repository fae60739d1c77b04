/* Ranges of a sorted set, by rank, score or name: reading, counting, copying and removing them.
 * Each range is first turned into a span of ranks, so counts and offsets take logarithmic time. */
#include <math.h>

#include "base/real.h"
#include "commands/zset/zsets.h"

typedef enum RangeKind { BY_RANK, BY_SCORE, BY_NAME } RangeKind;

typedef struct Range {
    RangeKind kind;
    bool descending;
    int64_t start, stop; /* if by rank */
    Cut low, high;       /* otherwise */
} Range;

/* 1.5 or (1.5; nothing at all means zero. Redis takes more forms, and passes them on as given. */
static bool parse_score_bound(const Call *call, Slice text, bool upper, Cut *cut) {
    bool open = slice_has_prefix(text, S("("));
    *cut = (Cut){CUT_BY_SCORE, .after = upper != open};
    text = slice_from(text, open);
    return text.length == 0 || parse_double_saturating(text, &cut->score) ||
           ((call->scope->traits & SCOPE_REPLAY) && parse_double_loosely(text, &cut->score));
}

/* [name, (name, - or + */
static bool parse_name_bound(Slice text, bool upper, Cut *cut) {
    if (text.length == 0) return false;
    char mark = text.data[0];
    if (mark == '[' || mark == '(') {
        *cut = (Cut){CUT_BY_NAME, .after = upper != (mark == '('), .name = slice_from(text, 1)};
        return true;
    }
    *cut = (Cut){CUT_BY_SCORE, .after = mark == '+', .score = mark == '+' ? INFINITY : -INFINITY};
    return text.length == 1 && (mark == '+' || mark == '-');
}

/* The range's kind and direction are already set. A descending one names its upper bound first. */
static bool parse_bounds(Call *call, const Slice bounds[2], Range *range) {
    Slice low = bounds[range->descending], high = bounds[!range->descending];
    switch (range->kind) {
    case BY_RANK:
        return arg_integer(call, bounds[0], &range->start) &&
               arg_integer(call, bounds[1], &range->stop);
    case BY_SCORE:
        return (parse_score_bound(call, low, false, &range->low) &&
                parse_score_bound(call, high, true, &range->high)) ||
               call_fail(call, "ERR min or max is not a float");
    default:
        return (parse_name_bound(low, false, &range->low) &&
                parse_name_bound(high, true, &range->high)) ||
               call_fail(call, "ERR min or max not valid string range item");
    }
}

/* In ascending ranks, whatever the range's direction. */
static Span span_in(const Object *object, const Range *range) {
    if (range->kind == BY_RANK) {
        size_t length = zset_length(object);
        Span span = span_of_range(range->start, range->stop, length);
        if (range->descending) span.first = length - span.first - span.count;
        return span;
    }
    size_t first = zset_count_before(object, &range->low);
    size_t end = zset_count_before(object, &range->high);
    return (Span){first, end > first ? end - first : 0};
}

/* The options that a command leaves open. */
enum Choices { CHOOSES_KIND = 1 << 0, CHOOSES_DIRECTION = 1 << 1, CHOOSES_SCORES = 1 << 2 };

typedef struct Query {
    Range range;
    unsigned choices;
    bool with_scores;
    int64_t offset, limit;
} Query;

static bool parse_query_option(Call *call, size_t *at, Query *query) {
    Slice word = call->argv[*at];
    if ((query->choices & CHOOSES_SCORES) && slice_is(word, "withscores")) {
        query->with_scores = true;
    } else if (slice_is(word, "limit") && *at + 2 < call->argc) {
        return arg_integer(call, call->argv[++*at], &query->offset) &&
               arg_integer(call, call->argv[++*at], &query->limit);
    } else if ((query->choices & CHOOSES_DIRECTION) && slice_is(word, "rev")) {
        query->range.descending = true;
        query->choices &= ~CHOOSES_DIRECTION;
    } else if ((query->choices & CHOOSES_KIND) &&
               (slice_is(word, "byscore") || slice_is(word, "bylex"))) {
        query->range.kind = slice_is(word, "bylex") ? BY_NAME : BY_SCORE;
        query->choices &= ~CHOOSES_KIND;
    } else {
        return call_fail(call, ERROR_SYNTAX);
    }
    return true;
}

/* key start stop [option ...], from the argument at `key_at` on. */
static bool run_query(Call *call, size_t key_at, Query *query, ZsetWalk *walk) {
    const Range *range = &query->range;
    query->limit = -1;
    for (size_t at = key_at + 3; at < call->argc; at++) {
        if (!parse_query_option(call, &at, query)) return false;
    }
    if (range->kind == BY_RANK && query->limit != -1) {
        return call_fail(call, "ERR syntax error, LIMIT is only supported in combination with "
                               "either BYSCORE or BYLEX");
    }
    if (range->kind == BY_NAME && query->with_scores) {
        return call_fail(call,
                         "ERR syntax error, WITHSCORES not supported in combination with BYLEX");
    }
    Key key;
    if (!parse_bounds(call, call->argv + key_at + 1, &query->range)) return false;
    if (!call_read(call, &key, call->argv[key_at], TYPE_ZSET)) return false;
    Span span = span_in(key.object, range);
    /* Unsigned, a negative offset skips everything and a negative limit is none. */
    size_t skipped = range->kind == BY_RANK ? 0 : MIN((size_t)query->offset, span.count);
    size_t count = MIN((size_t)query->limit, span.count - skipped);
    size_t first = span.first + (range->descending ? span.count - skipped - count : skipped);
    *walk = zset_walk_span(key.object, first, count, range->descending);
    return true;
}

static void reply_range(Call *call, RangeKind kind, bool descending, unsigned choices) {
    Query query = {{kind, descending}, choices | CHOOSES_SCORES};
    ZsetWalk walk;
    if (run_query(call, 1, &query, &walk)) reply_zset_walk(call->reply, walk, query.with_scores);
}

static void zrange(Call *call) {
    reply_range(call, BY_RANK, false, CHOOSES_KIND | CHOOSES_DIRECTION);
}

static void zrevrange(Call *call) {
    reply_range(call, BY_RANK, true, 0);
}

static void zrangebyscore(Call *call) {
    reply_range(call, BY_SCORE, false, 0);
}

static void zrevrangebyscore(Call *call) {
    reply_range(call, BY_SCORE, true, 0);
}

static void zrangebylex(Call *call) {
    reply_range(call, BY_NAME, false, 0);
}

static void zrevrangebylex(Call *call) {
    reply_range(call, BY_NAME, true, 0);
}

static void zrangestore(Call *call) {
    Query query = {.choices = CHOOSES_KIND | CHOOSES_DIRECTION};
    ZsetWalk walk;
    if (!run_query(call, 2, &query, &walk)) return;
    ObjectRef copy = {.object = zset_new(call->argv[1])};
    if (query.range.kind == BY_RANK) zset_expect(&copy, walk.remaining);
    for (ZsetEntry entry; zset_next(&walk, &entry);) zset_add(&copy, entry.member, entry.score);
    zset_store(call, call->argv[1], copy.object, "zrangestore");
}

/* For "key min max": opens the key, and replies with how many members lie in the range. */
static Span measure_range(Call *call, RangeKind kind, KeyIntent intent, Key *key) {
    Range range = {kind};
    if (!parse_bounds(call, call->argv + 2, &range)) return (Span){0};
    if (!call_open(call, key, call->argv[1], TYPE_ZSET, intent)) return (Span){0};
    Span span = span_in(key->object, &range);
    reply_integer(call->reply, (int64_t)span.count);
    return span;
}

static void zcount(Call *call) {
    Key key;
    measure_range(call, BY_SCORE, KEY_READ, &key);
}

static void zlexcount(Call *call) {
    Key key;
    measure_range(call, BY_NAME, KEY_READ, &key);
}

static void remove_range(Call *call, RangeKind kind, const char *event) {
    Key key;
    Span span = measure_range(call, kind, KEY_WRITE, &key);
    if (span.count == 0) return;
    bool all = span.count == zset_length(key.object); /* then it can be freed in the background */
    if (all) {
        key_delete(&key);
    } else {
        zset_remove_span(key_edit(&key), span.first, span.count);
    }
    key_changed_by(&key, span.count, EVENT_ZSET, event);
    if (all) key_announce(&key, EVENT_GENERIC, "del");
}

static void zremrangebyrank(Call *call) {
    remove_range(call, BY_RANK, "zremrangebyrank");
}

static void zremrangebyscore(Call *call) {
    remove_range(call, BY_SCORE, "zremrangebyscore");
}

static void zremrangebylex(Call *call) {
    remove_range(call, BY_NAME, "zremrangebylex");
}

/* clang-format off */
#define LIMIT "[LIMIT offset count]"

static Command rows[] = {
    {.name = "zrange", .run = zrange, .arity = -4, .since = "1.2.0",
     .syntax = "key start stop [BYSCORE|BYLEX] [REV] " LIMIT " [WITHSCORES]",
     .flags = CMD_READONLY, .categories = ACL_SORTEDSET, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Reads the members between two ranks, scores or names."},
    {.name = "zrevrange", .run = zrevrange, .arity = -4, .since = "1.2.0",
     .syntax = "key start stop [WITHSCORES]",
     .flags = CMD_READONLY, .categories = ACL_SORTEDSET, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Reads members by rank, counting from the highest."},
    {.name = "zrangebyscore", .run = zrangebyscore, .arity = -4, .since = "1.0.5",
     .syntax = "key min max [WITHSCORES] " LIMIT,
     .flags = CMD_READONLY, .categories = ACL_SORTEDSET, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Reads the members between two scores."},
    {.name = "zrevrangebyscore", .run = zrevrangebyscore, .arity = -4, .since = "2.2.0",
     .syntax = "key max min [WITHSCORES] " LIMIT,
     .flags = CMD_READONLY, .categories = ACL_SORTEDSET, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Reads the members between two scores, highest first."},
    {.name = "zrangebylex", .run = zrangebylex, .arity = -4, .since = "2.8.9",
     .syntax = "key min max " LIMIT,
     .flags = CMD_READONLY, .categories = ACL_SORTEDSET, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Reads the members between two names."},
    {.name = "zrevrangebylex", .run = zrevrangebylex, .arity = -4, .since = "2.8.9",
     .syntax = "key max min " LIMIT,
     .flags = CMD_READONLY, .categories = ACL_SORTEDSET, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Reads the members between two names, last first."},
    {.name = "zrangestore", .run = zrangestore, .arity = -5, .since = "6.2.0",
     .syntax = "destination source start stop [BYSCORE|BYLEX] [REV] " LIMIT,
     .flags = CMD_WRITE | CMD_DENYOOM, .categories = ACL_SORTEDSET,
     .keys = {KEY_AT(1, IS_OVERWRITTEN), KEY_AT(2, IS_READ)},
     .summary = "Copies a range of members to a key of their own."},
    {.name = "zcount", .run = zcount, .arity = 4, .since = "2.0.0", .syntax = "key min max",
     .flags = CMD_READONLY | CMD_FAST, .categories = ACL_SORTEDSET, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Counts the members between two scores."},
    {.name = "zlexcount", .run = zlexcount, .arity = 4, .since = "2.8.9", .syntax = "key min max",
     .flags = CMD_READONLY | CMD_FAST, .categories = ACL_SORTEDSET, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Counts the members between two names."},
    {.name = "zremrangebyrank", .run = zremrangebyrank, .arity = 4, .since = "2.0.0",
     .syntax = "key start stop",
     .flags = CMD_WRITE, .categories = ACL_SORTEDSET, .keys = {KEY_AT(1, IS_REMOVED_FROM)},
     .summary = "Takes out the members between two ranks."},
    {.name = "zremrangebyscore", .run = zremrangebyscore, .arity = 4, .since = "1.2.0",
     .syntax = "key min max",
     .flags = CMD_WRITE, .categories = ACL_SORTEDSET, .keys = {KEY_AT(1, IS_REMOVED_FROM)},
     .summary = "Takes out the members between two scores."},
    {.name = "zremrangebylex", .run = zremrangebylex, .arity = 4, .since = "2.8.9",
     .syntax = "key min max",
     .flags = CMD_WRITE, .categories = ACL_SORTEDSET, .keys = {KEY_AT(1, IS_REMOVED_FROM)},
     .summary = "Takes out the members between two names."},
};
/* clang-format on */
COMMAND_FAMILY("sorted-set", rows);
