/* Sorted sets, member by member: ZADD, ZREM, ZSCORE, ZRANK, ZSCAN and their kin. */
#include "base/real.h"
#include "commands/common/scanning.h"
#include "commands/zset/zsets.h"

enum { ENTRIES_ON_STACK = 128 };

void reply_zset_walk(Reply *reply, ZsetWalk walk, bool with_scores) {
    reply_zset_array(reply, walk.remaining, with_scores);
    for (ZsetEntry entry; zset_next(&walk, &entry);) reply_zset_entry(reply, entry, with_scores);
}

void zset_store(Call *call, Slice name, Object *set, const char *event) {
    Key key;
    call_open_any(call, &key, name, KEY_WRITE);
    reply_integer(call->reply, (int64_t)zset_length(set));
    if (zset_length(set) > 0) {
        key_store(&key, set);
        key_changed(&key, EVENT_ZSET, event);
        return;
    }
    object_free(set);
    if (!key.object) return;
    key_delete(&key);
    key_changed(&key, EVENT_GENERIC, "del");
}

unsigned zadd_option_named(Slice word) {
    static const char *const names[] = {"nx", "xx", "gt", "lt", "incr", "ch"};
    if (word.length == 0 || word.data[0] <= '9') return 0; /* a score, as is usual */
    for (size_t bit = 0; bit < COUNT_OF(names); bit++) {
        if (slice_is(word, names[bit])) return 1U << bit;
    }
    return 0;
}

static void reply_incremented(Reply *reply, ZsetOutcome outcome, double score) {
    if (outcome == ZSET_NOT_A_NUMBER) {
        reply_error(reply, "ERR resulting score is not a number (NaN)");
    } else if (outcome == ZSET_REFUSED) {
        reply_null(reply);
    } else {
        reply_double(reply, score);
    }
}

bool zadd_entries(Call *call, const ZsetEntry *entries, size_t count, unsigned options) {
    Key key;
    call_open_inline(call, &key, call->argv[1], KEY_WRITE);
    if (!call_expect_type(call, &key, TYPE_ZSET)) return false;
    if (!key.object && !(options & ZSET_ONLY_EXISTING)) key_store(&key, zset_new(key.name));
    size_t added = 0, updated = 0;
    ZsetOutcome outcome = ZSET_REFUSED;
    double score = 0;
    if (key.object) zset_expect_entries(key_edit(&key), entries, count);
    for (size_t i = 0; key.object && i < count; i++) {
        score = entries[i].score;
        outcome = zset_put(key_edit(&key), entries[i].member, &score, options);
        added += outcome == ZSET_ADDED;
        updated += outcome == ZSET_UPDATED;
    }
    if (options & ZSET_INCREMENT) {
        reply_incremented(call->reply, outcome, score);
    } else {
        reply_integer(call->reply, (int64_t)(added + (options & ZADD_COUNT_UPDATES ? updated : 0)));
    }
    if (added + updated == 0) return false;
    key_changed_by(&key, added + updated, EVENT_ZSET, options & ZSET_INCREMENT ? "zincr" : "zadd");
    return true;
}

static bool check_zadd_options(Call *call, unsigned options, size_t pairs) {
    unsigned rivals = options & (ZSET_ONLY_NEW | ZSET_ONLY_GREATER | ZSET_ONLY_LESS);
    if ((options & ZSET_ONLY_NEW) && (options & ZSET_ONLY_EXISTING)) {
        return call_fail(call, "ERR XX and NX options at the same time are not compatible");
    }
    if (rivals & (rivals - 1)) {
        return call_fail(call, "ERR GT, LT, and/or NX options at the same time are not compatible");
    }
    return !(options & ZSET_INCREMENT) || pairs == 1 ||
           call_fail(call, "ERR INCR option supports a single increment-element pair");
}

static bool parse_entries(Call *call, const Slice *pairs, size_t count, ZsetEntry *entries) {
    for (size_t i = 0; i < count; i++) {
        if (!arg_double(call, pairs[2 * i], &entries[i].score)) return false;
        entries[i].member = pairs[2 * i + 1];
    }
    return true;
}

static void add_with(Call *call, unsigned options) {
    size_t first = 2;
    for (unsigned option; first < call->argc && (option = zadd_option_named(call->argv[first]));) {
        options |= option;
        first++;
    }
    size_t count = (call->argc - first) / 2;
    if (count == 0 || (call->argc - first) % 2) {
        reply_error(call->reply, ERROR_SYNTAX);
        return;
    }
    if (options && !check_zadd_options(call, options, count)) return;
    ZsetEntry few[ENTRIES_ON_STACK];
    ZsetEntry *entries = count <= ENTRIES_ON_STACK ? few : mem_alloc(count * sizeof *entries);
    if (parse_entries(call, call->argv + first, count, entries)) {
        zadd_entries(call, entries, count, options);
    }
    if (entries != few) mem_free(entries);
}

static void zadd(Call *call) {
    add_with(call, 0);
}

static void zincrby(Call *call) {
    add_with(call, ZSET_INCREMENT);
}

static void zrem(Call *call) {
    Key key;
    if (!call_write(call, &key, call->argv[1], TYPE_ZSET)) return;
    size_t removed = 0;
    for (size_t i = 2; key.object && i < call->argc; i++) {
        removed += zset_remove(key_edit(&key), call->argv[i]);
    }
    reply_integer(call->reply, (int64_t)removed);
    zset_shrank(&key, removed, "zrem");
}

static void zcard(Call *call) {
    Key key;
    if (!call_read(call, &key, call->argv[1], TYPE_ZSET)) return;
    reply_integer(call->reply, (int64_t)zset_length(key.object));
}

static void reply_score(Reply *reply, const Object *object, Slice member) {
    double score;
    if (zset_score(object, member, &score)) {
        reply_double(reply, score);
    } else {
        reply_null(reply);
    }
}

static void zscore(Call *call) {
    Key key;
    if (!call_read(call, &key, call->argv[1], TYPE_ZSET)) return;
    reply_score(call->reply, key.object, call->argv[2]);
}

static void zmscore(Call *call) {
    Key key;
    if (!call_read(call, &key, call->argv[1], TYPE_ZSET)) return;
    reply_array(call->reply, call->argc - 2);
    for (size_t i = 2; i < call->argc; i++) reply_score(call->reply, key.object, call->argv[i]);
}

/* key member [WITHSCORE] */
static void reply_rank(Call *call, bool descending) {
    bool with_score = call->argc == 4;
    if (call->argc > 4) {
        call_fail_arity(call);
        return;
    }
    if (with_score && !slice_is(call->argv[3], "withscore")) {
        reply_error(call->reply, ERROR_SYNTAX);
        return;
    }
    Key key;
    size_t rank;
    double score;
    if (!call_read(call, &key, call->argv[1], TYPE_ZSET)) return;
    if (!zset_rank(key.object, call->argv[2], &rank, &score)) {
        (with_score ? reply_null_array : reply_null)(call->reply);
        return;
    }
    if (with_score) reply_array(call->reply, 2);
    reply_integer(call->reply, (int64_t)(descending ? zset_length(key.object) - 1 - rank : rank));
    if (with_score) reply_double(call->reply, score);
}

static void zrank(Call *call) {
    reply_rank(call, false);
}

static void zrevrank(Call *call) {
    reply_rank(call, true);
}

/* Here alone, and only for a large set, Valkey gives a score all of 17 digits. */
static void scan_item(void *item, void *context) {
    const Scored *scored = item;
    Scan *scan = context;
    if (!scan_matches(scan, scored_name(scored))) return;
    scan_add(scan, scored_name(scored));
    if (scan->names_only) return;
    char text[DOUBLE_TEXT_SIZE];
    scan_add(scan, double_text_in_full(text, scored->score));
}

static void scan_whole(Scan *scan, const Object *object) {
    ZsetEntry entry;
    for (ZsetWalk walk = zset_walk(object); zset_next(&walk, &entry);) {
        if (!scan_matches(scan, entry.member)) continue;
        scan_add(scan, entry.member);
        if (!scan->names_only) scan_add(scan, DOUBLE_TEXT(entry.score));
    }
    scan->cursor = 0;
}

static void zscan(Call *call) {
    Scan scan;
    Key key;
    if (!scan_parse_cursor(call, call->argv[2], &scan)) return;
    if (!call_read(call, &key, call->argv[1], TYPE_ZSET)) return;
    if (key.object && !scan_parse_options(call, 3, "noscores", &scan)) return;
    if (key.object && zset_table(key.object)) {
        scan_table(&scan, zset_table(key.object), scan_item);
    } else {
        scan_whole(&scan, key.object);
    }
    scan_finish(&scan);
}

/* The last argument of these commands is usually a member. */
static void prefetch_member(const Call *call, const Object *object) {
    const Table *table = object->type == TYPE_ZSET ? zset_table(object) : NULL;
    if (table) table_prefetch_bucket(table, hash_bytes(call->argv[call->argc - 1]));
}

/* clang-format off */
static Command rows[] = {
    {.name = "zadd", .run = zadd, .arity = -4, .since = "1.2.0",
     .syntax = "key [NX|XX] [GT|LT] [CH] [INCR] <score member> ...",
     .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .categories = ACL_SORTEDSET,
     .keys = {KEY_AT(1, IS_UPDATED)}, .prefetch = prefetch_member,
     .summary = "Gives members their scores, adding those that are new."},
    {.name = "zincrby", .run = zincrby, .arity = 4, .since = "1.2.0",
     .syntax = "key increment member",
     .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .categories = ACL_SORTEDSET,
     .keys = {KEY_AT(1, IS_READ_AND_UPDATED)}, .prefetch = prefetch_member,
     .summary = "Adds to a member's score."},
    {.name = "zrem", .run = zrem, .arity = -3, .since = "1.2.0", .syntax = "key member ...",
     .flags = CMD_WRITE | CMD_FAST, .categories = ACL_SORTEDSET,
     .keys = {KEY_AT(1, IS_REMOVED_FROM)}, .prefetch = prefetch_member,
     .summary = "Takes members out of a sorted set."},
    {.name = "zcard", .run = zcard, .arity = 2, .since = "1.2.0", .syntax = "key",
     .flags = CMD_READONLY | CMD_FAST, .categories = ACL_SORTEDSET,
     .keys = {KEY_AT(1, IS_INSPECTED)},
     .summary = "Counts a sorted set's members."},
    {.name = "zscore", .run = zscore, .arity = 3, .since = "1.2.0", .syntax = "key member",
     .flags = CMD_READONLY | CMD_FAST, .categories = ACL_SORTEDSET, .keys = {KEY_AT(1, IS_READ)},
     .prefetch = prefetch_member,
     .summary = "Reads a member's score."},
    {.name = "zmscore", .run = zmscore, .arity = -3, .since = "6.2.0", .syntax = "key member ...",
     .flags = CMD_READONLY | CMD_FAST, .categories = ACL_SORTEDSET, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Reads the scores of several members."},
    {.name = "zrank", .run = zrank, .arity = -3, .since = "2.0.0",
     .syntax = "key member [WITHSCORE]",
     .flags = CMD_READONLY | CMD_FAST, .categories = ACL_SORTEDSET, .keys = {KEY_AT(1, IS_READ)},
     .prefetch = prefetch_member,
     .summary = "Counts the members that come before this one."},
    {.name = "zrevrank", .run = zrevrank, .arity = -3, .since = "2.0.0",
     .syntax = "key member [WITHSCORE]",
     .flags = CMD_READONLY | CMD_FAST, .categories = ACL_SORTEDSET, .keys = {KEY_AT(1, IS_READ)},
     .prefetch = prefetch_member,
     .summary = "Counts the members that come after this one."},
    {.name = "zscan", .run = zscan, .arity = -3, .since = "2.8.0",
     .syntax = "key cursor [MATCH pattern] [COUNT count] [NOSCORES]",
     .flags = CMD_READONLY, .categories = ACL_SORTEDSET, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Walks a sorted set a few members at a time.", .tips = TIP_VARIES},
};
/* clang-format on */
COMMAND_FAMILY("sorted-set", rows);
