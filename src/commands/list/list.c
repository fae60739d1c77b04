/* Reading and editing a list anywhere along it. */
#include "commands/list/lists.h"

static void llen(Call *call) {
    Key key;
    if (!call_read(call, &key, call->argv[1], TYPE_LIST)) return;
    reply_integer(call->reply, key.object ? (int64_t)list_length(key.object) : 0);
}

/* LRANGE key start stop */
static void lrange(Call *call) {
    int64_t start, stop;
    Key key;
    if (!arg_integer(call, call->argv[2], &start) || !arg_integer(call, call->argv[3], &stop))
        return;
    if (!call_read(call, &key, call->argv[1], TYPE_LIST)) return;
    if (!key.object) {
        reply_array(call->reply, 0);
        return;
    }
    Span span = span_of_range(start, stop, list_length(key.object));
    reply_list_elements(call->reply, key.object, span.first, span.count, LIST_HEAD);
}

/* Makes an index that may count from the end an absolute one. Is there such an element? */
static bool resolve_index(const Object *list, int64_t *index) {
    int64_t length = (int64_t)list_length(list);
    if (*index < 0) *index += length;
    return *index >= 0 && *index < length;
}

/* LINDEX key index */
static void lindex(Call *call) {
    Key key;
    int64_t index;
    if (!call_read(call, &key, call->argv[1], TYPE_LIST)) return;
    if (key.object && !arg_integer(call, call->argv[2], &index)) return;
    if (key.object && resolve_index(key.object, &index)) {
        reply_bulk(call->reply, list_peek(key.object, (size_t)index, LIST_HEAD));
    } else {
        reply_null(call->reply);
    }
}

/* LSET key index element */
static void lset(Call *call) {
    Key key;
    int64_t index;
    if (!call_write(call, &key, call->argv[1], TYPE_LIST)) return;
    if (!key.object) {
        reply_error(call->reply, ERROR_NO_KEY);
        return;
    }
    if (!arg_integer(call, call->argv[2], &index)) return;
    if (!resolve_index(key.object, &index)) {
        reply_error(call->reply, "ERR index out of range");
        return;
    }
    list_replace(key_edit(&key), (size_t)index, call->argv[3]);
    key_changed(&key, EVENT_LIST, "lset");
    reply_ok(call->reply);
}

/* The index of the first element that equals this one, or else the length. */
static size_t index_of(const Object *list, Slice wanted) {
    size_t length = list_length(list), index = 0;
    ListWalk walk = list_walk(list, 0, LIST_HEAD);
    while (index < length && !slice_equal(list_step(&walk), wanted)) index++;
    return index;
}

/* LINSERT key BEFORE|AFTER pivot element */
static void linsert(Call *call) {
    bool after = slice_is(call->argv[2], "after");
    if (!after && !slice_is(call->argv[2], "before")) {
        reply_error(call->reply, ERROR_SYNTAX);
        return;
    }
    Key key;
    if (!call_write(call, &key, call->argv[1], TYPE_LIST)) return;
    if (!key.object) {
        reply_integer(call->reply, 0);
        return;
    }
    size_t pivot = index_of(key.object, call->argv[3]);
    if (pivot == list_length(key.object)) {
        reply_integer(call->reply, -1);
        return;
    }
    list_insert(key_edit(&key), pivot + after, call->argv[4]);
    key_changed(&key, EVENT_LIST, "linsert");
    reply_integer(call->reply, (int64_t)list_length(key.object));
}

/* A count whose sign says from which end to start. */
static bool arg_directed(Call *call, Slice text, size_t *count, ListEnd *from) {
    int64_t number;
    if (!arg_between(call, text, -INT64_MAX, INT64_MAX, NULL, &number)) return false;
    *from = number < 0 ? LIST_TAIL : LIST_HEAD;
    *count = (size_t)(number < 0 ? -number : number);
    return true;
}

/* LREM key count element */
static void lrem(Call *call) {
    size_t most;
    ListEnd from;
    Key key;
    if (!arg_directed(call, call->argv[2], &most, &from)) return;
    if (!call_write(call, &key, call->argv[1], TYPE_LIST)) return;
    size_t removed =
        key.object ? list_erase_equal(key_edit(&key), call->argv[3], most ? most : SIZE_MAX, from)
                   : 0;
    if (removed) key_list_shrank(&key, removed, "lrem");
    reply_integer(call->reply, (int64_t)removed);
}

/* LTRIM key start stop */
static void ltrim(Call *call) {
    int64_t start, stop;
    Key key;
    if (!arg_integer(call, call->argv[2], &start) || !arg_integer(call, call->argv[3], &stop))
        return;
    if (!call_write(call, &key, call->argv[1], TYPE_LIST)) return;
    reply_ok(call->reply);
    if (!key.object) return;
    size_t length = list_length(key.object);
    Span kept = span_of_range(start, stop, length);
    list_erase(key_edit(&key), kept.first + kept.count, length - kept.first - kept.count);
    list_erase(key_edit(&key), 0, kept.first);
    key_list_shrank(&key, length - kept.count, "ltrim");
    if (kept.count == length) call_replicate_nothing(call);
}

typedef struct Search {
    ListEnd from;
    size_t rank;   /* the first match to report, counting from one */
    int64_t count; /* of matches to report: zero for all, or negative if it was not given */
    int64_t reach; /* how many elements to look at: zero for all */
} Search;

static bool parse_search_option(Call *call, Slice name, Slice value, Search *search) {
    if (slice_is(name, "count")) {
        return arg_between(call, value, 0, INT64_MAX, "ERR COUNT can't be negative",
                           &search->count);
    }
    if (slice_is(name, "maxlen")) {
        return arg_between(call, value, 0, INT64_MAX, "ERR MAXLEN can't be negative",
                           &search->reach);
    }
    if (!slice_is(name, "rank")) return call_fail(call, ERROR_SYNTAX);
    if (!arg_directed(call, value, &search->rank, &search->from)) return false;
    return search->rank ||
           call_fail(call, "ERR RANK can't be zero: use 1 to start from the first match, 2 from "
                           "the second ... or use negative to start from the end of the list");
}

static bool parse_search(Call *call, Search *search) {
    *search = (Search){.from = LIST_HEAD, .rank = 1, .count = -1};
    for (size_t i = 3; i < call->argc; i += 2) {
        if (i + 1 == call->argc) return call_fail(call, ERROR_SYNTAX);
        if (!parse_search_option(call, call->argv[i], call->argv[i + 1], search)) return false;
    }
    return true;
}

/* Replies with the index of each match, at most `most`, and returns how many there were. */
static size_t reply_matches(Reply *reply, const Object *list, Slice wanted, const Search *search,
                            size_t most) {
    if (!list) return 0;
    size_t length = list_length(list), matches = 0, reported = 0;
    size_t reach = search->reach ? MIN((size_t)search->reach, length) : length;
    ListWalk walk = list_walk(list, 0, search->from);
    for (size_t i = 0; i < reach && reported < most; i++) {
        if (!slice_equal(list_step(&walk), wanted) || ++matches < search->rank) continue;
        reply_integer(reply, (int64_t)(search->from == LIST_HEAD ? i : length - 1 - i));
        reported++;
    }
    return reported;
}

/* LPOS key element [RANK rank] [COUNT matches] [MAXLEN length] */
static void lpos(Call *call) {
    Search search;
    Key key;
    Reply *reply = call->reply;
    if (!parse_search(call, &search) || !call_read(call, &key, call->argv[1], TYPE_LIST)) return;
    if (search.count < 0) {
        if (!reply_matches(reply, key.object, call->argv[2], &search, 1)) reply_null(reply);
        return;
    }
    size_t most = search.count ? (size_t)search.count : SIZE_MAX;
    ReplyGap gap = reply_leave_gap(reply);
    reply_fill_array(reply, gap, reply_matches(reply, key.object, call->argv[2], &search, most));
}

/* clang-format off */
static Command rows[] = {
    {.name = "llen", .run = llen, .arity = 2, .since = "1.0.0", .syntax = "key",
     .flags = CMD_READONLY | CMD_FAST, .categories = ACL_LIST, .keys = {KEY_AT(1, IS_INSPECTED)},
     .prefetch = prefetch_list,
     .summary = "Counts a list's elements."},
    /* Sampled, because it is slow only with a reply so large that it is timed after all. */
    {.name = "lrange", .run = lrange, .arity = 4, .since = "1.0.0", .syntax = "key start stop",
     .flags = CMD_READONLY, .categories = ACL_LIST, .keys = {KEY_AT(1, IS_READ)},
     .prefetch = prefetch_list,
     .timing = SAMPLED,
     .summary = "Reads the elements between two indexes."},
    {.name = "lindex", .run = lindex, .arity = 3, .since = "1.0.0", .syntax = "key index",
     .flags = CMD_READONLY, .categories = ACL_LIST, .keys = {KEY_AT(1, IS_READ)},
     .prefetch = prefetch_list,
     .summary = "Reads the element at an index."},
    {.name = "lpos", .run = lpos, .arity = -3, .since = "6.0.6",
     .syntax = "key element [RANK rank] [COUNT num-matches] [MAXLEN len]",
     .flags = CMD_READONLY, .categories = ACL_LIST, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Finds the indexes at which a list holds an element."},
    {.name = "lset", .run = lset, .arity = 4, .since = "1.0.0", .syntax = "key index element",
     .flags = CMD_WRITE | CMD_DENYOOM, .categories = ACL_LIST, .keys = {KEY_AT(1, IS_UPDATED)},
     .summary = "Replaces the element at an index."},
    {.name = "linsert", .run = linsert, .arity = 5, .since = "2.2.0",
     .syntax = "key <BEFORE|AFTER> pivot element",
     .flags = CMD_WRITE | CMD_DENYOOM, .categories = ACL_LIST, .keys = {KEY_AT(1, IS_ADDED_TO)},
     .summary = "Adds an element beside another."},
    {.name = "lrem", .run = lrem, .arity = 4, .since = "1.0.0", .syntax = "key count element",
     .flags = CMD_WRITE, .categories = ACL_LIST, .keys = {KEY_AT(1, IS_REMOVED_FROM)},
     .summary = "Removes elements that equal a given one."},
    {.name = "ltrim", .run = ltrim, .arity = 4, .since = "1.0.0", .syntax = "key start stop",
     .flags = CMD_WRITE, .categories = ACL_LIST, .keys = {KEY_AT(1, IS_REMOVED_FROM)},
     .summary = "Keeps only the elements between two indexes."},
};
/* clang-format on */
COMMAND_FAMILY("list", rows);
