#include "journal/journal.h"

#include "base/counters.h"
#include "base/lock.h"
#include "resp/header.h"

enum { BLOCK_BYTES = 64 * 1024 - sizeof(Blob), MOST_RUNS = 120, AUDIENCES = 2 };

/* Consecutive bytes for the same audience. */
typedef struct Run {
    uint32_t end;
    uint32_t audience;
} Run;

/* Readers pin `bytes` while it still grows: what they have been given never changes. */
struct JournalBlock {
    JournalBlock *next;
    Blob *bytes;
    size_t cursors;
    size_t run_count;
    Run runs[MOST_RUNS];
};

_Atomic unsigned journal_readers;

static struct {
    Lock lock;
    JournalBlock *oldest, *newest;
    /* For each audience: */
    size_t cursors[AUDIENCES];
    uint64_t offsets[AUDIENCES];
    int selected[AUDIENCES];
} journal CACHE_ALIGNED;

static size_t index_of(Audience audience) {
    return audience == FOR_FILE;
}

static JournalBlock *add_block(void) {
    JournalBlock *block = NEW(JournalBlock);
    block->bytes = blob_new(BLOCK_BYTES);
    block->bytes->length = 0;
    *(journal.newest ? &journal.newest->next : &journal.oldest) = block;
    gauge_add(GAUGE_JOURNAL_BYTES, BLOCK_BYTES);
    return journal.newest = block;
}

static void free_passed_blocks(void) {
    while (journal.oldest && !journal.oldest->cursors) {
        JournalBlock *block = journal.oldest;
        journal.oldest = block->next;
        blob_release(block->bytes);
        mem_free(block);
        gauge_add(GAUGE_JOURNAL_BYTES, -(int64_t)BLOCK_BYTES);
    }
    if (!journal.oldest) journal.newest = NULL;
}

static void put(Slice bytes, unsigned audience) {
    for (size_t i = 0; i < AUDIENCES; i++) {
        if (audience >> i & 1) BUMP(journal.offsets[i], bytes.length);
    }
    while (bytes.length) {
        JournalBlock *block = journal.newest;
        if (block->bytes->length == BLOCK_BYTES || block->run_count == MOST_RUNS)
            block = add_block();
        Blob *blob = block->bytes;
        Slice piece = slice_head(bytes, BLOCK_BYTES - blob->length);
        slice_copy(blob->data + blob->length, piece);
        blob->length += piece.length;
        if (!block->run_count || block->runs[block->run_count - 1].audience != audience) {
            block->run_count++;
        }
        block->runs[block->run_count - 1] = (Run){(uint32_t)blob->length, audience};
        bytes = slice_from(bytes, piece.length);
    }
}

static void select_db(const Records *records, unsigned audience) {
    unsigned elsewhere = 0;
    for (size_t i = 0; i < AUDIENCES; i++) {
        if (!(audience >> i & 1)) continue;
        if (journal.selected[i] != records->first_db) elsewhere |= 1U << i;
        journal.selected[i] = records->last_db;
    }
    if (LIKELY(!elsewhere)) return;
    char record[4 * HEADER_ROOM];
    char *end = slice_copy(record, S("*2\r\n$6\r\nSELECT\r\n"));
    end = bulk_write(end, INTEGER_TEXT(records->first_db));
    put((Slice){record, (size_t)(end - record)}, elsewhere);
}

void journal_append(const Records *records) {
    lock_acquire(&journal.lock);
    unsigned audience = records->audience & journal_readers;
    if (audience) {
        if (records->first_db != ANY_DB) select_db(records, audience);
        if (records->as_transaction) put(S("*1\r\n$5\r\nMULTI\r\n"), audience);
        put(records->bytes, audience);
        if (records->as_transaction) put(S("*1\r\n$4\r\nEXEC\r\n"), audience);
    }
    lock_release(&journal.lock);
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

static void enter(const JournalCursor *cursor) {
    cursor->block->cursors++;
    if (journal.cursors[index_of(cursor->audience)]++) return;
    journal.selected[index_of(cursor->audience)] = ANY_DB;
    journal_readers |= cursor->audience;
}

void journal_open(JournalCursor *cursor, Audience audience) {
    lock_acquire(&journal.lock);
    JournalBlock *block = journal.newest ? journal.newest : add_block();
    *cursor = (JournalCursor){block, block->bytes->length, 0, journal_offset(audience), audience};
    enter(cursor);
    lock_release(&journal.lock);
}

void journal_open_copy(JournalCursor *cursor, const JournalCursor *original) {
    lock_acquire(&journal.lock);
    *cursor = *original;
    enter(cursor);
    lock_release(&journal.lock);
}

void journal_close(JournalCursor *cursor) {
    if (!cursor->block) return;
    lock_acquire(&journal.lock);
    cursor->block->cursors--;
    cursor->block = NULL;
    if (!--journal.cursors[index_of(cursor->audience)]) journal_readers &= ~cursor->audience;
    free_passed_blocks();
    lock_release(&journal.lock);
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

Slice journal_read(JournalCursor *cursor, size_t most, Blob **holder) {
    lock_acquire(&journal.lock);
    const Run *run = seek(cursor);
    *holder = cursor->block->bytes;
    Slice bytes = {(*holder)->data + cursor->position, run ? run->end - cursor->position : 0};
    bytes = slice_head(bytes, most);
    cursor->position += bytes.length;
    cursor->offset += bytes.length;
    lock_release(&journal.lock);
    return bytes;
}
