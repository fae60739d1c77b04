/* Unions, intersections and differences of sets. */
#include <stdlib.h>

#include "commands/set/sets.h"

/* The sets that a command names, without the missing ones. */
typedef struct Operands {
    const Object **sets;
    size_t count;
    bool first_missing, any_missing;
} Operands;

/* Gives the members of a result to `visit`. */
typedef void (*Operation)(Operands *operands, SetVisit visit, void *context);

/* On success the caller frees `sets`. */
static bool open_operands(Call *call, const Slice *names, size_t count, Operands *operands) {
    *operands = (Operands){.sets = mem_alloc(count * sizeof(const Object *))};
    for (size_t i = 0; i < count; i++) {
        Key key;
        if (!call_read(call, &key, names[i], TYPE_SET)) {
            mem_free(operands->sets);
            return false;
        }
        if (key.object) {
            operands->sets[operands->count++] = key.object;
        } else {
            operands->any_missing = true;
            operands->first_missing |= i == 0;
        }
    }
    return true;
}

static void visit_all(const Object *set, SetVisit visit, void *context) {
    SetWalk walk = set_walk(set);
    for (Slice member; set_next(&walk, &member);) visit(member, context);
}

static void add_member(Slice member, void *set) {
    set_add(set, member);
}

static void remove_member(Slice member, void *set) {
    set_remove(set, member);
}

static int compare_sizes(const void *a, const void *b) {
    size_t left = set_size(*(const Object *const *)a), right = set_size(*(const Object *const *)b);
    return (left > right) - (left < right);
}

/* Do all the sets after the first have the member, or all lack it? */
static bool others_agree(const Operands *operands, Slice member, bool present) {
    for (size_t i = 1; i < operands->count; i++) {
        if (set_contains(operands->sets[i], member) != present) return false;
    }
    return true;
}

/* The members of the first set that no other has. */
static void visit_exclusive(const Operands *operands, SetVisit visit, void *context) {
    SetWalk walk = set_walk(operands->sets[0]);
    for (Slice member; set_next(&walk, &member);) {
        if (others_agree(operands, member, false)) visit(member, context);
    }
}

/* Walks the smallest set, and asks the others from the smallest up, which rejects soonest. Stops
 * at `limit` members and returns how many it found. `visit` may be NULL. */
static size_t intersect_up_to(Operands *operands, size_t limit, SetVisit visit, void *context) {
    if (operands->any_missing) return 0;
    qsort(operands->sets, operands->count, sizeof(const Object *), compare_sizes);
    size_t found = 0;
    SetWalk walk = set_walk(operands->sets[0]);
    for (Slice member; found < limit && set_next(&walk, &member);) {
        if (!others_agree(operands, member, true)) continue;
        if (visit) visit(member, context);
        found++;
    }
    return found;
}

static void intersect(Operands *operands, SetVisit visit, void *context) {
    intersect_up_to(operands, SIZE_MAX, visit, context);
}

/* Unlike the other operations, it gives a member as often as it occurs. */
static void concatenate(Operands *operands, SetVisit visit, void *context) {
    for (size_t i = 0; i < operands->count; i++) visit_all(operands->sets[i], visit, context);
}

/* Asking a few sets about each member is less work than building their union. But that is built if
 * all are small, since it then has an order that clients may have come to expect. */
static bool suits_asking(const Operands *operands) {
    enum { MOST_ASKED = 4 };
    bool any_large = false;
    for (size_t i = 0; i < operands->count; i++) any_large |= set_table(operands->sets[i]) != NULL;
    return any_large && operands->count <= MOST_ASKED;
}

static void unite(Operands *operands, SetVisit visit, void *context) {
    if (!suits_asking(operands)) {
        ObjectRef all = {.object = set_new(S(""), NO_DEADLINE)};
        concatenate(operands, add_member, &all);
        visit_all(all.object, visit, context);
        object_free(all.object);
        return;
    }
    /* A member comes from the largest set that has it. */
    qsort(operands->sets, operands->count, sizeof(const Object *), compare_sizes);
    for (size_t i = 0; i < operands->count; i++)
        visit_exclusive(&(Operands){operands->sets + i, operands->count - i}, visit, context);
}

/* Asks the others about each member of the first set, unless they are so many and so small that
 * striking their members from a copy of it is less work. */
static void subtract(Operands *operands, SetVisit visit, void *context) {
    enum { QUESTIONS_PER_COPY = 4 };
    if (operands->first_missing) return;
    const Object *first = operands->sets[0];
    size_t members = 0;
    for (size_t i = 0; i < operands->count; i++) members += set_size(operands->sets[i]);
    if (set_size(first) * operands->count <= members * QUESTIONS_PER_COPY) {
        visit_exclusive(operands, visit, context);
        return;
    }
    ObjectRef rest = {.object = object_copy(first, S(""))};
    for (size_t i = 1; i < operands->count; i++) visit_all(operands->sets[i], remove_member, &rest);
    visit_all(rest.object, visit, context);
    object_free_lazily(rest.object);
}

static void store(Call *call, Operation operation, const char *event) {
    Operands operands;
    if (!open_operands(call, call->argv + 2, call->argc - 2, &operands)) return;
    ObjectRef built = {.object = set_new(call->argv[1], NO_DEADLINE)};
    operation(&operands, add_member, &built);
    mem_free(operands.sets);
    Object *result = built.object;
    Key key;
    size_t size = set_size(result);
    call_open_any(call, &key, call->argv[1], KEY_WRITE);
    if (size) {
        key_store(&key, result);
        key_changed(&key, EVENT_SET, event);
    } else {
        object_free(result);
        if (key.object) {
            key_delete(&key);
            key_changed(&key, EVENT_GENERIC, "del");
        }
    }
    reply_integer(call->reply, (int64_t)size);
}

typedef struct Listing {
    Reply *reply;
    size_t count;
} Listing;

static void list_member(Slice member, void *context) {
    Listing *listing = context;
    reply_bulk(listing->reply, member);
    listing->count++;
}

/* Writes the members as they are found. */
static void list(Call *call, Operation operation) {
    Operands operands;
    if (!open_operands(call, call->argv + 1, call->argc - 1, &operands)) return;
    Listing listing = {.reply = call->reply};
    ReplyGap gap = reply_leave_gap(call->reply);
    operation(&operands, list_member, &listing);
    reply_fill_set(call->reply, gap, listing.count);
    mem_free(operands.sets);
}

static void sinter(Call *call) {
    list(call, intersect);
}

static void sdiff(Call *call) {
    list(call, subtract);
}

static void sunion(Call *call) {
    list(call, unite);
}

static void sinterstore(Call *call) {
    store(call, intersect, "sinterstore");
}

static void sdiffstore(Call *call) {
    store(call, subtract, "sdiffstore");
}

static void sunionstore(Call *call) {
    store(call, concatenate, "sunionstore");
}

static bool parse_limit(Call *call, size_t first, int64_t *limit) {
    for (size_t i = first; i < call->argc; i += 2) {
        if (i + 1 == call->argc || !slice_is(call->argv[i], "limit"))
            return call_fail(call, ERROR_SYNTAX);
        if (!arg_between(call, call->argv[i + 1], 0, INT64_MAX, "ERR LIMIT can't be negative",
                         limit)) {
            return false;
        }
    }
    return true;
}

static void sintercard(Call *call) {
    int64_t keys, limit = 0;
    if (!arg_between(call, call->argv[1], 1, INT64_MAX, "ERR numkeys should be greater than 0",
                     &keys)) {
        return;
    }
    if ((size_t)keys > call->argc - 2) {
        reply_error(call->reply, "ERR Number of keys can't be greater than number of args");
        return;
    }
    Operands operands;
    if (!parse_limit(call, 2 + (size_t)keys, &limit)) return;
    if (!open_operands(call, call->argv + 2, (size_t)keys, &operands)) return;
    size_t found = intersect_up_to(&operands, limit ? (size_t)limit : SIZE_MAX, NULL, NULL);
    reply_integer(call->reply, (int64_t)found);
    mem_free(operands.sets);
}

/* clang-format off */
static Command rows[] = {
    {.name = "sunion", .run = sunion, .arity = -2, .since = "1.0.0", .syntax = "key ...",
     .flags = CMD_READONLY, .categories = ACL_SET, .keys = {KEYS_FROM(1, -1, 1, IS_READ)},
     .summary = "Lists the members that any of some sets has.", .tips = TIP_UNORDERED},
    {.name = "sinter", .run = sinter, .arity = -2, .since = "1.0.0", .syntax = "key ...",
     .flags = CMD_READONLY, .categories = ACL_SET, .keys = {KEYS_FROM(1, -1, 1, IS_READ)},
     .summary = "Lists the members that all of some sets have.", .tips = TIP_UNORDERED},
    {.name = "sdiff", .run = sdiff, .arity = -2, .since = "1.0.0", .syntax = "key ...",
     .flags = CMD_READONLY, .categories = ACL_SET, .keys = {KEYS_FROM(1, -1, 1, IS_READ)},
     .summary = "Lists the members that only the first of some sets has.", .tips = TIP_UNORDERED},
    {.name = "sunionstore", .run = sunionstore, .arity = -3, .since = "1.0.0",
     .syntax = "destination key ...",
     .flags = CMD_WRITE | CMD_DENYOOM, .categories = ACL_SET,
     .keys = {KEY_AT(1, IS_OVERWRITTEN), KEYS_FROM(2, -1, 1, IS_READ)},
     .summary = "Makes a set of the members that any of some sets has."},
    {.name = "sinterstore", .run = sinterstore, .arity = -3, .since = "1.0.0",
     .syntax = "destination key ...",
     .flags = CMD_WRITE | CMD_DENYOOM, .categories = ACL_SET,
     .keys = {KEY_AT(1, IS_OVERWRITTEN), KEYS_FROM(2, -1, 1, IS_READ)},
     .summary = "Makes a set of the members that all of some sets have."},
    {.name = "sdiffstore", .run = sdiffstore, .arity = -3, .since = "1.0.0",
     .syntax = "destination key ...",
     .flags = CMD_WRITE | CMD_DENYOOM, .categories = ACL_SET,
     .keys = {KEY_AT(1, IS_OVERWRITTEN), KEYS_FROM(2, -1, 1, IS_READ)},
     .summary = "Makes a set of the members that only the first of some sets has."},
    {.name = "sintercard", .run = sintercard, .arity = -3, .since = "7.0.0",
     .syntax = "numkeys key ... [LIMIT limit]",
     .flags = CMD_READONLY, .categories = ACL_SET, .keys = {KEYS_COUNTED_AT(1, 1, IS_READ)},
     .summary = "Counts the members that all of some sets have."},
};
/* clang-format on */
COMMAND_FAMILY("set", rows);
