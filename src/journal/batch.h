/* The records of one command, transaction or script, gathered so that they enter the journal as one
 * block. A zeroed batch is empty. */
#pragma once

#include "base/buffer.h"
#include "journal/journal.h"

typedef struct JournalBatch {
    Buffer bytes;
    size_t count;
    int first_db, last_db;
    unsigned audience; /* of any of its records */
    /* After batch_split(): the file's records. The others are then the replicas' alone. */
    struct JournalBatch *for_file;
} JournalBatch;

/* Adds a command. `db` may be ANY_DB. */
void batch_add_command(JournalBatch *batch, int db, Audience audience, const Slice *argv,
                       size_t argc);

/* Adds a command that is in RESP already. */
void batch_add_encoded(JournalBatch *batch, int db, Audience audience, Slice record);

/* A block has one audience. From now until it is committed, the batch makes a block for each, so a
 * record reaches just the audience that it names, which may be none. */
void batch_split(JournalBatch *batch);

/* Appends the records, for no more than `audience`, inside MULTI and EXEC if there are several.
 * Leaves the batch empty. */
void batch_commit(JournalBatch *batch, unsigned audience);

/* Empties one that has not been split. */
void batch_discard(JournalBatch *batch);
