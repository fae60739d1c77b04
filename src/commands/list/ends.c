/* Lists as queues and stacks: pushing, popping and moving at their ends, with or without waiting.
 */
#include "commands/common/multipop.h"
#include "commands/list/lists.h"
#include "notify/waiters.h"

/* In place of a timeout, for the commands that never block. */
enum { NO_WAIT = -1 };

static Slice pop_command(ListEnd end) {
    return end == LIST_HEAD ? S("LPOP") : S("RPOP");
}

static bool arg_end(Call *call, Slice word, ListEnd *end) {
    *end = slice_is(word, "right") ? LIST_TAIL : LIST_HEAD;
    return *end == LIST_TAIL || slice_is(word, "left") || call_fail(call, ERROR_SYNTAX);
}

/* Pushing. */

static const char *push_event(ListEnd end) {
    return end == LIST_HEAD ? "lpush" : "rpush";
}

/* The caller reports the change. */
static ALWAYS_INLINE void add_elements(Key *key, ListEnd end, const Slice *elements, size_t count) {
    if (key->object) {
        list_push(key_edit(key), end, elements, count);
    } else {
        ObjectRef created = {.object = list_new(key->name)};
        list_push(&created, end, elements, count);
        key_store(key, created.object);
    }
}

/* LPUSH key element ... */
static void push(Call *call, ListEnd end, bool creates) {
    Key key;
    call_open_inline(call, &key, call->argv[1], KEY_WRITE);
    if (!call_expect_type(call, &key, TYPE_LIST)) return;
    if (key.object || creates) {
        add_elements(&key, end, call->argv + 2, call->argc - 2);
        key_changed_by(&key, call->argc - 2, EVENT_LIST, push_event(end));
    }
    reply_integer(call->reply, key.object ? (int64_t)list_length(key.object) : 0);
}

static void lpush(Call *call) {
    push(call, LIST_HEAD, true);
}

static void rpush(Call *call) {
    push(call, LIST_TAIL, true);
}

static void lpushx(Call *call) {
    push(call, LIST_HEAD, false);
}

static void rpushx(Call *call) {
    push(call, LIST_TAIL, false);
}

/* Popping. */

static void erase_at_end(Key *key, ListEnd end, size_t count) {
    list_erase(key_edit(key), end == LIST_HEAD ? 0 : list_length(key->object) - count, count);
}

static void finish_pop(Key *key, ListEnd end, size_t count) {
    key_list_shrank(key, count, end == LIST_HEAD ? "lpop" : "rpop");
}

static void pop_one(Call *call, Key *key, ListEnd end) {
    reply_bulk(call->reply, list_peek(key->object, 0, end));
    erase_at_end(key, end, 1);
    finish_pop(key, end, 1);
}

/* Replies with an array, and returns its length. */
static size_t pop_several(Call *call, Key *key, ListEnd end, size_t most) {
    size_t count = MIN(most, list_length(key->object));
    reply_list_elements(call->reply, key->object, 0, count, end);
    if (!count) return 0;
    erase_at_end(key, end, count);
    finish_pop(key, end, count);
    return count;
}

/* LPOP key [count] */
static void pop(Call *call, ListEnd end) {
    if (call->argc > 3) {
        call_fail_arity(call);
        return;
    }
    bool counted = call->argc == 3;
    int64_t most = 1;
    Key key;
    if (counted && !arg_count(call, call->argv[2], &most)) return;
    if (!call_write(call, &key, call->argv[1], TYPE_LIST)) return;
    if (!key.object) {
        (counted ? reply_null_array : reply_null)(call->reply);
    } else if (counted) {
        pop_several(call, &key, end, (size_t)most);
    } else {
        pop_one(call, &key, end);
    }
}

static void lpop(Call *call) {
    pop(call, LIST_HEAD);
}

static void rpop(Call *call) {
    pop(call, LIST_TAIL);
}

/* Opens the first of the lists that exists, and starts the reply with its name. Otherwise it
 * answers the command, or leaves it waiting, and returns false. */
static bool choose_list(Call *call, const Slice *names, size_t count, int64_t timeout_ms,
                        Key *key) {
    for (size_t i = 0; i < count; i++) {
        if (!call_write(call, key, names[i], TYPE_LIST)) return false;
        if (!key->object) continue;
        reply_array(call->reply, 2);
        reply_bulk(call->reply, key->name);
        return true;
    }
    if (timeout_ms == NO_WAIT) {
        reply_null_array(call->reply);
    } else {
        call_wait(call, &(Wait){names, count, TYPE_LIST, timeout_ms});
    }
    return false;
}

/* BLPOP key ... timeout */
static void blocking_pop(Call *call, ListEnd end) {
    int64_t timeout_ms;
    Key key;
    if (!arg_timeout_seconds(call, call->argv[call->argc - 1], &timeout_ms)) return;
    if (!choose_list(call, call->argv + 1, call->argc - 2, timeout_ms, &key)) return;
    pop_one(call, &key, end);
    REPLICATE_AS(call, pop_command(end), key.name);
}

static void blpop(Call *call) {
    blocking_pop(call, LIST_HEAD);
}

static void brpop(Call *call) {
    blocking_pop(call, LIST_TAIL);
}

static void pop_from_any(Call *call, const MultiPop *request, int64_t timeout_ms) {
    Key key;
    if (!choose_list(call, request->keys, request->key_count, timeout_ms, &key)) return;
    ListEnd end = request->second_end ? LIST_TAIL : LIST_HEAD;
    size_t count = pop_several(call, &key, end, request->count);
    REPLICATE_AS(call, pop_command(end), key.name, INTEGER_TEXT((int64_t)count));
}

/* LMPOP numkeys key ... LEFT|RIGHT [COUNT count] */
static void lmpop(Call *call) {
    MultiPop request;
    if (arg_multipop(call, 1, "left", "right", &request)) pop_from_any(call, &request, NO_WAIT);
}

/* BLMPOP timeout numkeys key ... LEFT|RIGHT [COUNT count] */
static void blmpop(Call *call) {
    MultiPop request;
    int64_t timeout_ms;
    if (!arg_multipop(call, 2, "left", "right", &request)) return;
    if (!arg_timeout_seconds(call, call->argv[1], &timeout_ms)) return;
    pop_from_any(call, &request, timeout_ms);
}

/* Moving. */

/* Within one list, which keeps its deadline even if this is its only element. */
static void rotate(Key *key, Slice element, ListEnd from, ListEnd to) {
    Slice *copy = mem_copy_slices(&element, 1);
    erase_at_end(key, from, 1);
    add_elements(key, to, copy, 1);
    mem_free(copy);
}

/* From the list of the first argument to that of the second. Returns whether an element moved. */
static bool move(Call *call, ListEnd from, ListEnd to, int64_t timeout_ms) {
    Key source, destination;
    if (!call_write(call, &source, call->argv[1], TYPE_LIST)) return false;
    if (!source.object && timeout_ms == NO_WAIT) {
        reply_null(call->reply);
        return false;
    }
    if (!source.object) {
        call_wait(call, &(Wait){&call->argv[1], 1, TYPE_LIST, timeout_ms, .null_string = true,
                                .destination = &call->argv[2]});
        return false;
    }
    if (!call_write(call, &destination, call->argv[2], TYPE_LIST)) return false;
    Slice element = list_peek(source.object, 0, from);
    reply_bulk(call->reply, element);
    bool rotates = destination.object == source.object;
    if (rotates) {
        rotate(&source, element, from, to);
    } else {
        add_elements(&destination, to, &element, 1);
        erase_at_end(&source, from, 1);
    }
    /* The move counts as one change. */
    key_changed_by(rotates ? &source : &destination, 0, EVENT_LIST, push_event(to));
    finish_pop(&source, from, 1);
    return true;
}

/* LMOVE source destination LEFT|RIGHT LEFT|RIGHT */
static void lmove(Call *call) {
    ListEnd from, to;
    if (!arg_end(call, call->argv[3], &from) || !arg_end(call, call->argv[4], &to)) return;
    move(call, from, to, NO_WAIT);
}

static void blmove(Call *call) {
    const Slice *argv = call->argv;
    ListEnd from, to;
    int64_t timeout_ms;
    if (!arg_end(call, argv[3], &from) || !arg_end(call, argv[4], &to)) return;
    if (!arg_timeout_seconds(call, argv[5], &timeout_ms)) return;
    if (!move(call, from, to, timeout_ms)) return;
    REPLICATE_AS(call, S("LMOVE"), argv[1], argv[2], argv[3], argv[4]);
}

static void rpoplpush(Call *call) {
    move(call, LIST_TAIL, LIST_HEAD, NO_WAIT);
}

static void brpoplpush(Call *call) {
    int64_t timeout_ms;
    if (!arg_timeout_seconds(call, call->argv[3], &timeout_ms)) return;
    if (!move(call, LIST_TAIL, LIST_HEAD, timeout_ms)) return;
    REPLICATE_AS(call, S("RPOPLPUSH"), call->argv[1], call->argv[2]);
}

/* clang-format off */
static Command rows[] = {
    {.name = "lpush", .run = lpush, .arity = -3, .since = "1.0.0", .syntax = "key element ...",
     .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .categories = ACL_LIST,
     .keys = {KEY_AT(1, IS_ADDED_TO)}, .prefetch = prefetch_list,
     .summary = "Adds elements at the head of a list."},
    {.name = "rpush", .run = rpush, .arity = -3, .since = "1.0.0", .syntax = "key element ...",
     .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .categories = ACL_LIST,
     .keys = {KEY_AT(1, IS_ADDED_TO)}, .prefetch = prefetch_list,
     .summary = "Adds elements at the tail of a list."},
    {.name = "lpushx", .run = lpushx, .arity = -3, .since = "2.2.0", .syntax = "key element ...",
     .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .categories = ACL_LIST,
     .keys = {KEY_AT(1, IS_ADDED_TO)}, .prefetch = prefetch_list,
     .summary = "Adds elements at the head of a list, if it exists."},
    {.name = "rpushx", .run = rpushx, .arity = -3, .since = "2.2.0", .syntax = "key element ...",
     .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .categories = ACL_LIST,
     .keys = {KEY_AT(1, IS_ADDED_TO)}, .prefetch = prefetch_list,
     .summary = "Adds elements at the tail of a list, if it exists."},
    {.name = "lpop", .run = lpop, .arity = -2, .since = "1.0.0", .syntax = "key [count]",
     .flags = CMD_WRITE | CMD_FAST, .categories = ACL_LIST, .keys = {KEY_AT(1, IS_TAKEN_FROM)},
     .prefetch = prefetch_list,
     .summary = "Takes elements from the head of a list."},
    {.name = "rpop", .run = rpop, .arity = -2, .since = "1.0.0", .syntax = "key [count]",
     .flags = CMD_WRITE | CMD_FAST, .categories = ACL_LIST, .keys = {KEY_AT(1, IS_TAKEN_FROM)},
     .prefetch = prefetch_list,
     .summary = "Takes elements from the tail of a list."},
    {.name = "blpop", .run = blpop, .arity = -3, .since = "2.0.0", .syntax = "key ... timeout",
     .flags = CMD_WRITE | CMD_BLOCKING, .categories = ACL_LIST,
     .keys = {KEYS_FROM(1, -2, 1, IS_TAKEN_FROM)},
     .summary = "Takes the head of the first list that has one, or waits for it."},
    {.name = "brpop", .run = brpop, .arity = -3, .since = "2.0.0", .syntax = "key ... timeout",
     .flags = CMD_WRITE | CMD_BLOCKING, .categories = ACL_LIST,
     .keys = {KEYS_FROM(1, -2, 1, IS_TAKEN_FROM)},
     .summary = "Takes the tail of the first list that has one, or waits for it."},
    {.name = "lmpop", .run = lmpop, .arity = -4, .since = "7.0.0",
     .syntax = "numkeys key ... <LEFT|RIGHT> [COUNT count]",
     .flags = CMD_WRITE, .categories = ACL_LIST, .keys = {KEYS_COUNTED_AT(1, 1, IS_TAKEN_FROM)},
     .summary = "Takes elements from the first list that has any."},
    {.name = "blmpop", .run = blmpop, .arity = -5, .since = "7.0.0",
     .syntax = "timeout numkeys key ... <LEFT|RIGHT> [COUNT count]",
     .flags = CMD_WRITE | CMD_BLOCKING, .categories = ACL_LIST,
     .keys = {KEYS_COUNTED_AT(2, 1, IS_TAKEN_FROM)},
     .summary = "Takes elements from the first list that has any, or waits for them."},
    {.name = "lmove", .run = lmove, .arity = 5, .since = "6.2.0",
     .syntax = "source destination <LEFT|RIGHT> <LEFT|RIGHT>",
     .flags = CMD_WRITE | CMD_DENYOOM, .categories = ACL_LIST,
     .keys = {KEY_AT(1, IS_TAKEN_FROM), KEY_AT(2, IS_ADDED_TO)},
     .summary = "Moves an element from an end of one list to an end of another."},
    {.name = "blmove", .run = blmove, .arity = 6, .since = "6.2.0",
     .syntax = "source destination <LEFT|RIGHT> <LEFT|RIGHT> timeout",
     .flags = CMD_WRITE | CMD_DENYOOM | CMD_BLOCKING, .categories = ACL_LIST,
     .keys = {KEY_AT(1, IS_TAKEN_FROM), KEY_AT(2, IS_ADDED_TO)},
     .summary = "Moves an element from an end of one list to an end of another, or waits for one."},
    {.name = "rpoplpush", .run = rpoplpush, .arity = 3, .since = "1.2.0",
     .syntax = "source destination",
     .flags = CMD_WRITE | CMD_DENYOOM, .categories = ACL_LIST,
     .keys = {KEY_AT(1, IS_TAKEN_FROM), KEY_AT(2, IS_ADDED_TO)},
     .summary = "Moves the tail of one list to the head of another."},
    {.name = "brpoplpush", .run = brpoplpush, .arity = 4, .since = "2.2.0",
     .syntax = "source destination timeout",
     .flags = CMD_WRITE | CMD_DENYOOM | CMD_BLOCKING, .categories = ACL_LIST,
     .keys = {KEY_AT(1, IS_TAKEN_FROM), KEY_AT(2, IS_ADDED_TO)},
     .summary = "Moves the tail of one list to the head of another, or waits for one."},
};
/* clang-format on */
COMMAND_FAMILY("list", rows);
