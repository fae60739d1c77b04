/* The keys of one slot: counting, listing and deleting them. */
#include "client/client.h"
#include "commands/common/arguments.h"
#include "dispatch/routes.h"
#include "dispatch/slot_keys.h"

/* CLUSTER KEYSLOT key */
static void keyslot(Call *call) {
    reply_integer(call->reply, key_slot(call->argv[2]));
}

static bool is_slot(int64_t number) {
    return number >= 0 && number < SLOT_COUNT;
}

/* The caller unlocks the scope. NULL if the call has been abandoned. */
static const Table *lock_slot(Call *call, int64_t slot) {
    bool held = scope_lock(call->scope, (unsigned)slot | TO_READ) || call_abandon(call);
    return held ? &databases[call->scope->db]->shards[slot].table : NULL;
}

/* CLUSTER COUNTKEYSINSLOT slot */
static void countkeysinslot(Call *call) {
    int64_t slot;
    if (!call_is_in_cluster(call) || !arg_integer(call, call->argv[2], &slot)) return;
    if (!is_slot(slot)) {
        reply_error(call->reply, "ERR Invalid slot");
        return;
    }
    const Table *table = lock_slot(call, slot);
    if (!table) return;
    reply_integer(call->reply, (int64_t)table->count);
    scope_unlock(call->scope);
}

/* Those who move a slot ask for its first few keys again and again, having deleted the last few.
 * From the start of the table each time, that would read ever more empty buckets. So each worker
 * starts where it last did, and goes round. */
static _Thread_local struct {
    int64_t slot;
    uint32_t cursor;
} resumption;

typedef struct Listing {
    Reply *reply;
    size_t left;
} Listing;

static void list_key(void *object, void *context) {
    Listing *listing = context;
    if (!listing->left) return;
    listing->left--;
    reply_bulk(listing->reply, object_key(object));
}

/* CLUSTER GETKEYSINSLOT slot count */
static void getkeysinslot(Call *call) {
    int64_t slot, most;
    if (!call_is_in_cluster(call) || !arg_integer(call, call->argv[2], &slot) ||
        !arg_integer(call, call->argv[3], &most)) {
        return;
    }
    if (!is_slot(slot) || most < 0) {
        reply_error(call->reply, "ERR Invalid slot or number of keys");
        return;
    }
    const Table *table = lock_slot(call, slot);
    if (!table) return;
    size_t count = MIN((size_t)most, table->count);
    Listing listing = {call->reply, count};
    reply_array(call->reply, count);
    if (resumption.slot != slot) resumption.cursor = 0;
    resumption.slot = slot;
    for (uint32_t cursor = resumption.cursor; listing.left;) {
        if (listing.left == count) resumption.cursor = cursor;
        cursor = table_scan(table, cursor, list_key, &listing);
    }
    scope_unlock(call->scope);
}

/* CLUSTER FLUSHSLOT slot [ASYNC|SYNC] */
static void flushslot(Call *call) {
    unsigned slot;
    if (!call_is_in_cluster(call)) return;
    if (call->argc > 4) {
        call_fail_subcommand(call);
        return;
    }
    if (!arg_slot(call, call->argv[2], &slot)) return;
    bool lazily =
        call->argc == 3 ? data_settings.lazy_user_flush : slice_is(call->argv[3], "async");
    if (call->argc == 4 && !lazily && !slice_is(call->argv[3], "sync")) {
        reply_error(call->reply, ERROR_SYNTAX);
        return;
    }
    slot_flush(call->scope, slot, FLUSH_ANNOUNCED | (lazily ? FLUSH_IN_BACKGROUND : 0));
    reply_ok(call->reply);
}

static bool choose_range(Call *call, const Slice *ends, bool *chosen) {
    unsigned first, last;
    if (!arg_slot_range(call, ends, "start", &first, &last)) return false;
    for (unsigned slot = first; slot <= last; slot++) {
        if (chosen[slot]) {
            reply_errorf(call->reply, "ERR Slot %u specified multiple times", slot);
            return false;
        }
        if (routes_has_in_shard(slot) && !client_is(call->client, CLIENT_PRIMARY)) {
            reply_errorf(call->reply, "ERR the slot %u is served by this node", slot);
            return false;
        }
        chosen[slot] = true;
    }
    return true;
}

/* TRIMSLOTS RANGES count first last [first last ...] */
static void trimslots(Call *call) {
    int64_t count;
    bool chosen[SLOT_COUNT] = {0};
    if (!call_is_in_cluster(call)) return;
    if (!slice_is(call->argv[1], "ranges")) {
        reply_error(call->reply, "ERR missing ranges argument");
        return;
    }
    if (!arg_integer(call, call->argv[2], &count)) return;
    if (call->argc % 2 == 0 || (size_t)count != (call->argc - 3) / 2) {
        reply_error(call->reply, "ERR invalid number of ranges");
        return;
    }
    for (size_t i = 3; i < call->argc; i += 2) {
        if (!choose_range(call, &call->argv[i], chosen)) return;
    }
    for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
        if (chosen[slot]) slot_flush(call->scope, slot, FLUSH_IN_BACKGROUND);
    }
    reply_ok(call->reply);
}

/* clang-format off */
static Command rows[] = {
    {.name = "cluster|keyslot", .run = keyslot, .arity = 3, .since = "3.0.0",
     .flags = CMD_STALE, .syntax = "key", .summary = "Gives the slot that a key has in a cluster."},
    {.name = "cluster|countkeysinslot", .run = countkeysinslot, .arity = 3, .since = "3.0.0",
     .flags = CMD_STALE | CMD_LOCKS_ITSELF, .syntax = "slot",
     .summary = "Counts a slot's keys in the selected database."},
    {.name = "cluster|getkeysinslot", .run = getkeysinslot, .arity = 4, .since = "3.0.0",
     .flags = CMD_STALE | CMD_LOCKS_ITSELF, .tips = TIP_VARIES, .syntax = "slot count",
     .summary = "Lists some of a slot's keys in the selected database."},
    {.name = "cluster|flushslot", .run = flushslot, .arity = -3, .since = "9.0.0",
     .flags = CMD_WRITE | CMD_ADMIN | CMD_NO_ASYNC_LOADING | CMD_EXCLUSIVE,
     .categories = ACL_KEYSPACE, .reach = REACH_EVERY_DB,
     .syntax = "slot [ASYNC|SYNC]", .summary = "Deletes a slot's keys in every database."},
    {.name = "trimslots", .run = trimslots, .arity = -5, .since = "8.4.0",
     .flags = CMD_WRITE | CMD_EXCLUSIVE, .categories = ACL_KEYSPACE | ACL_DANGEROUS,
     .reach = REACH_EVERY_DB, .syntax = "RANGES count <first last> ...",
     .summary = "Deletes the keys of slots that this node does not serve."},
};
/* clang-format on */
COMMAND_FAMILY("cluster", rows);
