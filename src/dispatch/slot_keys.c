#include "dispatch/slot_keys.h"

#include "client/client.h"
#include "dispatch/dispatch.h"
#include "keyspace/replace.h"

enum { KEYS_PER_RECORD = 256 };

#define FOR_EACH_USED_DATABASE(db)                                                                 \
    for (int(db) = database_next_used(0); (db) < database_count();                                 \
         (db) = database_next_used((db) + 1))

size_t slot_key_count(unsigned slot) {
    size_t keys = 0;
    FOR_EACH_USED_DATABASE (db) keys += databases[db]->shards[slot].table.count;
    return keys;
}

/* Outside a transaction each record goes at once, so that no block is as large as the slot. */
static void record_unlinks(Scope *scope, int db, unsigned slot, bool in_one_block) {
    Slice record[1 + KEYS_PER_RECORD] = {S("UNLINK")};
    TableWalk walk = {.table = &databases[db]->shards[slot].table};
    for (size_t left = walk.table->count, count; left; left -= count) {
        count = MIN(left, KEYS_PER_RECORD);
        for (size_t i = 1; i <= count; i++) record[i] = object_key(table_next(&walk));
        scope_record(scope, db, record, 1 + count);
        if (!in_one_block) batch_commit(&scope->batch, FOR_ALL);
    }
}

static void announce_deletions(Scope *scope, int db, unsigned slot) {
    TableWalk walk = {.table = &databases[db]->shards[slot].table};
    for (const Object *object; (object = table_next(&walk));) {
        Key key = {.name = object_key(object), .scope = scope, .db = db};
        key_announce(&key, EVENT_GENERIC, "del");
    }
}

void slot_flush(Scope *scope, unsigned slot, unsigned options) {
    bool nested = this_executor->call && (this_executor->call->flags & CALL_NESTED);
    bool announces = (options & FLUSH_ANNOUNCED) && (data_settings.events & EVENT_GENERIC);
    unsigned changed = scope->effects & EFFECT_CHANGED;
    FOR_EACH_USED_DATABASE (db) {
        if (journal_is_read()) record_unlinks(scope, db, slot, nested);
        if (announces) announce_deletions(scope, db, slot);
        database_flush_shard(scope, db, slot, options & FLUSH_IN_BACKGROUND);
    }
    scope->effects = (scope->effects & ~(unsigned)EFFECT_CHANGED) | changed;
}

void slot_drop_keys(unsigned slot) {
    slot_flush(this_executor->scope, slot, FLUSH_IN_BACKGROUND);
    if (!this_executor->call) dispatch_finish(this_executor->scope);
}
