/* MEMORY TOP and MEMORY PREFIXES: which keys the memory goes to. */
#include <math.h>
#include <stdlib.h>

#include "commands/common/arguments.h"
#include "commands/common/fields.h"
#include "keyspace/big_keys.h"
#include "keyspace/prefixes.h"
#include "types/hash.h"
#include "types/list.h"
#include "types/set.h"
#include "types/stream.h"
#include "types/string.h"
#include "types/zset.h"

enum {
    USUAL_KEYS = 10,
    MOST_KEYS = 100,
    USUAL_PREFIXES = 20,
    USUAL_SAMPLES = 10000,
    MOST_SAMPLES = 100000,
};

/* A string's are its bytes. */
static size_t element_count(const Object *object) {
    switch (object->type) {
    case TYPE_STRING: return string_value(object).length;
    case TYPE_LIST: return list_length(object);
    case TYPE_SET: return set_size(object);
    case TYPE_ZSET: return zset_length(object);
    case TYPE_HASH: return hash_length(object);
    default: return stream_of(object)->length;
    }
}

static void reply_big_key(int db, const Object *object, size_t bytes, void *reply) {
    Fields fields = fields_begin(reply);
    reply_bulk(fields_add(&fields, "key"), object_key(object));
    fields_add_integer(&fields, "db", db);
    reply_text(fields_add(&fields, "type"), object_type_name(object->type));
    fields_add_integer(&fields, "elements", (int64_t)element_count(object));
    fields_add_integer(&fields, "bytes", (int64_t)bytes);
    fields_end(&fields);
}

/* MEMORY TOP [COUNT count] */
static void top(Call *call) {
    int64_t count = USUAL_KEYS;
    if (!arg_optional_count(call, 2, MOST_KEYS, &count)) return;
    for (int db = database_next_used(0); db < database_count(); db = database_next_used(db + 1)) {
        big_keys_review(call->scope, db, NULL, NULL);
    }
    ReplyGap header = reply_leave_gap(call->reply);
    size_t found = big_keys_visit(call->scope, (size_t)count, reply_big_key, call->reply);
    reply_fill_array(call->reply, header, found);
}

static bool parse_prefix_options(Call *call, PrefixQuery *query, int64_t *count) {
    int64_t depth = 1, samples = USUAL_SAMPLES;
    Slice delimiter = S(":");
    if (call->argc % 2) return call_fail(call, ERROR_SYNTAX);
    for (size_t i = 2; i < call->argc; i += 2) {
        Slice option = call->argv[i], value = call->argv[i + 1];
        bool good;
        if (slice_is(option, "delimiter")) {
            delimiter = value;
            good = value.length || call_fail(call, "ERR DELIMITER must not be empty");
        } else if (slice_is(option, "depth")) {
            good = arg_between(call, value, 1, LONGEST_PREFIX, NULL, &depth);
        } else if (slice_is(option, "samples")) {
            good = arg_between(call, value, 1, MOST_SAMPLES, NULL, &samples);
        } else if (slice_is(option, "count")) {
            good = arg_between(call, value, 1, MOST_SAMPLES, NULL, count);
        } else {
            good = call_fail(call, ERROR_SYNTAX);
        }
        if (!good) return false;
    }
    *query = (PrefixQuery){delimiter, (size_t)depth, (size_t)samples};
    return true;
}

static int most_bytes_first(const void *first, const void *second) {
    double one = (*(const Prefix *const *)first)->bytes.value;
    double other = (*(const Prefix *const *)second)->bytes.value;
    return (one < other) - (one > other);
}

static void reply_prefix(Reply *reply, const Prefix *prefix) {
    Fields fields = fields_begin(reply);
    reply_bulk(fields_add(&fields, "prefix"), prefix->text);
    fields_add_integer(&fields, "db", prefix->db);
    fields_add_integer(&fields, "keys", llround(prefix->keys.value));
    fields_add_integer(&fields, "keys-error", (int64_t)ceil(estimate_error(&prefix->keys)));
    fields_add_integer(&fields, "bytes", llround(prefix->bytes.value));
    fields_add_integer(&fields, "bytes-error", (int64_t)ceil(estimate_error(&prefix->bytes)));
    fields_end(&fields);
}

/* MEMORY PREFIXES [DELIMITER delimiter] [DEPTH depth] [SAMPLES samples] [COUNT count] */
static void prefixes(Call *call) {
    PrefixQuery query;
    int64_t count = USUAL_PREFIXES;
    if (!parse_prefix_options(call, &query, &count)) return;
    Map found = {0};
    prefixes_estimate(call->scope, &query, &found);
    const Prefix **sorted = mem_alloc((map_count(&found) + 1) * sizeof(void *));
    TableWalk walk = map_walk(&found);
    for (size_t i = 0; i < map_count(&found); i++) sorted[i] = table_next(&walk);
    qsort(sorted, map_count(&found), sizeof(void *), most_bytes_first);
    size_t shown = MIN((size_t)count, map_count(&found));
    reply_array(call->reply, shown);
    for (size_t i = 0; i < shown; i++) reply_prefix(call->reply, sorted[i]);
    mem_free(sorted);
    map_free(&found, NULL);
}

/* clang-format off */
#define PER_SHARD TIP_VARIES " " TIP_ROUTE("all_shards", "special")

static Command rows[] = {
    {.name = "memory|top", .run = top, .arity = -2, .since = "9.1.0", .syntax = "[COUNT count]",
     .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_STALE | CMD_LOCKS_ITSELF, .reach = REACH_EVERY_DB,
     .summary = "Lists the biggest keys of all databases, without a scan.", .tips = PER_SHARD},
    {.name = "memory|prefixes", .run = prefixes, .arity = -2, .since = "9.1.0",
     .syntax = "[DELIMITER delimiter] [DEPTH depth] [SAMPLES samples] [COUNT count]",
     .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_STALE | CMD_LOCKS_ITSELF, .reach = REACH_EVERY_DB,
     .summary = "Estimates the keys and bytes under each prefix of names, from a sample.",
     .tips = PER_SHARD},
};
/* clang-format on */
COMMAND_FAMILY("server", rows);
