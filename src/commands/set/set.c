/* The members of a set: adding, removing, asking for and drawing them. */
#include "commands/common/scanning.h"
#include "commands/set/sets.h"
#include "ds/pack.h"
#include "ds/sample.h"

static size_t add_members(Key *key, const Slice *members, size_t count) {
    if (!key->object) key_store(key, set_new(key->name, NO_DEADLINE));
    size_t added = set_add_all(key_edit(key), members, count);
    if (added) key_changed_by(key, added, EVENT_SET, "sadd");
    return added;
}

static void finish_removal(Key *key, size_t removed, const char *event) {
    key_changed_by(key, removed, EVENT_SET, event);
    if (!set_size(key->object)) key_delete_emptied(key);
}

static bool has_member(const Key *key, Slice member) {
    return key->object && set_contains(key->object, member);
}

static void sadd(Call *call) {
    Key key;
    if (!call_write(call, &key, call->argv[1], TYPE_SET)) return;
    reply_integer(call->reply, (int64_t)add_members(&key, call->argv + 2, call->argc - 2));
}

static void srem(Call *call) {
    Key key;
    size_t removed = 0;
    if (!call_write(call, &key, call->argv[1], TYPE_SET)) return;
    for (size_t i = 2; key.object && i < call->argc; i++)
        removed += set_remove(key_edit(&key), call->argv[i]);
    if (removed) finish_removal(&key, removed, "srem");
    reply_integer(call->reply, (int64_t)removed);
}

static void smove(Call *call) {
    Key source, destination;
    Slice member = call->argv[3];
    call_open_any(call, &source, call->argv[1], KEY_WRITE);
    call_open_any(call, &destination, call->argv[2], KEY_WRITE);
    if (source.object && !(call_expect_type(call, &source, TYPE_SET) &&
                           call_expect_type(call, &destination, TYPE_SET))) {
        return;
    }
    if (!source.object || source.object == destination.object) {
        reply_integer(call->reply, has_member(&source, member));
        return;
    }
    bool moved = set_remove(key_edit(&source), member);
    if (moved) {
        finish_removal(&source, 1, "srem");
        add_members(&destination, &member, 1);
    }
    reply_integer(call->reply, moved);
}

static void scard(Call *call) {
    Key key;
    if (!call_read(call, &key, call->argv[1], TYPE_SET)) return;
    reply_integer(call->reply, key.object ? (int64_t)set_size(key.object) : 0);
}

static void sismember(Call *call) {
    Key key;
    if (!call_read(call, &key, call->argv[1], TYPE_SET)) return;
    reply_integer(call->reply, has_member(&key, call->argv[2]));
}

static void smismember(Call *call) {
    Key key;
    if (!call_read(call, &key, call->argv[1], TYPE_SET)) return;
    reply_array(call->reply, call->argc - 2);
    for (size_t i = 2; i < call->argc; i++)
        reply_integer(call->reply, has_member(&key, call->argv[i]));
}

static void smembers(Call *call) {
    Key key;
    if (call_read(call, &key, call->argv[1], TYPE_SET)) reply_whole_set(call->reply, key.object);
}

static void scan_member(Scan *scan, Slice member) {
    if (scan_matches(scan, member)) scan_add(scan, member);
}

static void scan_item(void *item, void *scan) {
    scan_member(scan, set_item_member(item));
}

static void sscan(Call *call) {
    Key key;
    Scan scan;
    if (!scan_parse_cursor(call, call->argv[2], &scan)) return;
    if (!call_read(call, &key, call->argv[1], TYPE_SET)) return;
    if (key.object && !scan_parse_options(call, 3, NULL, &scan)) return;
    if (key.object && set_table(key.object)) {
        scan_table(&scan, set_table(key.object), scan_item);
    } else {
        scan.cursor = 0;
        if (key.object) {
            SetWalk walk = set_walk(key.object);
            for (Slice member; set_next(&walk, &member);) scan_member(&scan, member);
        }
    }
    scan_finish(&scan);
}

static void reply_member(Slice member, void *reply) {
    reply_bulk(reply, member);
}

static void draw_repeating(Call *call, const Object *set, size_t count) {
    enum { SIZE_SAMPLES = 16 };
    size_t stored = set_table(set) ? object_bytes(set, SIZE_SAMPLES) : set->payload_length;
    if (!sample_fits_reply(count, stored / set_size(set))) {
        reply_error(call->reply, "ERR value is out of range");
        return;
    }
    reply_array(call->reply, count);
    set_sample_repeating(set, count, reply_member, call->reply);
}

static void draw_several(Call *call) {
    Key key;
    int64_t count;
    if (!arg_between(call, call->argv[2], -INT64_MAX, INT64_MAX, NULL, &count)) return;
    if (!call_read(call, &key, call->argv[1], TYPE_SET)) return;
    if (!key.object) {
        reply_array(call->reply, 0);
    } else if (count < 0) {
        draw_repeating(call, key.object, (size_t)-count);
    } else {
        size_t drawn = MIN((size_t)count, set_size(key.object));
        reply_array(call->reply, drawn);
        set_sample(key.object, drawn, reply_member, call->reply);
    }
}

static void draw_one(Call *call) {
    Key key;
    char digits[INTEGER_TEXT_SIZE];
    if (!call_read(call, &key, call->argv[1], TYPE_SET)) return;
    if (key.object) {
        reply_bulk(call->reply, set_random(key.object, digits));
    } else {
        reply_null(call->reply);
    }
}

static void srandmember(Call *call) {
    if (call->argc > 3) {
        reply_error(call->reply, ERROR_SYNTAX);
    } else {
        (call->argc == 3 ? draw_several : draw_one)(call);
    }
}

static void pop_one(Call *call) {
    Key key;
    char digits[INTEGER_TEXT_SIZE];
    if (!call_write(call, &key, call->argv[1], TYPE_SET)) return;
    if (!key.object) {
        reply_null(call->reply);
        return;
    }
    Slice member = set_random(key.object, digits);
    reply_bulk(call->reply, member);
    REPLICATE_AS(call, S("SREM"), key.name, member);
    set_remove(key_edit(&key), member);
    finish_removal(&key, 1, "spop");
}

static void pop_all(Call *call, Key *key) {
    reply_whole_set(call->reply, key->object);
    size_t count = set_size(key->object);
    key_delete(key);
    key_changed_by(key, count, EVENT_SET, "spop");
    key_announce(key, EVENT_GENERIC, "del");
    REPLICATE_AS(call, data_settings.lazy_server_delete ? S("UNLINK") : S("DEL"), key->name);
}

static void pack_member(Slice member, void *context) {
    Buffer *buffer = context;
    pack_write(buffer_reserve(buffer, pack_size(member.length)), member);
    buffer->length += pack_size(member.length);
}

/* Fewer than all. They replicate as SREMs of a bounded size. */
static void pop_some(Call *call, Key *key, size_t count) {
    enum { FIRST_MEMBER = 2, MOST_MEMBERS = 1024 };
    Slice record[FIRST_MEMBER + MOST_MEMBERS];
    record[0] = S("SREM");
    record[1] = key->name;
    Buffer chosen = {0};
    set_sample(key->object, count, pack_member, &chosen);
    reply_set(call->reply, count);
    const char *at = chosen.data;
    for (size_t done = 0; done < count; done += MOST_MEMBERS) {
        size_t end = FIRST_MEMBER + MIN(count - done, MOST_MEMBERS);
        for (size_t i = FIRST_MEMBER; i < end; i++) {
            record[i] = pack_read(&at);
            reply_bulk(call->reply, record[i]);
            set_remove(key_edit(key), record[i]);
        }
        if (call_replicates()) call_replicate_as(call, record, end);
    }
    buffer_free(&chosen);
    finish_removal(key, count, "spop");
}

static void pop_several(Call *call) {
    Key key;
    int64_t count;
    if (!arg_count(call, call->argv[2], &count)) return;
    if (!call_write(call, &key, call->argv[1], TYPE_SET)) return;
    if (!key.object || !count) {
        reply_set(call->reply, 0);
    } else if ((size_t)count >= set_size(key.object)) {
        pop_all(call, &key);
    } else {
        pop_some(call, &key, (size_t)count);
    }
}

static void spop(Call *call) {
    if (call->argc > 3) {
        reply_error(call->reply, ERROR_SYNTAX);
    } else {
        (call->argc == 3 ? pop_several : pop_one)(call);
    }
}

static void prefetch_member(const Call *call, const Object *object) {
    if (object->type == TYPE_SET) set_prefetch(object, call->argv[2]);
}

/* clang-format off */
static Command rows[] = {
    {.name = "sadd", .run = sadd, .arity = -3, .since = "1.0.0", .syntax = "key member ...",
     .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .categories = ACL_SET,
     .keys = {KEY_AT(1, IS_ADDED_TO)}, .prefetch = prefetch_member,
     .summary = "Adds members to a set."},
    {.name = "srem", .run = srem, .arity = -3, .since = "1.0.0", .syntax = "key member ...",
     .flags = CMD_WRITE | CMD_FAST, .categories = ACL_SET, .keys = {KEY_AT(1, IS_REMOVED_FROM)},
     .prefetch = prefetch_member,
     .summary = "Takes members out of a set."},
    {.name = "smove", .run = smove, .arity = 4, .since = "1.0.0",
     .syntax = "source destination member",
     .flags = CMD_WRITE | CMD_FAST, .categories = ACL_SET,
     .keys = {KEY_AT(1, IS_TAKEN_FROM), KEY_AT(2, IS_ADDED_TO)},
     .summary = "Takes a member out of one set and adds it to another."},
    {.name = "scard", .run = scard, .arity = 2, .since = "1.0.0", .syntax = "key",
     .flags = CMD_READONLY | CMD_FAST, .categories = ACL_SET, .keys = {KEY_AT(1, IS_INSPECTED)},
     .summary = "Tells how many members a set has."},
    {.name = "sismember", .run = sismember, .arity = 3, .since = "1.0.0", .syntax = "key member",
     .flags = CMD_READONLY | CMD_FAST, .categories = ACL_SET, .keys = {KEY_AT(1, IS_INSPECTED)},
     .prefetch = prefetch_member,
     .summary = "Tells whether a set has a member."},
    {.name = "smismember", .run = smismember, .arity = -3, .since = "6.2.0",
     .syntax = "key member ...",
     .flags = CMD_FAST | CMD_READONLY, .categories = ACL_SET, .keys = {KEY_AT(1, IS_READ)},
     .prefetch = prefetch_member,
     .summary = "Tells which of some members a set has."},
    {.name = "smembers", .run = smembers, .arity = 2, .since = "1.0.0", .syntax = "key",
     .flags = CMD_READONLY, .categories = ACL_SET, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Lists the members of a set.", .tips = TIP_UNORDERED},
    {.name = "sscan", .run = sscan, .arity = -3, .since = "2.8.0",
     .syntax = "key cursor [MATCH pattern] [COUNT count]",
     .flags = CMD_READONLY, .categories = ACL_SET, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Lists the members of a set, a few at each call.", .tips = TIP_VARIES},
    {.name = "srandmember", .run = srandmember, .arity = -2, .since = "1.0.0",
     .syntax = "key [count]",
     .flags = CMD_READONLY, .categories = ACL_SET, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Picks members of a set at random; with a negative count they may repeat.",
     .tips = TIP_VARIES},
    {.name = "spop", .run = spop, .arity = -2, .since = "1.0.0", .syntax = "key [count]",
     .flags = CMD_WRITE | CMD_FAST, .categories = ACL_SET,
     .keys = {KEY_AT(1, IS_TAKEN_FROM)},
     .timing = ALWAYS_TIMED,
     .summary = "Takes random members out of a set and returns them.", .tips = TIP_VARIES},
};
/* clang-format on */
COMMAND_FAMILY("set", rows);
