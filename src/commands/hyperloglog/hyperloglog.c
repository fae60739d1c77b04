/* Strings that estimate how many distinct elements they have been shown. */
#include "types/hyperloglog.h"

#include "call/call.h"

#define ERROR_CORRUPT "INVALIDOBJ Corrupted HLL object detected"

static bool open_hyperloglog(Call *call, Key *key, Slice name, KeyIntent intent) {
    if (!call_open(call, key, name, TYPE_STRING, intent)) return false;
    return !key->object || hll_is_plausible(string_value(key->object)) ||
           call_fail(call, "WRONGTYPE Key is not a valid HyperLogLog string value.");
}

static void pfadd(Call *call) {
    Key key;
    if (!open_hyperloglog(call, &key, call->argv[1], KEY_WRITE)) return;
    size_t changes = !key.object;
    if (!key.object) key_store(&key, hll_new(key.name));
    size_t next = 2;
    for (; next < call->argc; next++) {
        HllOutcome outcome = hll_add(key_edit(&key), call->argv[next]);
        if (outcome == HLL_CORRUPT) break;
        changes += outcome == HLL_CHANGED;
    }
    if (next == call->argc) {
        if (changes) key_changed_by(&key, changes, EVENT_STRING, "pfadd");
        reply_integer(call->reply, changes > 0);
        return;
    }
    /* What was added before the damage came to light stays, so replicas must add it too. */
    if (changes) key_changed_by(&key, changes, EVENT_STRING, NULL);
    if (changes && call_replicates()) call_replicate_as(call, call->argv, next);
    reply_error(call->reply, ERROR_CORRUPT);
}

/* Of all the keys that the command names. */
static bool read_union(Call *call, HllUnion *sum) {
    hll_union_start(sum);
    for (size_t i = 1; i < call->argc; i++) {
        Key key;
        if (!open_hyperloglog(call, &key, call->argv[i], KEY_READ)) return false;
        if (key.object && !hll_union_add(sum, string_value(key.object))) {
            return call_fail(call, ERROR_CORRUPT);
        }
    }
    return true;
}

static void count_one(Call *call) {
    Key key;
    int64_t estimate = 0;
    if (!open_hyperloglog(call, &key, call->argv[1], KEY_READ)) return;
    if (key.object && !hll_cached_estimate(string_value(key.object), &estimate)) {
        if (!hll_estimate(string_value(key.object), &estimate)) {
            reply_error(call->reply, ERROR_CORRUPT);
            return;
        }
        /* The cache is part of the string, so filling it is a write. */
        call_open_any(call, &key, key.name, KEY_WRITABLE);
        hll_cache_estimate(key_edit(&key), estimate);
        key_changed(&key, EVENT_STRING, NULL);
    }
    reply_integer(call->reply, estimate);
}

static void count_union(Call *call) {
    HllUnion sum;
    if (read_union(call, &sum)) reply_integer(call->reply, hll_union_estimate(&sum));
}

static void pfcount(Call *call) {
    (call->argc == 2 ? count_one : count_union)(call);
}

static void pfmerge(Call *call) {
    HllUnion sum;
    if (!read_union(call, &sum)) return;
    Key key;
    call_open_any(call, &key, call->argv[1], KEY_WRITE);
    if (!key.object) key_store(&key, hll_new(key.name));
    hll_absorb(key_edit(&key), &sum);
    key_changed(&key, EVENT_STRING, "pfadd");
    reply_ok(call->reply);
}

/* clang-format off */
static Command rows[] = {
    {.name = "pfadd", .run = pfadd, .arity = -2, .since = "2.8.9", .syntax = "key [element ...]",
     .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .categories = ACL_HYPERLOGLOG,
     .keys = {KEY_AT(1, IS_ADDED_TO)},
     .summary = "Shows elements to a HyperLogLog."},
    {.name = "pfcount", .run = pfcount, .arity = -2, .since = "2.8.9", .syntax = "key ...",
     .flags = CMD_READONLY | CMD_MAY_REPLICATE, .categories = ACL_HYPERLOGLOG,
     .keys = {KEYS_FROM(1, -1, 1, USE_RW | USE_ACCESS)},
     .summary = "Estimates how many distinct elements some HyperLogLogs have been shown."},
    {.name = "pfmerge", .run = pfmerge, .arity = -2, .since = "2.8.9",
     .syntax = "destination [source ...]",
     .flags = CMD_WRITE | CMD_DENYOOM, .categories = ACL_HYPERLOGLOG,
     .keys = {KEY_AT(1, USE_RW | USE_ACCESS | USE_INSERT), KEYS_FROM(2, -1, 1, IS_READ)},
     .summary = "Adds to a HyperLogLog all that others have been shown."},
};
/* clang-format on */
COMMAND_FAMILY("hyperloglog", rows);
