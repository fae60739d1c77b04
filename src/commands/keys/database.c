/* Commands on whole databases: listing, sampling, emptying and swapping them. */
#include "commands/common/scanning.h"
#include "keyspace/replace.h"
#include "notify/tracking.h"
#include "persist/saving.h"

/* Where expired keys can't be deleted, RANDOMKEY could otherwise look for ever. */
enum { MOST_RANDOM_TRIES = 100 };

static void scan(Call *call) {
    Scan state;
    if (!scan_parse_cursor(call, call->argv[1], &state) ||
        !scan_parse_options(call, 2, "type", &state))
        return;
    if (scan_keys(&state, call, partition_count)) scan_finish(&state);
}

static void keys(Call *call) {
    Slice pattern = call->argv[1];
    bool everything = slice_equal(pattern, S("*"));
    ReplyGap header = reply_leave_gap(call->reply);
    size_t count = 0;
    const Database *database = databases[call->scope->db];
    FOR_EACH_VISIBLE_SHARD (partition, database) {
        if (call->reply->overflowed) break;
        TableWalk walk = {.table = &database->shards[partition].table};
        for (const Object *object; (object = table_next(&walk));) {
            if (scope_sees_expired(call->scope, object)) continue;
            if (!everything && !glob_match(pattern, object_key(object))) continue;
            reply_bulk(call->reply, object_key(object));
            count++;
        }
    }
    reply_fill_array(call->reply, header, count);
}

static void randomkey(Call *call) {
    const Object *object;
    for (size_t tries = 0; (object = database_random(call->scope->db)); tries++) {
        if (!scope_sees_expired(call->scope, object)) break;
        if (!expiry_may_delete() && tries == MOST_RANDOM_TRIES) break;
        Key expired;
        call_open_any(call, &expired, object_key(object), KEY_QUIET);
    }
    if (object) {
        reply_bulk(call->reply, object_key(object));
    } else {
        reply_null(call->reply);
    }
}

static void dbsize(Call *call) {
    reply_integer(call->reply, (int64_t)database_size(call->scope->db));
}

static void flush(Call *call, int first, int end) {
    bool in_background =
        call->argc == 1 ? data_settings.lazy_user_flush : slice_is(call->argv[1], "async");
    if (call->argc > 2 || (call->argc == 2 && !in_background && !slice_is(call->argv[1], "sync"))) {
        reply_error(call->reply, ERROR_SYNTAX);
        return;
    }
    for (int db = first; db < end; db++) database_flush(call->scope, db, in_background);
    tracking_flush();
    if (end - first == database_count() &&
        !(call->flags & (CALL_IN_TRANSACTION | CALL_IN_SCRIPT))) {
        /* First into the stream, so that the dump is labelled with the offset after it. */
        call_replicate_as(call, call->argv, call->argc);
        batch_commit(&call->scope->batch, FOR_ALL);
        saving_after_flush();
    }
    reply_ok(call->reply);
}

static void flushdb(Call *call) {
    flush(call, call->scope->db, call->scope->db + 1);
}

static void flushall(Call *call) {
    flush(call, 0, database_count());
}

static void swapdb(Call *call) {
    int64_t first, second;
    if (placement == PLACED_BY_SLOT) {
        reply_error(call->reply, "ERR SWAPDB is not allowed in cluster mode");
        return;
    }
    if (!arg_between(call, call->argv[1], INT32_MIN, INT32_MAX, "ERR invalid first DB index",
                     &first) ||
        !arg_between(call, call->argv[2], INT32_MIN, INT32_MAX, "ERR invalid second DB index",
                     &second)) {
        return;
    }
    if (MIN(first, second) < 0 || MAX(first, second) >= database_count()) {
        reply_error(call->reply, "ERR DB index is out of range");
        return;
    }
    if (first != second) {
        database_swap(call->scope, (int)first, (int)second);
        tracking_flush();
    }
    reply_ok(call->reply);
}

/* clang-format off */
static Command generic_rows[] = {
    {.name = "scan", .run = scan, .arity = -2, .since = "2.8.0",
     .syntax = "cursor [MATCH pattern] [COUNT count] [TYPE type]",
     .flags = CMD_READONLY | CMD_LOCKS_ITSELF, .categories = ACL_KEYSPACE,
     .summary = "Lists the keys, a few at a call.",
     .tips = TIP_VARIES " " TIP_ROUTE("special", "special")},
    {.name = "keys", .run = keys, .arity = 2, .since = "1.0.0", .syntax = "pattern",
     .flags = CMD_READONLY | CMD_EXCLUSIVE, .categories = ACL_KEYSPACE | ACL_DANGEROUS,
     .summary = "Lists every key that matches, in one go.",
     .tips = "request_policy:all_shards " TIP_UNORDERED},
    {.name = "randomkey", .run = randomkey, .arity = 1, .since = "1.0.0",
     .flags = CMD_READONLY | CMD_EXCLUSIVE, .categories = ACL_KEYSPACE,
     .summary = "Picks a key by chance.",
     .tips = TIP_ROUTE("all_shards", "special") " " TIP_VARIES},
};

static Command server_rows[] = {
    {.name = "dbsize", .run = dbsize, .arity = 1, .since = "1.0.0",
     .flags = CMD_READONLY | CMD_FAST | CMD_EXCLUSIVE, .categories = ACL_KEYSPACE,
     .summary = "Counts the keys of the selected database.",
     .tips = TIP_ROUTE("all_shards", "agg_sum")},
    {.name = "flushdb", .run = flushdb, .arity = -1, .since = "1.0.0", .syntax = "[ASYNC|SYNC]",
     .flags = CMD_WRITE | CMD_EXCLUSIVE, .categories = ACL_KEYSPACE | ACL_DANGEROUS,
     .summary = "Empties the selected database.", .tips = TIP_ROUTE("all_shards", "all_succeeded")},
    {.name = "flushall", .run = flushall, .arity = -1, .since = "1.0.0", .syntax = "[ASYNC|SYNC]",
     .flags = CMD_WRITE | CMD_EXCLUSIVE, .categories = ACL_KEYSPACE | ACL_DANGEROUS,
     .reach = REACH_EVERY_DB,
     .summary = "Empties every database.", .tips = TIP_ROUTE("all_shards", "all_succeeded")},
    {.name = "swapdb", .run = swapdb, .arity = 3, .since = "4.0.0", .syntax = "index1 index2",
     .flags = CMD_WRITE | CMD_FAST | CMD_EXCLUSIVE, .categories = ACL_KEYSPACE | ACL_DANGEROUS,
     .reach = REACH_DB_IN_FIRST | REACH_DB_IN_SECOND,
     .summary = "Exchanges the contents of two databases."},
};
/* clang-format on */
COMMAND_FAMILY("generic", generic_rows);
COMMAND_FAMILY("server", server_rows);
