#include "journal/journal.h"

#include "base/counters.h"
#include "base/lock.h"
#include "resp/header.h"

enum {
    BLOCK_BYTES = 64 * 1024 - sizeof(Blob),
    PREFETCH_DISTANCE = 4 * CACHE_LINE,
    GATHERED_BYTES = 8 * 1024,
    LONGEST_GATHERED = 512, /* copying a longer record twice costs more than the lock */
    FIRST_RUNS = 4,
    AUDIENCES = 2,
    /* Records for the file alone lie between the backlog's. This bounds what it holds of them. */
    MOST_BACKLOG_DILUTION = 3,
};

/* Consecutive bytes for the same audience. */
typedef struct Run {
    uint16_t end;
    uint16_t audience;
} Run;

/* Readers pin `bytes` while it still grows: what they have been given never changes. */
struct JournalBlock {
    JournalBlock *next;
    Blob *bytes;
    uint64_t number;
    size_t cursors;
    Run *runs;
    uint32_t run_count, run_capacity;
};

_Atomic unsigned journal_readers;

static struct {
    Lock lock;
    bool relaying;
    JournalBlock *newest;
    /* For each audience: */
    uint64_t offsets[AUDIENCES];
    int selected[AUDIENCES];
    size_t cursors[AUDIENCES];

    JournalBlock *oldest;
    JournalCursor backlog;
    uint64_t backlog_size;
    bool has_backlog;
} journal CACHE_ALIGNED;

/* Records for all audiences, in one database. */
static _Thread_local struct {
    bool open;
    int db;
    size_t length;
    char bytes[GATHERED_BYTES];
} gathered;

static size_t index_of(Audience audience) {
    return audience == FOR_FILE;
}

/* Blocks and cursors. The lock is held. */

static void count_index(const JournalBlock *block, int64_t sign) {
    gauge_add(GAUGE_JOURNAL_BYTES, sign * (int64_t)(mem_size(block) + mem_size(block->runs)));
}

static JournalBlock *add_block(void) {
    JournalBlock *block = NEW(JournalBlock);
    block->bytes = blob_exempt(blob_new(BLOCK_BYTES));
    block->bytes->length = 0;
    block->number = journal.newest ? journal.newest->number + 1 : 0;
    *(journal.newest ? &journal.newest->next : &journal.oldest) = block;
    count_index(block, 1);
    return journal.newest = block;
}

static void free_passed_blocks(void) {
    while (journal.oldest && !journal.oldest->cursors) {
        JournalBlock *block = journal.oldest;
        journal.oldest = block->next;
        blob_release(block->bytes);
        count_index(block, -1);
        mem_free(block->runs);
        mem_free(block);
    }
    if (!journal.oldest) journal.newest = NULL;
}

/* Moves to the next byte that is for the cursor's audience, and returns its run, or NULL. */
static const Run *seek(JournalCursor *cursor) {
    for (;;) {
        JournalBlock *block = cursor->block;
        if (cursor->position < block->bytes->length) {
            while (block->runs[cursor->run].end <= cursor->position) cursor->run++;
            const Run *run = &block->runs[cursor->run];
            if (run->audience & cursor->audience) return run;
            cursor->position = run->end;
        } else if (block->next) {
            block->cursors--;
            block->next->cursors++;
            *cursor = (JournalCursor){block->next, 0, 0, cursor->offset, cursor->audience};
            free_passed_blocks();
        } else {
            return NULL;
        }
    }
}

static Slice advance(JournalCursor *cursor, size_t most) {
    const Run *run = seek(cursor);
    Slice bytes = {cursor->block->bytes->data + cursor->position,
                   run ? MIN(run->end - cursor->position, most) : 0};
    cursor->position += bytes.length;
    cursor->offset += bytes.length;
    return bytes;
}

static void advance_to(JournalCursor *cursor, uint64_t offset) {
    while (cursor->offset < offset) advance(cursor, offset - cursor->offset);
}

static void update_readers(void) {
    bool replicas = journal.cursors[index_of(FOR_REPLICAS)] && !journal.relaying;
    journal_readers =
        (replicas ? FOR_REPLICAS : 0) | (journal.cursors[index_of(FOR_FILE)] ? FOR_FILE : 0);
}

static void enter(const JournalCursor *cursor) {
    cursor->block->cursors++;
    if (journal.cursors[index_of(cursor->audience)]++) return;
    journal.selected[index_of(cursor->audience)] = ANY_DB;
    update_readers();
}

static uint64_t backlog_blocks(void) {
    return journal.newest->number - journal.backlog.block->number + 1;
}

static NOINLINE void trim_backlog(void) {
    if (!journal.has_backlog) return;
    uint64_t end = journal_offset(FOR_REPLICAS);
    advance_to(&journal.backlog, end - MIN(end, journal.backlog_size));
    uint64_t own_blocks = journal.backlog_size / BLOCK_BYTES + 1;
    while (backlog_blocks() > MOST_BACKLOG_DILUTION * own_blocks)
        advance(&journal.backlog, BLOCK_BYTES);
    gauge_set(GAUGE_BACKLOG_BYTES, (int64_t)(MIN(backlog_blocks(), own_blocks) * BLOCK_BYTES));
}

/* Writing. */

static void count(size_t length, unsigned audience) {
    for (size_t i = 0; i < AUDIENCES; i++) {
        if (audience >> i & 1) BUMP(journal.offsets[i], length);
    }
}

static ALWAYS_INLINE bool continues_run(const JournalBlock *block, unsigned audience) {
    return block->run_count && block->runs[block->run_count - 1].audience == audience;
}

static ALWAYS_INLINE void extend_run(JournalBlock *block, Slice bytes) {
    Blob *blob = block->bytes;
    slice_copy(blob->data + blob->length, bytes);
    blob->length += bytes.length;
    /* Releasing the lock waits for these stores, so the next ones must not miss the cache. */
    PREFETCH_TO_WRITE(blob->data + blob->length + PREFETCH_DISTANCE);
    block->runs[block->run_count - 1].end = (uint16_t)blob->length;
}

static void add_run(JournalBlock *block, unsigned audience) {
    if (block->run_count == block->run_capacity) {
        block->run_capacity = MAX(2 * block->run_capacity, FIRST_RUNS);
        count_index(block, -1);
        block->runs = mem_resize(block->runs, block->run_capacity * sizeof(Run));
        count_index(block, 1);
    }
    block->runs[block->run_count++].audience = (uint16_t)audience;
}

static NOINLINE void put_spanning(Slice bytes, unsigned audience) {
    const JournalBlock *first = journal.newest;
    while (bytes.length) {
        JournalBlock *block = journal.newest;
        if (block->bytes->length == BLOCK_BYTES) block = add_block();
        if (!continues_run(block, audience)) add_run(block, audience);
        Slice piece = slice_head(bytes, BLOCK_BYTES - block->bytes->length);
        extend_run(block, piece);
        bytes = slice_from(bytes, piece.length);
    }
    if (journal.newest != first) trim_backlog();
}

static ALWAYS_INLINE void put(Slice bytes, unsigned audience) {
    JournalBlock *block = journal.newest;
    count(bytes.length, audience);
    if (LIKELY(continues_run(block, audience) &&
               bytes.length <= BLOCK_BYTES - block->bytes->length)) {
        extend_run(block, bytes);
    } else {
        put_spanning(bytes, audience);
    }
}

static NOINLINE void put_select(int db, unsigned audience) {
    char record[4 * HEADER_ROOM];
    char *end = slice_copy(record, S("*2\r\n$6\r\nSELECT\r\n"));
    end = bulk_write(end, INTEGER_TEXT(db));
    put((Slice){record, (size_t)(end - record)}, audience);
}

static void select_db(const Records *records, unsigned audience) {
    unsigned elsewhere = 0;
    for (size_t i = 0; i < AUDIENCES; i++) {
        if (!(audience >> i & 1)) continue;
        if (journal.selected[i] != records->first_db) elsewhere |= 1U << i;
        journal.selected[i] = records->last_db;
    }
    if (UNLIKELY(elsewhere)) put_select(records->first_db, elsewhere);
}

static void append_now(const Records *records) {
    lock_acquire(&journal.lock);
    unsigned audience = records->audience & journal_readers;
    if (audience) {
        if (records->as_transaction) put(S("*1\r\n$5\r\nMULTI\r\n"), audience);
        if (records->first_db != ANY_DB) select_db(records, audience);
        put(records->bytes, audience);
        if (records->as_transaction) put(S("*1\r\n$4\r\nEXEC\r\n"), audience);
    }
    lock_release(&journal.lock);
}

static void append_gathered(void) {
    if (!gathered.length) return;
    append_now(&(Records){{gathered.bytes, gathered.length}, gathered.db, gathered.db, FOR_ALL});
    gathered.length = 0;
}

static NOINLINE void append_after_gathered(const Records *records) {
    append_gathered();
    append_now(records);
}

void journal_append(const Records *records) {
    Slice bytes = records->bytes;
    if (!gathered.open || bytes.length > LONGEST_GATHERED || records->as_transaction ||
        records->audience != FOR_ALL || records->first_db != records->last_db) {
        append_after_gathered(records);
        return;
    }
    if (gathered.db != records->first_db || bytes.length > GATHERED_BYTES - gathered.length) {
        append_gathered();
        gathered.db = records->first_db;
    }
    slice_copy(gathered.bytes + gathered.length, bytes);
    gathered.length += bytes.length;
}

void journal_start_gathering(void) {
    gathered.open = true;
}

void journal_stop_gathering(void) {
    append_gathered();
    gathered.open = false;
}

void journal_forget_db(Audience audience) {
    lock_acquire(&journal.lock);
    journal.selected[index_of(audience)] = ANY_DB;
    lock_release(&journal.lock);
}

uint64_t journal_offset(Audience audience) {
    return PEEK(journal.offsets[index_of(audience)]);
}

void journal_set_offset(Audience audience, uint64_t offset) {
    POKE(journal.offsets[index_of(audience)], offset);
}

void journal_set_relaying(bool relaying) {
    lock_acquire(&journal.lock);
    POKE(journal.relaying, relaying);
    journal.selected[index_of(FOR_REPLICAS)] = ANY_DB;
    update_readers();
    lock_release(&journal.lock);
}

bool journal_is_relaying(void) {
    return PEEK(journal.relaying);
}

void journal_relay(Slice records) {
    lock_acquire(&journal.lock);
    if (journal.cursors[index_of(FOR_REPLICAS)]) put(records, FOR_REPLICAS);
    lock_release(&journal.lock);
}

/* Reading. */

void journal_open(JournalCursor *cursor, Audience audience) {
    lock_acquire(&journal.lock);
    JournalBlock *block = journal.newest ? journal.newest : add_block();
    *cursor = (JournalCursor){block, block->bytes->length, 0, journal_offset(audience), audience};
    enter(cursor);
    lock_release(&journal.lock);
}

void journal_close(JournalCursor *cursor) {
    if (!cursor->block) return;
    lock_acquire(&journal.lock);
    cursor->block->cursors--;
    cursor->block = NULL;
    if (!--journal.cursors[index_of(cursor->audience)]) update_readers();
    free_passed_blocks();
    lock_release(&journal.lock);
}

Slice journal_read(JournalCursor *cursor, size_t most, Blob **holder) {
    lock_acquire(&journal.lock);
    Slice bytes = advance(cursor, most);
    *holder = cursor->block->bytes;
    lock_release(&journal.lock);
    return bytes;
}

/* The backlog. */

void journal_keep_backlog(uint64_t size) {
    if (!journal.has_backlog) journal_open(&journal.backlog, FOR_REPLICAS);
    lock_acquire(&journal.lock);
    journal.has_backlog = true;
    journal.backlog_size = size;
    trim_backlog();
    lock_release(&journal.lock);
}

void journal_drop_backlog(void) {
    journal.has_backlog = false;
    journal_close(&journal.backlog);
    gauge_set(GAUGE_BACKLOG_BYTES, 0);
}

bool journal_has_backlog(void) {
    return journal.has_backlog;
}

uint64_t journal_backlog_start(void) {
    lock_acquire(&journal.lock);
    uint64_t start = journal.backlog.offset;
    lock_release(&journal.lock);
    return start;
}

bool journal_open_in_backlog(JournalCursor *cursor, uint64_t offset) {
    lock_acquire(&journal.lock);
    bool reaches = journal.has_backlog && offset >= journal.backlog.offset &&
                   offset <= journal_offset(FOR_REPLICAS);
    if (reaches) {
        *cursor = journal.backlog;
        enter(cursor);
        advance_to(cursor, offset);
    }
    lock_release(&journal.lock);
    return reaches;
}
