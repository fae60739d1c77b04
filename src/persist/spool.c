#include "persist/spool.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include "base/thread.h"
#include "client/pause.h"
#include "persist/key_commands.h"

enum {
    WORTH_WAKING_BYTES = 256 * KIB,
    WORTH_MOVING_BYTES = 1 * MIB,
    URGENT_BYTES = 4 * MIB, /* more than the scan alone would add */
    FULL_BYTES = 8 * MIB,
    WRITE_BYTES = 512 * KIB,
    CONGESTION_PAUSE_US = 500,
};

typedef struct Piece {
    ListNode node;
    int db;
    Buffer bytes;
    Loan *loan;
    size_t lent_bytes;
} Piece;

struct Spool {
    SpoolPlan plan;
    _Atomic unsigned holders; /* the server and the thread */

    pthread_mutex_t mutex; /* for changing these: */
    pthread_cond_t changed;
    ListNode pieces;
    _Atomic size_t queued_bytes, lent_bytes; /* the piece in hand included */
    size_t call_within;
    bool owes_call, owes_retry, sealed, has_outcome;
    int error;
    _Atomic bool released;

    /* The thread's own. */
    RdbWriter writer;
    int selected;
    const Loan *reading;
    Buffer held_back;
};

static void let_go(Spool *spool) {
    if (--spool->holders) return;
    spool->plan.outlet->free(spool->plan.outlet);
    mem_free(spool->plan.sizes);
    pthread_mutex_destroy(&spool->mutex);
    pthread_cond_destroy(&spool->changed);
    mem_free(spool);
}

/* For a buffer whose capacity was `former`, and is counted in the gauge. */
static void recount(const Buffer *buffer, size_t former) {
    gauge_add(GAUGE_SNAPSHOT_BYTES, (int64_t)buffer->capacity - (int64_t)former);
}

static void free_counted(Buffer *buffer) {
    size_t former = buffer->capacity;
    buffer_free(buffer);
    recount(buffer, former);
}

/* Writing, on the thread. */

static bool is_recalled(const Spool *spool) {
    return spool->reading && spool->reading->recalled;
}

static void wait_for_outlet(Spool *spool) {
    Outlet *outlet = spool->plan.outlet;
    while (outlet->is_congested && outlet->is_congested(outlet) && !spool->released &&
           spool->queued_bytes < URGENT_BYTES && !loans_are_awaited()) {
        usleep(CONGESTION_PAUSE_US);
    }
}

/* While a worker stands still for the value that is being read, the disk is not waited for. */
static bool write_out(void *context, Slice bytes) {
    Spool *spool = context;
    while (bytes.length) {
        wait_for_outlet(spool);
        if (spool->released) {
            errno = ECANCELED;
            return false;
        }
        Slice part = slice_head(bytes, WRITE_BYTES);
        bytes = slice_from(bytes, part.length);
        if (is_recalled(spool)) {
            size_t former = spool->held_back.capacity;
            buffer_append(&spool->held_back, part);
            recount(&spool->held_back, former);
        } else if (!spool->plan.outlet->write(spool->plan.outlet, part)) {
            return false;
        }
        sched_yield(); /* or a worker that shares the core waits for milliseconds */
    }
    return true;
}

static void write_held_back(Spool *spool) {
    RdbWriter *writer = &spool->writer;
    if (!writer->error && !write_out(spool, buffer_slice(&spool->held_back))) writer->error = errno;
    free_counted(&spool->held_back);
}

static void write_lent_value(Spool *spool, const Loan *loan) {
    RdbWriter *writer = &spool->writer;
    /* Made beforehand, so that the memory limit is never charged for it. */
    buffer_reserve(&writer->compressed, MIN(loan->bytes, RDB_MOST_COMPRESSED_BYTES));
    size_t counted = writer->compressed.capacity;
    gauge_add(GAUGE_SNAPSHOT_BYTES, (int64_t)counted);
    spool->reading = loan;
    (spool->plan.as_commands ? key_commands_write : rdb_write_value)(writer, loan->value);
    spool->reading = NULL;
    buffer_free(&writer->compressed);
    gauge_add(GAUGE_SNAPSHOT_BYTES, -(int64_t)counted);
}

static void write_keys(Spool *spool, const Piece *piece) {
    if (piece->db != spool->selected) {
        if (spool->plan.as_commands) {
            key_commands_select(&spool->writer, piece->db);
        } else {
            record_selection(&spool->writer, piece->db, spool->plan.sizes[piece->db]);
        }
        spool->plan.sizes[piece->db] = (DatabaseSize){0};
        spool->selected = piece->db;
    }
    rdb_write_raw(&spool->writer, buffer_slice(&piece->bytes));
}

static void write_piece(Spool *spool, const Piece *piece) {
    if (!piece->loan) {
        write_keys(spool, piece);
        return;
    }
    if (!spool->writer.error && loan_begin(piece->loan)) {
        spool->reading = piece->loan;
        write_keys(spool, piece);
        write_lent_value(spool, piece->loan);
    }
    if (loan_end(piece->loan)) pause_retry_postponed();
    write_held_back(spool);
}

/* NULL at the end. */
static Piece *next_piece(Spool *spool) {
    pthread_mutex_lock(&spool->mutex);
    while (list_is_empty(&spool->pieces) && !spool->sealed) {
        pthread_cond_wait(&spool->changed, &spool->mutex);
    }
    ListNode *node = list_pop(&spool->pieces);
    pthread_mutex_unlock(&spool->mutex);
    return node ? CONTAINER_OF(node, Piece, node) : NULL;
}

static void finish_piece(Spool *spool, Piece *piece) {
    pthread_mutex_lock(&spool->mutex);
    spool->queued_bytes -= piece->bytes.capacity;
    spool->lent_bytes -= piece->lent_bytes;
    bool calls = spool->owes_call && spool->queued_bytes + spool->lent_bytes <= spool->call_within;
    bool retries = spool->owes_retry && spool->queued_bytes < FULL_BYTES - URGENT_BYTES / 4;
    spool->owes_call &= !calls;
    spool->owes_retry &= !retries;
    pthread_mutex_unlock(&spool->mutex);
    free_counted(&piece->bytes);
    mem_free(piece);
    if (calls) spool->plan.call(spool->plan.argument);
    if (retries) pause_retry_postponed();
}

static void tell_outcome(Spool *spool) {
    pthread_mutex_lock(&spool->mutex);
    spool->has_outcome = true;
    spool->error = spool->writer.error;
    pthread_mutex_unlock(&spool->mutex);
    spool->plan.call(spool->plan.argument);
}

/* After a failure it goes on taking pieces, only to free them. */
static void *run(void *argument) {
    Spool *spool = argument;
    RdbWriter *writer = &spool->writer;
    Outlet *outlet = spool->plan.outlet;
    pthread_setname_np(pthread_self(), spool->plan.thread_name);
    for (Piece *piece; (piece = next_piece(spool));) {
        if (spool->released) writer->error = ECANCELED;
        write_piece(spool, piece);
        finish_piece(spool, piece);
        if (writer->error && !spool->has_outcome) tell_outcome(spool);
    }
    if (spool->plan.as_commands) {
        rdb_flush(writer);
    } else {
        record_ending(writer, spool->plan.with_checksum);
    }
    if (!writer->error && !outlet->finish(outlet)) writer->error = errno;
    rdb_writer_free(writer);
    if (!spool->has_outcome) tell_outcome(spool);
    let_go(spool);
    mem_publish();
    return NULL;
}

/* The workers' side. */

Spool *spool_start(const SpoolPlan *plan) {
    Spool *spool = NEW(Spool);
    spool->plan = *plan;
    spool->holders = 2;
    spool->writer = (RdbWriter){.bytes = plan->opening, .sink = {write_out, spool}};
    spool->selected = ANY_DB;
    pthread_mutex_init(&spool->mutex, NULL);
    pthread_cond_init(&spool->changed, NULL);
    int error = thread_try(run, spool);
    if (!error) return spool;
    rdb_writer_free(&spool->writer);
    spool->holders = 1;
    spool_release(spool);
    errno = error;
    return NULL;
}

void spool_add(Spool *spool, int db, Buffer *bytes, Loan *loan) {
    Piece *piece = NEW(Piece);
    *piece = (Piece){.db = db, .loan = loan, .lent_bytes = loan ? loan->bytes : 0};
    if (bytes->length >= WORTH_MOVING_BYTES) {
        piece->bytes = *bytes;
        *bytes = (Buffer){0};
    } else {
        buffer_append(&piece->bytes, buffer_slice(bytes));
        bytes->length = 0;
    }
    recount(&piece->bytes, 0);
    pthread_mutex_lock(&spool->mutex);
    list_append(&spool->pieces, &piece->node);
    spool->queued_bytes += piece->bytes.capacity;
    spool->lent_bytes += piece->lent_bytes;
    bool wakes = loan || spool->owes_call || spool->queued_bytes >= WORTH_WAKING_BYTES;
    pthread_mutex_unlock(&spool->mutex);
    if (wakes) pthread_cond_signal(&spool->changed);
}

bool spool_is_within(Spool *spool, size_t bytes) {
    if (spool->queued_bytes + spool->lent_bytes <= bytes) return true;
    pthread_mutex_lock(&spool->mutex);
    bool within = spool->queued_bytes + spool->lent_bytes <= bytes;
    spool->owes_call = !within;
    spool->call_within = bytes / 2;
    pthread_cond_signal(&spool->changed);
    pthread_mutex_unlock(&spool->mutex);
    return within;
}

bool spool_is_full(Spool *spool, unsigned times) {
    size_t bound = (size_t)times * FULL_BYTES;
    if (LIKELY(spool->queued_bytes < bound)) return false;
    pthread_mutex_lock(&spool->mutex);
    bool full = spool->queued_bytes >= bound;
    spool->owes_retry |= full;
    pthread_mutex_unlock(&spool->mutex);
    return full;
}

void spool_seal(Spool *spool) {
    pthread_mutex_lock(&spool->mutex);
    spool->sealed = true;
    pthread_cond_signal(&spool->changed);
    pthread_mutex_unlock(&spool->mutex);
}

bool spool_has_outcome(Spool *spool, int *error) {
    pthread_mutex_lock(&spool->mutex);
    bool has_outcome = spool->has_outcome;
    *error = spool->error;
    pthread_mutex_unlock(&spool->mutex);
    return has_outcome;
}

void spool_release(Spool *spool) {
    spool->released = true;
    if (spool->plan.outlet->cancel) spool->plan.outlet->cancel(spool->plan.outlet);
    spool_seal(spool);
    let_go(spool);
}
