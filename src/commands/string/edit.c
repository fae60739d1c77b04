/* Strings as counters, and as bytes to read or change in part. */
#include <math.h>

#include "base/real.h"
#include "commands/string/strings.h"

static void add(Call *call, int64_t increment) {
    Key key;
    int64_t value = 0;
    if (!call_write(call, &key, call->argv[1], TYPE_STRING)) return;
    if (key.object && !arg_integer(call, string_value(key.object), &value)) return;
    if (__builtin_add_overflow(value, increment, &value)) {
        reply_error(call->reply, "ERR increment or decrement would overflow");
        return;
    }
    key_update_string(&key, INTEGER_TEXT(value));
    key_changed(&key, EVENT_STRING, "incrby");
    reply_integer(call->reply, value);
}

static void incr(Call *call) {
    add(call, 1);
}

static void decr(Call *call) {
    add(call, -1);
}

static void incrby(Call *call) {
    int64_t increment;
    if (arg_integer(call, call->argv[2], &increment)) add(call, increment);
}

static void decrby(Call *call) {
    int64_t decrement;
    if (!arg_integer(call, call->argv[2], &decrement)) return;
    if (decrement == INT64_MIN) {
        reply_error(call->reply, "ERR decrement would overflow");
    } else {
        add(call, -decrement);
    }
}

static void incrbyfloat(Call *call) {
    Key key;
    long double value = 0, increment;
    if (!call_write(call, &key, call->argv[1], TYPE_STRING)) return;
    if ((key.object && !parse_long_double(string_value(key.object), &value)) ||
        !parse_long_double(call->argv[2], &increment)) {
        reply_error(call->reply, ERROR_NOT_FLOAT);
        return;
    }
    if (!isfinite(value + increment)) {
        reply_error(call->reply, "ERR increment would produce NaN or Infinity");
        return;
    }
    char storage[LONG_DOUBLE_TEXT_SIZE];
    Slice text = long_double_text(storage, value + increment);
    key_update_string(&key, text);
    key_edit(&key)->object->layout = STRING_INLINE_TEXT;
    key_changed(&key, EVENT_STRING, "incrbyfloat");
    reply_bulk(call->reply, text);
    REPLICATE_AS(call, S("SET"), key.name, text, S("KEEPTTL"));
}

static size_t length_of(const Key *key) {
    return key->object ? string_value(key->object).length : 0;
}

static void append(Call *call) {
    Key key;
    Slice addition = call->argv[2];
    if (!call_write(call, &key, call->argv[1], TYPE_STRING)) return;
    size_t length = length_of(&key);
    if (!check_string_length(call, length + addition.length)) return;
    if (key.object) {
        slice_copy(key_edit_string(&key, length + addition.length) + length, addition);
    } else {
        key_put_string(&key, addition, NO_DEADLINE);
    }
    key_changed(&key, EVENT_STRING, "append");
    reply_integer(call->reply, (int64_t)(length + addition.length));
}

static void setrange(Call *call) {
    int64_t offset;
    Key key;
    Slice patch = call->argv[3];
    if (!arg_integer(call, call->argv[2], &offset)) return;
    if (offset < 0) {
        reply_error(call->reply, "ERR offset is out of range");
        return;
    }
    if (!call_write(call, &key, call->argv[1], TYPE_STRING)) return;
    if (patch.length) {
        if (!check_string_length(call, (uint64_t)offset + patch.length)) return;
        slice_copy(key_edit_string(&key, (size_t)offset + patch.length) + offset, patch);
        key_changed(&key, EVENT_STRING, "setrange");
    }
    reply_integer(call->reply, (int64_t)length_of(&key));
}

static void getrange(Call *call) {
    int64_t start, stop;
    Key key;
    if (!arg_integer(call, call->argv[2], &start) || !arg_integer(call, call->argv[3], &stop))
        return;
    if (!call_read(call, &key, call->argv[1], TYPE_STRING)) return;
    if (!key.object) {
        reply_bulk(call->reply, S(""));
        return;
    }
    Slice value = string_value(key.object);
    /* Unlike in LRANGE, an end before the beginning means the first byte. */
    bool backwards = start < 0 && stop < 0 && start > stop;
    if (stop < -(int64_t)value.length) stop = 0;
    Span span = backwards ? (Span){0} : span_of_range(start, stop, value.length);
    reply_string_part(call->reply, key.object, (Slice){value.data + span.first, span.count});
}

static void string_length(Call *call) {
    Key key;
    if (!call_read(call, &key, call->argv[1], TYPE_STRING)) return;
    reply_integer(call->reply, (int64_t)length_of(&key));
}

/* clang-format off */
static Command rows[] = {
    {.name = "incr", .run = incr, .arity = 2, .since = "1.0.0", .syntax = "key",
     .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .categories = ACL_STRING,
     .keys = {KEY_AT(1, IS_READ_AND_UPDATED)},
     .summary = "Adds one to a counter, which starts at zero."},
    {.name = "decr", .run = decr, .arity = 2, .since = "1.0.0", .syntax = "key",
     .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .categories = ACL_STRING,
     .keys = {KEY_AT(1, IS_READ_AND_UPDATED)},
     .summary = "Takes one from a counter, which starts at zero."},
    {.name = "incrby", .run = incrby, .arity = 3, .since = "1.0.0", .syntax = "key increment",
     .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .categories = ACL_STRING,
     .keys = {KEY_AT(1, IS_READ_AND_UPDATED)},
     .summary = "Adds a whole number to a counter."},
    {.name = "decrby", .run = decrby, .arity = 3, .since = "1.0.0", .syntax = "key decrement",
     .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .categories = ACL_STRING,
     .keys = {KEY_AT(1, IS_READ_AND_UPDATED)},
     .summary = "Takes a whole number from a counter."},
    {.name = "incrbyfloat", .run = incrbyfloat, .arity = 3, .since = "2.6.0",
     .syntax = "key increment",
     .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .categories = ACL_STRING,
     .keys = {KEY_AT(1, IS_READ_AND_UPDATED)},
     .summary = "Adds a number that may have a fraction to a counter."},
    {.name = "append", .run = append, .arity = 3, .since = "2.0.0", .syntax = "key value",
     .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .categories = ACL_STRING,
     .keys = {KEY_AT(1, IS_ADDED_TO)},
     .timing = ALWAYS_TIMED,
     .summary = "Adds bytes to the end of a string."},
    {.name = "setrange", .run = setrange, .arity = 4, .since = "2.2.0",
     .syntax = "key offset value",
     .flags = CMD_WRITE | CMD_DENYOOM, .categories = ACL_STRING, .keys = {KEY_AT(1, IS_UPDATED)},
     .summary = "Writes bytes into a string, padding it with zeros to reach them."},
    {.name = "getrange", .run = getrange, .arity = 4, .since = "2.4.0", .syntax = "key start end",
     .flags = CMD_READONLY, .categories = ACL_STRING, .keys = {KEY_AT(1, IS_READ)},
     .timing = SAMPLED,
     .summary = "Reads part of a string."},
    {.name = "substr", .run = getrange, .arity = 4, .since = "1.0.0", .syntax = "key start end",
     .flags = CMD_READONLY, .categories = ACL_STRING, .keys = {KEY_AT(1, IS_READ)},
     .timing = SAMPLED,
     .summary = "The old name of GETRANGE."},
    {.name = "strlen", .run = string_length, .arity = 2, .since = "2.2.0", .syntax = "key",
     .flags = CMD_READONLY | CMD_FAST, .categories = ACL_STRING, .keys = {KEY_AT(1, IS_INSPECTED)},
     .summary = "Tells how many bytes a string has."},
};
/* clang-format on */
COMMAND_FAMILY("string", rows);
