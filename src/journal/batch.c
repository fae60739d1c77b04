#include "journal/batch.h"

#include "base/integer.h"
#include "base/memory.h"
#include "resp/request.h"

static void begin_record(JournalBatch *batch, int db, Audience audience) {
    if (batch->count++ == 0) batch->first_db = batch->last_db = ANY_DB;
    batch->audience |= audience;
    if (db == ANY_DB || db == batch->last_db) return;
    if (batch->first_db == ANY_DB) {
        batch->first_db = db;
    } else {
        request_write(&batch->bytes, (Slice[]){S("SELECT"), INTEGER_TEXT(db)}, 2);
    }
    batch->last_db = db;
}

void batch_add_command(JournalBatch *batch, int db, Audience audience, const Slice *argv,
                       size_t argc) {
    if (UNLIKELY(batch->for_file)) {
        if (audience & FOR_FILE) batch_add_command(batch->for_file, db, audience, argv, argc);
        if (!(audience & FOR_REPLICAS)) return;
    }
    begin_record(batch, db, audience);
    request_write(&batch->bytes, argv, argc);
}

void batch_add_encoded(JournalBatch *batch, int db, Audience audience, Slice record) {
    if (UNLIKELY(batch->for_file)) {
        if (audience & FOR_FILE) batch_add_encoded(batch->for_file, db, audience, record);
        if (!(audience & FOR_REPLICAS)) return;
    }
    begin_record(batch, db, audience);
    buffer_append(&batch->bytes, record);
}

void batch_split(JournalBatch *batch) {
    if (batch->for_file) return;
    JournalBatch *copy = batch->for_file = NEW(JournalBatch);
    if (!(batch->audience & FOR_FILE)) return;
    *copy = (JournalBatch){{0}, batch->count, batch->first_db, batch->last_db, batch->audience};
    buffer_append(&copy->bytes, buffer_slice(&batch->bytes));
}

static COLD void commit_for_file(JournalBatch *batch, unsigned audience) {
    batch_commit(batch->for_file, audience & FOR_FILE);
    buffer_free(&batch->for_file->bytes);
    mem_free(batch->for_file);
    batch->for_file = NULL;
}

void batch_commit(JournalBatch *batch, unsigned audience) {
    if (UNLIKELY(batch->for_file)) {
        commit_for_file(batch, audience);
        audience &= FOR_REPLICAS;
    }
    if (!batch->count) return;
    journal_append(&(Records){buffer_slice(&batch->bytes), batch->first_db, batch->last_db,
                              batch->audience & audience, batch->count > 1});
    batch_discard(batch);
}

void batch_discard(JournalBatch *batch) {
    buffer_reset(&batch->bytes);
    batch->count = batch->audience = 0;
}
