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

void slot_flush(Scope *scope, unsigned slot, bool in_background) {
    FOR_EACH_USED_DATABASE (db) database_flush_shard(scope, db, slot, in_background);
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

void slot_drop_keys(unsigned slot) {
    Scope *scope = this_executor->scope;
    bool in_command = this_executor->call;
    bool nested = in_command && (this_executor->call->flags & CALL_NESTED);
    if (journal_is_read()) {
        FOR_EACH_USED_DATABASE (db) record_unlinks(scope, db, slot, nested);
    }
    unsigned changed = scope->effects & EFFECT_CHANGED;
    slot_flush(scope, slot, true);
    /* The command that led to this is not to be journalled for it. */
    scope->effects = (scope->effects & ~(unsigned)EFFECT_CHANGED) | changed;
    if (!in_command) dispatch_finish(scope);
}
