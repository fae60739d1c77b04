/* The one ordered log of writes. The backlog, each replica and the append-only file read it through
 * cursors of their own, and a block is freed once every cursor has passed it. With no cursor open,
 * nothing is written. Any thread may call these; the journal has its own lock. */
#pragma once

#include "base/blob.h"

typedef enum Audience {
    FOR_REPLICAS = 1 << 0,
    FOR_FILE = 1 << 1,
    FOR_ALL = FOR_REPLICAS | FOR_FILE,
} Audience;

/* For records that need no SELECT. */
enum { ANY_DB = -1 };

/* The audiences that take this server's records: those with an open cursor, but not the replicas
 * while it is relaying. A first cursor opens only behind the exclusive gate. */
extern _Atomic unsigned journal_readers;

static inline bool journal_is_read(void) {
    return atomic_load_explicit(&journal_readers, memory_order_relaxed) != 0;
}

/* Whole records in RESP. The first runs in `first_db`, and they leave `last_db` selected. */
typedef struct Records {
    Slice bytes;
    int first_db, last_db;
    unsigned audience;
    bool as_transaction;
} Records;

/* The caller holds the locks that ordered the write. A SELECT is added where one is needed. */
void journal_append(const Records *records);

/* Between these two, this thread's small records may wait, to be appended in one go: the journal's
 * lock is then taken once for many. The locks that ordered them must be held until the second. */
void journal_start_gathering(void);
void journal_stop_gathering(void);

/* Makes the next record that needs a database select it, for a reader that starts there. */
void journal_forget_db(Audience audience);

/* How many bytes one audience has been given. The replicas' count is the replication offset. */
uint64_t journal_offset(Audience audience);

/* Only while that audience has no cursor. */
void journal_set_offset(Audience audience, uint64_t offset);

typedef struct JournalBlock JournalBlock;

typedef struct JournalCursor {
    JournalBlock *block; /* NULL while closed */
    size_t position, run;
    uint64_t offset; /* of the next byte, counted as journal_offset() does */
    Audience audience;
} JournalCursor;

/* Opens a cursor at the end, for one audience. */
void journal_open(JournalCursor *cursor, Audience audience);
void journal_close(JournalCursor *cursor);

/* Moves past up to `most` contiguous bytes, which may end within a record, and returns them; none
 * at the end. They are valid until the cursor next moves, or while `*holder` is pinned. */
Slice journal_read(JournalCursor *cursor, size_t most, Blob **holder);

/* A replica's stream is its primary's, byte for byte: while it is relaying, only journal_relay()
 * reaches the replicas. It changes behind the exclusive gate. */
void journal_set_relaying(bool relaying);
bool journal_is_relaying(void);
void journal_relay(Slice records);

/* The backlog is a cursor of the replicas' that trails the end by `size` bytes, or a block more.
 * These two need the exclusive gate. The first also changes the size. */
void journal_keep_backlog(uint64_t size);
void journal_drop_backlog(void);

bool journal_has_backlog(void);
uint64_t journal_backlog_start(void);

/* False if the backlog does not reach that offset. */
bool journal_open_in_backlog(JournalCursor *cursor, uint64_t offset);
