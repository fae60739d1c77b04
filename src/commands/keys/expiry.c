/* EXPIRE, TTL and their kin. */
#include "commands/keys/expiry.h"

void call_expire_now(Call *call, Key *key) {
    key_remove(key, data_settings.lazy_expire);
    counter_add(COUNT_EXPIRED_KEYS, 1);
    key_changed(key, EVENT_EXPIRED, "expired");
    REPLICATE_AS(call, data_settings.lazy_expire ? S("UNLINK") : S("DEL"), key->name);
}

static void expire_in_form(Call *call, ExpiryForm form) {
    unsigned conditions;
    int64_t deadline;
    if (!arg_expiry_conditions(call, call->argv + 3, call->argc - 3, &conditions)) return;
    if (!arg_deadline(call, call->argv[2], form, INT64_MIN, &deadline)) return;
    Key key;
    call_open_any(call, &key, call->argv[1], KEY_WRITE);
    bool applies =
        key.object && expiry_conditions_allow(conditions, object_deadline(key.object), deadline);
    reply_integer(call->reply, applies);
    if (!applies) return;
    if (scope_deletes_at(call->scope, deadline)) {
        call_expire_now(call, &key);
        return;
    }
    key_set_deadline(&key, deadline);
    key_changed(&key, EVENT_GENERIC, "expire");
    REPLICATE_AS(call, S("PEXPIREAT"), key.name, UNIX_TIME_TEXT(deadline));
}

static void expire(Call *call) {
    expire_in_form(call, EXPIRY_SECONDS);
}

static void pexpire(Call *call) {
    expire_in_form(call, EXPIRY_MILLISECONDS);
}

static void expireat(Call *call) {
    expire_in_form(call, EXPIRY_UNIX_SECONDS);
}

static void pexpireat(Call *call) {
    expire_in_form(call, EXPIRY_UNIX_MILLISECONDS);
}

static void reply_deadline(Call *call, ExpiryForm form) {
    Key key;
    call_open_any(call, &key, call->argv[1], KEY_INSPECT);
    reply_integer(call->reply,
                  key.object ? deadline_in_form(call, object_deadline(key.object), form) : -2);
}

static void ttl(Call *call) {
    reply_deadline(call, EXPIRY_SECONDS);
}

static void pttl(Call *call) {
    reply_deadline(call, EXPIRY_MILLISECONDS);
}

static void expiretime(Call *call) {
    reply_deadline(call, EXPIRY_UNIX_SECONDS);
}

static void pexpiretime(Call *call) {
    reply_deadline(call, EXPIRY_UNIX_MILLISECONDS);
}

static void persist(Call *call) {
    Key key;
    call_open_any(call, &key, call->argv[1], KEY_WRITE);
    bool applies = key.object && key.object->has_deadline;
    reply_integer(call->reply, applies);
    if (!applies) return;
    key_set_deadline(&key, NO_DEADLINE);
    key_changed(&key, EVENT_GENERIC, "persist");
}

/* clang-format off */
static Command rows[] = {
    {.name = "expire", .run = expire, .arity = -3, .since = "1.0.0",
     .syntax = "key seconds [NX|XX|GT|LT]",
     .flags = CMD_WRITE | CMD_FAST, .categories = ACL_KEYSPACE, .keys = {KEY_AT(1, IS_UPDATED)},
     .summary = "Makes a key expire after so many seconds."},
    {.name = "pexpire", .run = pexpire, .arity = -3, .since = "2.6.0",
     .syntax = "key milliseconds [NX|XX|GT|LT]",
     .flags = CMD_WRITE | CMD_FAST, .categories = ACL_KEYSPACE, .keys = {KEY_AT(1, IS_UPDATED)},
     .summary = "Makes a key expire after so many milliseconds."},
    {.name = "expireat", .run = expireat, .arity = -3, .since = "1.2.0",
     .syntax = "key unix-time-seconds [NX|XX|GT|LT]",
     .flags = CMD_WRITE | CMD_FAST, .categories = ACL_KEYSPACE, .keys = {KEY_AT(1, IS_UPDATED)},
     .summary = "Makes a key expire at a Unix time in seconds."},
    {.name = "pexpireat", .run = pexpireat, .arity = -3, .since = "2.6.0",
     .syntax = "key unix-time-milliseconds [NX|XX|GT|LT]",
     .flags = CMD_WRITE | CMD_FAST, .categories = ACL_KEYSPACE, .keys = {KEY_AT(1, IS_UPDATED)},
     .summary = "Makes a key expire at a Unix time in milliseconds."},
    {.name = "persist", .run = persist, .arity = 2, .since = "2.2.0", .syntax = "key",
     .flags = CMD_WRITE | CMD_FAST, .categories = ACL_KEYSPACE, .keys = {KEY_AT(1, IS_UPDATED)},
     .summary = "Keeps a key from expiring."},
    {.name = "ttl", .run = ttl, .arity = 2, .since = "1.0.0", .syntax = "key",
     .flags = CMD_READONLY | CMD_FAST, .categories = ACL_KEYSPACE, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Tells how many seconds a key has left.", .tips = TIP_VARIES},
    {.name = "pttl", .run = pttl, .arity = 2, .since = "2.6.0", .syntax = "key",
     .flags = CMD_READONLY | CMD_FAST, .categories = ACL_KEYSPACE, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Tells how many milliseconds a key has left.", .tips = TIP_VARIES},
    {.name = "expiretime", .run = expiretime, .arity = 2, .since = "7.0.0", .syntax = "key",
     .flags = CMD_READONLY | CMD_FAST, .categories = ACL_KEYSPACE, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Tells when a key expires, in Unix seconds."},
    {.name = "pexpiretime", .run = pexpiretime, .arity = 2, .since = "7.0.0", .syntax = "key",
     .flags = CMD_READONLY | CMD_FAST, .categories = ACL_KEYSPACE, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Tells when a key expires, in Unix milliseconds."},
};
/* clang-format on */
COMMAND_FAMILY("generic", rows);
