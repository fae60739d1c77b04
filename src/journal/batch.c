#include "journal/batch.h"

#include "base/integer.h"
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
    begin_record(batch, db, audience);
    request_write(&batch->bytes, argv, argc);
}

void batch_add_encoded(JournalBatch *batch, int db, Audience audience, Slice record) {
    begin_record(batch, db, audience);
    buffer_append(&batch->bytes, record);
}

void batch_commit(JournalBatch *batch, unsigned audience) {
    if (!batch->count) return;
    journal_append(&(Records){buffer_slice(&batch->bytes), batch->first_db, batch->last_db,
                              batch->audience & audience, batch->count > 1});
    buffer_reset(&batch->bytes);
    batch->count = batch->audience = 0;
}
