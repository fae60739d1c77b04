/* Reading and writing the fields of hashes. */
#include <math.h>

#include "base/real.h"
#include "commands/common/scanning.h"
#include "commands/hash/hashes.h"

void key_clear_expired_fields(Key *key, const Slice *pairs, size_t count, SliceList *removed) {
    if (!key->object || !hash_may_hide_fields(key)) return;
    size_t former_length = hash_length(key->object);
    Field field = {0};
    for (const Slice *name = pairs; name < pairs + 2 * count; name += 2) {
        if (!hash_find(key->object, *name, &field) || !field_has_expired(key->scope, &field)) {
            continue;
        }
        hash_remove(key_edit(key), &field);
        if (removed) slice_list_append(removed, *name);
    }
    size_t expired = former_length - hash_length(key->object);
    counter_add(COUNT_EXPIRED_FIELDS, expired);
    if (expired) key_announce(key, EVENT_HASH, "hexpired");
}

void key_changed_fields(Key *key, size_t changes, const char *event) {
    if (!changes) return;
    key_track_timers(key);
    key_changed_by(key, changes, EVENT_HASH, event);
    if (hash_length(key->object) == 0) key_delete_emptied(key);
}

void replicate_joined(Call *call, const Slice *head, size_t head_count, const Slice *tail,
                      size_t tail_count) {
    Slice *record = mem_alloc((head_count + tail_count) * sizeof(Slice));
    memcpy(record, head, head_count * sizeof(Slice));
    memcpy(record + head_count, tail, tail_count * sizeof(Slice));
    call_replicate_as(call, record, head_count + tail_count);
    mem_free(record);
}

size_t call_remove_fields(Call *call, Key *key, const Slice *names, size_t count, Reply *values) {
    bool lists_names = call_replicates() && key->object && hash_may_hide_fields(key);
    SliceList listed = {0};
    Field field = {0};
    size_t removed = 0;
    for (const Slice *name = names; name < names + count; name++) {
        bool found = values ? reply_field_value(values, key, *name, &field)
                            : hash_find_live(key, *name, &field);
        if (!found) continue;
        hash_remove(key_edit(key), &field);
        if (lists_names) slice_list_append(&listed, *name);
        removed++;
    }
    key_changed_fields(key, removed, "hdel");
    if (listed.count) {
        REPLICATE_JOINED(call, listed.items, listed.count, S("HDEL"), key->name);
        slice_list_free(&listed);
    }
    return removed;
}

/* Stores the pairs without deadlines, and returns how many fields are new. */
static size_t store(Key *key, const Slice *pairs, size_t count, const char *event) {
    key_clear_expired_fields(key, pairs, count, NULL);
    size_t added = key_put_fields(key, pairs, count, NO_DEADLINE);
    /* Valkey's HSET goes by the number of pairs, even if names repeat. */
    if (UNLIKELY(added < count && count > (size_t)data_settings.hash_packed_entries)) {
        hash_reserve(key_edit(key), count);
    }
    key_changed_by(key, count, EVENT_HASH, event);
    return added;
}

static bool store_arguments(Call *call, size_t *added) {
    Key key;
    if (call->argc % 2) {
        call_fail_arity(call);
        return false;
    }
    if (!call_write(call, &key, call->argv[1], TYPE_HASH)) return false;
    *added = store(&key, call->argv + 2, call->argc / 2 - 1, "hset");
    return true;
}

/* HSET key field value [field value ...] */
static void hset(Call *call) {
    size_t added;
    if (store_arguments(call, &added)) reply_integer(call->reply, (int64_t)added);
}

static void hmset(Call *call) {
    size_t added;
    if (store_arguments(call, &added)) reply_ok(call->reply);
}

static void hsetnx(Call *call) {
    Key key;
    Field field = {0};
    if (!call_write(call, &key, call->argv[1], TYPE_HASH)) return;
    bool taken = hash_find_live(&key, call->argv[2], &field);
    reply_integer(call->reply, !taken);
    if (taken) return;
    /* A replica still has the field that has expired here, and would refuse. */
    bool was_hidden = field.value.data;
    store(&key, call->argv + 2, 1, "hset");
    if (was_hidden) REPLICATE_AS(call, S("HSET"), key.name, call->argv[2], call->argv[3]);
}

/* Stores an increment's result. `field` is NULL if there was no live one. */
static void store_sum(Call *call, Key *key, Field *field, Slice sum, const char *event,
                      bool replicates_sum) {
    Slice name = call->argv[2];
    int64_t deadline = field ? field->deadline : NO_DEADLINE;
    if (field) {
        hash_set_value(key_edit(key), field, sum);
        key_changed(key, EVENT_HASH, event);
    } else {
        store(key, (Slice[]){name, sum}, 1, event);
    }
    if (deadline != NO_DEADLINE) {
        REPLICATE_AS(call, S("HSETEX"), key->name, S("PXAT"), UNIX_TIME_TEXT(deadline), S("FIELDS"),
                     S("1"), name, sum);
    } else if (replicates_sum) {
        REPLICATE_AS(call, S("HSET"), key->name, name, sum);
    }
}

static void hincrby(Call *call) {
    Key key;
    Field field = {.deadline = NO_DEADLINE};
    int64_t value = 0, increment;
    if (!arg_integer(call, call->argv[3], &increment)) return;
    if (!call_write(call, &key, call->argv[1], TYPE_HASH)) return;
    bool found = hash_find_live(&key, call->argv[2], &field);
    if (found && !parse_int64(field.value, &value)) {
        reply_error(call->reply, "ERR hash value is not an integer");
    } else if (__builtin_add_overflow(value, increment, &value)) {
        reply_error(call->reply, "ERR increment or decrement would overflow");
    } else {
        store_sum(call, &key, found ? &field : NULL, INTEGER_TEXT(value), "hincrby",
                  field_has_expired(call->scope, &field));
        reply_integer(call->reply, value);
    }
}

static bool arg_finite(Call *call, Slice text, long double *value) {
    if (!parse_long_double(text, value)) return call_fail(call, ERROR_NOT_FLOAT);
    return isfinite(*value) || call_fail(call, "ERR value is NaN or Infinity");
}

static void hincrbyfloat(Call *call) {
    Key key;
    Field field = {0};
    long double value = 0, increment;
    if (!arg_finite(call, call->argv[3], &increment)) return;
    if (!call_write(call, &key, call->argv[1], TYPE_HASH)) return;
    bool found = hash_find_live(&key, call->argv[2], &field);
    if (found && !parse_long_double(field.value, &value)) {
        reply_error(call->reply, "ERR hash value is not a float");
    } else if (!isfinite(value + increment)) {
        reply_error(call->reply, "ERR increment would produce NaN or Infinity");
    } else {
        char storage[LONG_DOUBLE_TEXT_SIZE];
        Slice sum = long_double_text(storage, value + increment);
        store_sum(call, &key, found ? &field : NULL, sum, "hincrbyfloat", true);
        reply_bulk(call->reply, sum);
    }
}

static void hdel(Call *call) {
    Key key;
    if (!call_write(call, &key, call->argv[1], TYPE_HASH)) return;
    size_t removed = call_remove_fields(call, &key, call->argv + 2, call->argc - 2, NULL);
    reply_integer(call->reply, (int64_t)removed);
}

static void hget(Call *call) {
    Key key;
    if (!call_read(call, &key, call->argv[1], TYPE_HASH)) return;
    reply_field_value(call->reply, &key, call->argv[2], &(Field){0});
}

static void hmget(Call *call) {
    Key key;
    Field field = {0};
    if (!call_read(call, &key, call->argv[1], TYPE_HASH)) return;
    reply_array(call->reply, call->argc - 2);
    for (size_t i = 2; i < call->argc; i++) {
        reply_field_value(call->reply, &key, call->argv[i], &field);
    }
}

static void hexists(Call *call) {
    Key key;
    if (!call_read(call, &key, call->argv[1], TYPE_HASH)) return;
    reply_integer(call->reply, hash_find_live(&key, call->argv[2], &(Field){0}));
}

static void hstrlen(Call *call) {
    Key key;
    Field field = {0};
    if (!call_read(call, &key, call->argv[1], TYPE_HASH)) return;
    bool found = hash_find_live(&key, call->argv[2], &field);
    reply_integer(call->reply, found ? (int64_t)field.value.length : 0);
}

static void hlen(Call *call) {
    Key key;
    if (!call_read(call, &key, call->argv[1], TYPE_HASH)) return;
    reply_integer(call->reply, key.object ? (int64_t)hash_length(key.object) : 0);
}

static size_t count_live_fields(const Key *key) {
    if (!key->object) return 0;
    size_t count = hash_length(key->object);
    if (!hash_may_hide_fields(key)) return count;
    HashWalk walk = hash_walk(key->object);
    for (Field field; hash_next(&walk, &field);) count -= field_has_expired(key->scope, &field);
    return count;
}

static ALWAYS_INLINE void reply_all(Call *call, bool names, bool values) {
    Key key;
    Reply *reply = call->reply;
    if (!call_read(call, &key, call->argv[1], TYPE_HASH)) return;
    (names && values ? reply_map : reply_array)(reply, count_live_fields(&key));
    if (!key.object) return;
    HashWalk walk = hash_walk(key.object);
    for (Field field; hash_next(&walk, &field);) {
        if (field_has_expired(call->scope, &field)) continue;
        if (names) reply_bulk(reply, field.name);
        if (values) reply_bulk(reply, field.value);
    }
}

static void hgetall(Call *call) {
    reply_all(call, true, true);
}

static void hkeys(Call *call) {
    reply_all(call, true, false);
}

static void hvals(Call *call) {
    reply_all(call, false, true);
}

typedef struct FieldScan {
    Scan scan;
    const Scope *scope;
} FieldScan;

static void scan_field(Scan *scan, const Field *field) {
    if (field_has_expired(CONTAINER_OF(scan, FieldScan, scan)->scope, field)) return;
    if (!scan_matches(scan, field->name)) return;
    scan_add(scan, field->name);
    if (!scan->names_only) scan_add(scan, field->value);
}

static void scan_entry(void *entry, void *scan) {
    Field field;
    field_entry_read(entry, &field);
    scan_field(scan, &field);
}

static void hscan(Call *call) {
    Key key;
    FieldScan state = {.scope = call->scope};
    Scan *scan = &state.scan;
    if (!scan_parse_cursor(call, call->argv[2], scan)) return;
    if (!call_read(call, &key, call->argv[1], TYPE_HASH)) return;
    if (key.object && !scan_parse_options(call, 3, "novalues", scan)) return;
    if (key.object && hash_table(key.object)) {
        scan_table(scan, &hash_table(key.object)->table, scan_entry);
    } else {
        HashWalk walk = key.object ? hash_walk(key.object) : (HashWalk){0};
        for (Field field; hash_next(&walk, &field);) scan_field(scan, &field);
        scan->cursor = 0;
    }
    scan_finish(scan);
}

/* For commands whose second argument is a field. */
static void prefetch_field(const Call *call, const Object *object) {
    if (object->type != TYPE_HASH || object->layout != HASH_TABLE) return;
    table_prefetch_bucket(&hash_table(object)->table, hash_bytes(call->argv[2]));
}

/* clang-format off */
static Command rows[] = {
    {.name = "hset", .run = hset, .arity = -4, .since = "2.0.0", .syntax = "key <field value> ...",
     .flags = CMD_WRITE | CMD_FAST | CMD_DENYOOM, .categories = ACL_HASH,
     .keys = {KEY_AT(1, IS_UPDATED)}, .prefetch = prefetch_field,
     .summary = "Stores fields of a hash, and tells how many are new."},
    {.name = "hmset", .run = hmset, .arity = -4, .since = "2.0.0",
     .syntax = "key <field value> ...",
     .flags = CMD_WRITE | CMD_FAST | CMD_DENYOOM, .categories = ACL_HASH,
     .keys = {KEY_AT(1, IS_UPDATED)}, .prefetch = prefetch_field,
     .summary = "Stores fields of a hash."},
    {.name = "hsetnx", .run = hsetnx, .arity = 4, .since = "2.0.0", .syntax = "key field value",
     .flags = CMD_WRITE | CMD_FAST | CMD_DENYOOM, .categories = ACL_HASH,
     .keys = {KEY_AT(1, IS_ADDED_TO)}, .prefetch = prefetch_field,
     .summary = "Stores a field unless the hash has it."},
    {.name = "hincrby", .run = hincrby, .arity = 4, .since = "2.0.0",
     .syntax = "key field increment",
     .flags = CMD_WRITE | CMD_FAST | CMD_DENYOOM, .categories = ACL_HASH,
     .keys = {KEY_AT(1, IS_READ_AND_UPDATED)}, .prefetch = prefetch_field,
     .summary = "Adds an integer to a field."},
    {.name = "hincrbyfloat", .run = hincrbyfloat, .arity = 4, .since = "2.6.0",
     .syntax = "key field increment",
     .flags = CMD_WRITE | CMD_FAST | CMD_DENYOOM, .categories = ACL_HASH,
     .keys = {KEY_AT(1, IS_READ_AND_UPDATED)}, .prefetch = prefetch_field,
     .summary = "Adds any number to a field."},
    {.name = "hdel", .run = hdel, .arity = -3, .since = "2.0.0", .syntax = "key field ...",
     .flags = CMD_WRITE | CMD_FAST, .categories = ACL_HASH, .keys = {KEY_AT(1, IS_REMOVED_FROM)},
     .prefetch = prefetch_field,
     .summary = "Deletes fields, and the hash with its last."},
    {.name = "hget", .run = hget, .arity = 3, .since = "2.0.0", .syntax = "key field",
     .flags = CMD_READONLY | CMD_FAST, .categories = ACL_HASH, .keys = {KEY_AT(1, IS_READ)},
     .prefetch = prefetch_field,
     .summary = "Reads a field of a hash."},
    {.name = "hmget", .run = hmget, .arity = -3, .since = "2.0.0", .syntax = "key field ...",
     .flags = CMD_READONLY | CMD_FAST, .categories = ACL_HASH, .keys = {KEY_AT(1, IS_READ)},
     .prefetch = prefetch_field,
     .summary = "Reads several fields of a hash."},
    {.name = "hexists", .run = hexists, .arity = 3, .since = "2.0.0", .syntax = "key field",
     .flags = CMD_READONLY | CMD_FAST, .categories = ACL_HASH, .keys = {KEY_AT(1, IS_INSPECTED)},
     .prefetch = prefetch_field,
     .summary = "Tells whether a hash has a field."},
    {.name = "hstrlen", .run = hstrlen, .arity = 3, .since = "3.2.0", .syntax = "key field",
     .flags = CMD_READONLY | CMD_FAST, .categories = ACL_HASH, .keys = {KEY_AT(1, IS_INSPECTED)},
     .prefetch = prefetch_field,
     .summary = "Tells how long a field's value is."},
    {.name = "hlen", .run = hlen, .arity = 2, .since = "2.0.0", .syntax = "key",
     .flags = CMD_READONLY | CMD_FAST, .categories = ACL_HASH, .keys = {KEY_AT(1, IS_INSPECTED)},
     .summary = "Counts the fields of a hash."},
    {.name = "hgetall", .run = hgetall, .arity = 2, .since = "2.0.0", .syntax = "key",
     .flags = CMD_READONLY, .categories = ACL_HASH, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Reads every name and value of a hash.", .tips = TIP_UNORDERED},
    {.name = "hkeys", .run = hkeys, .arity = 2, .since = "2.0.0", .syntax = "key",
     .flags = CMD_READONLY, .categories = ACL_HASH, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Lists the names of a hash's fields.", .tips = TIP_UNORDERED},
    {.name = "hvals", .run = hvals, .arity = 2, .since = "2.0.0", .syntax = "key",
     .flags = CMD_READONLY, .categories = ACL_HASH, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Lists the values of a hash's fields.", .tips = TIP_UNORDERED},
    {.name = "hscan", .run = hscan, .arity = -3, .since = "2.8.0",
     .syntax = "key cursor [MATCH pattern] [COUNT count] [NOVALUES]",
     .flags = CMD_READONLY, .categories = ACL_HASH, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Goes through a hash a few fields at a time.", .tips = TIP_VARIES},
};
/* clang-format on */
COMMAND_FAMILY("hash", rows);
