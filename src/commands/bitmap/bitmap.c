/* Strings as arrays of bits: single bits, counting, searching and combining. */
#include "commands/bitmap/bitmaps.h"

static void getbit(Call *call) {
    Key key;
    uint64_t position;
    if (!arg_bit_position(call, call->argv[2], 1, &position)) return;
    if (!call_read(call, &key, call->argv[1], TYPE_STRING)) return;
    reply_integer(call->reply, bits_get(bitmap_of(&key), position));
}

static void setbit(Call *call) {
    Key key;
    uint64_t position;
    int64_t value;
    if (!arg_bit_position(call, call->argv[2], 1, &position)) return;
    if (!arg_between(call, call->argv[3], 0, 1, "ERR bit is not an integer or out of range",
                     &value))
        return;
    if (!call_write(call, &key, call->argv[1], TYPE_STRING)) return;
    size_t needed = bits_to_bytes(position + 1);
    bool former = bits_get(bitmap_of(&key), position), grows = needed > bitmap_of(&key).length;
    char *bytes = key_edit_string(&key, needed);
    if (former != value) bits_flip(bytes, position);
    if (former != value || grows) key_changed(&key, EVENT_STRING, "setbit");
    reply_integer(call->reply, former);
}

/* [start [end [BYTE|BIT]]]: inclusive, and counted from the end if negative. */
typedef struct Bounds {
    int64_t start, stop;
    unsigned unit; /* in bits */
    bool has_stop;
} Bounds;

static bool parse_bounds(Call *call, size_t first, Bounds *bounds) {
    const Slice *words = call->argv + first;
    size_t count = call->argc - first;
    *bounds = (Bounds){.stop = INT64_MAX, .unit = 8, .has_stop = count >= 2};
    if (count > 3) return call_fail(call, ERROR_SYNTAX);
    if (count >= 1 && !arg_integer(call, words[0], &bounds->start)) return false;
    if (count == 3 && slice_is(words[2], "bit")) {
        bounds->unit = 1;
    } else if (count == 3 && !slice_is(words[2], "byte")) {
        return call_fail(call, ERROR_SYNTAX);
    }
    return !bounds->has_stop || arg_integer(call, words[1], &bounds->stop);
}

/* As in GETRANGE, an end before the beginning of the string means its first byte or bit. */
static BitRange range_within(Bounds bounds, Slice bytes) {
    size_t units = bytes.length * 8 / bounds.unit;
    Span span = span_of_range(bounds.start, bounds.stop < -(int64_t)units ? 0 : bounds.stop, units);
    return (BitRange){span.first * bounds.unit, (span.first + span.count) * bounds.unit};
}

static void bitcount(Call *call) {
    Key key;
    Bounds bounds;
    if (!parse_bounds(call, 2, &bounds) || !call_read(call, &key, call->argv[1], TYPE_STRING))
        return;
    Slice bytes = bitmap_of(&key);
    bool backwards = bounds.start < 0 && bounds.start > bounds.stop;
    reply_integer(call->reply,
                  backwards ? 0 : (int64_t)bits_count(bytes, range_within(bounds, bytes)));
}

static void bitpos(Call *call) {
    Key key;
    Bounds bounds;
    int64_t value;
    if (!arg_integer(call, call->argv[2], &value)) return;
    if (value != 0 && value != 1) {
        reply_error(call->reply, "ERR The bit argument must be 1 or 0.");
        return;
    }
    if (!parse_bounds(call, 3, &bounds) || !call_read(call, &key, call->argv[1], TYPE_STRING))
        return;
    if (!key.object) {
        reply_integer(call->reply, value ? -1 : 0);
        return;
    }
    BitRange range = range_within(bounds, bitmap_of(&key));
    uint64_t position = bits_find(bitmap_of(&key), range, value);
    /* A search with no end runs on into the zeros after the string. */
    bool found = position < range.end || (!value && !bounds.has_stop && range.first < range.end);
    reply_integer(call->reply, found ? (int64_t)position : -1);
}

static bool parse_operation(Call *call, size_t sources, BitOperation *operation) {
    static const char *const names[BIT_OPERATIONS] = {
        [BITS_AND] = "AND",   [BITS_OR] = "OR",       [BITS_XOR] = "XOR",     [BITS_NOT] = "NOT",
        [BITS_DIFF] = "DIFF", [BITS_DIFF1] = "DIFF1", [BITS_ANDOR] = "ANDOR", [BITS_ONE] = "ONE",
    };
    BitOperation named = 0;
    while (named < BIT_OPERATIONS && !slice_is(call->argv[1], names[named])) named++;
    *operation = named;
    if (named == BIT_OPERATIONS) return call_fail(call, ERROR_SYNTAX);
    if (named == BITS_NOT && sources > 1) {
        return call_fail(call, "ERR BITOP NOT must be called with a single source key.");
    }
    if ((named == BITS_DIFF || named == BITS_DIFF1 || named == BITS_ANDOR) && sources < 2) {
        reply_errorf(call->reply, "ERR BITOP %s must be called with at least two source keys.",
                     names[named]);
        return false;
    }
    return true;
}

static bool read_sources(Call *call, const Slice *names, size_t count, Slice *sources) {
    for (size_t i = 0; i < count; i++) {
        Key key;
        if (!call_read(call, &key, names[i], TYPE_STRING)) return false;
        sources[i] = bitmap_of(&key);
    }
    return true;
}

/* Writing over the destination spares a large result fresh pages, which cost several times as much
 * as the work. A snapshot would rather be handed the old value. */
static bool is_reusable(const Object *object, size_t length) {
    if (!object || object->type != TYPE_STRING) return false;
    Blob *blob = string_blob(object);
    return blob && blob->length == length && !blob_is_shared(blob) && !capture_is_running;
}

/* The destination may be a source, so a new value replaces it only once that is complete. */
static void store_combination(Call *call, BitOperation operation, const Slice *sources,
                              size_t count) {
    size_t length = 0;
    for (size_t i = 0; i < count; i++) length = MAX(length, sources[i].length);
    Key key;
    call_open_any(call, &key, call->argv[2], KEY_WRITE);
    if (length >= STRING_BLOB_LENGTH && is_reusable(key.object, length)) {
        if (key.object->has_deadline) key_set_deadline(&key, NO_DEADLINE);
        bits_combine(operation, sources, count, string_edit(key_edit(&key), length), length);
        key_changed(&key, EVENT_STRING, "set");
    } else if (length) {
        ObjectRef result = {.object = string_new(key.name, S(""), NO_DEADLINE)};
        bits_combine(operation, sources, count, string_edit(&result, length), length);
        key_store(&key, result.object);
        key_changed(&key, EVENT_STRING, "set");
    } else if (key.object) {
        key_delete(&key);
        key_changed(&key, EVENT_GENERIC, "del");
    }
    reply_integer(call->reply, (int64_t)length);
}

static void bitop(Call *call) {
    BitOperation operation;
    size_t count = call->argc - 3;
    if (!parse_operation(call, count, &operation)) return;
    Slice *sources = mem_alloc(count * sizeof *sources);
    if (read_sources(call, call->argv + 3, count, sources)) {
        store_combination(call, operation, sources, count);
    }
    mem_free(sources);
}

/* A bitmap is often far larger than the cache, so the one byte wanted is worth asking for early. */
static void prefetch_bit(const Call *call, const Object *object) {
    uint64_t position;
    if (object->type != TYPE_STRING || !parse_uint64(call->argv[2], &position)) return;
    const Blob *blob = string_blob(object);
    uintptr_t address = (uintptr_t)(blob ? blob->data : object_payload(object)) + position / 8;
    PREFETCH((void *)address); // NOLINT(performance-no-int-to-ptr)
}

/* clang-format off */
static Command rows[] = {
    {.name = "getbit", .run = getbit, .arity = 3, .since = "2.2.0", .syntax = "key offset",
     .flags = CMD_FAST | CMD_READONLY, .categories = ACL_BITMAP, .keys = {KEY_AT(1, IS_READ)},
     .prefetch = prefetch_bit,
     .summary = "Reads one bit of a string."},
    {.name = "setbit", .run = setbit, .arity = 4, .since = "2.2.0", .syntax = "key offset value",
     .flags = CMD_WRITE | CMD_DENYOOM, .categories = ACL_BITMAP,
     .keys = {KEY_AT(1, IS_READ_AND_UPDATED)}, .prefetch = prefetch_bit,
     .summary = "Writes one bit of a string, padding it with zeros to reach it."},
    {.name = "bitcount", .run = bitcount, .arity = -2, .since = "2.6.0",
     .syntax = "key [start [end [BYTE|BIT]]]",
     .flags = CMD_READONLY, .categories = ACL_BITMAP, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Counts the bits that are set in a string or part of it."},
    {.name = "bitpos", .run = bitpos, .arity = -3, .since = "2.8.7",
     .syntax = "key bit [start [end [BYTE|BIT]]]",
     .flags = CMD_READONLY, .categories = ACL_BITMAP, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Finds the first set or clear bit in a string or part of it."},
    {.name = "bitop", .run = bitop, .arity = -4, .since = "2.6.0",
     .syntax = "<AND|OR|XOR|NOT|DIFF|DIFF1|ANDOR|ONE> destination key ...",
     .flags = CMD_WRITE | CMD_DENYOOM, .categories = ACL_BITMAP,
     .keys = {KEY_AT(2, IS_OVERWRITTEN), KEYS_FROM(3, -1, 1, IS_READ)},
     .summary = "Combines strings bit by bit and stores the result."},
};
/* clang-format on */
COMMAND_FAMILY("bitmap", rows);
