#include "persist/live_snapshot.h"

#include <errno.h>

#include "base/log.h"
#include "client/pause.h"
#include "config/persistence.h"
#include "persist/key_commands.h"
#include "persist/spool.h"
#include "stats/latency.h"
#include "stats/stalls.h"

enum {
    PIECE_BYTES = 64 * KIB,
    SCAN_AHEAD_BYTES = 2 * MIB,

    /* Beside clients, a slice lasts a third as long as their turn did. */
    CLIENTS_TO_SCAN = 3,
    SHORTEST_SLICE_NS = 50 * NS_PER_US,
    LONGEST_SLICE_NS = 1000 * NS_PER_US,
    IDLE_SLICE_NS = 500 * NS_PER_US,
};

/* The keys of one database that a worker has encoded, until they are worth a piece. */
typedef struct Batch {
    RdbWriter writer;
    int db;
    size_t keys;
    char padding[CACHE_LINE];
} Batch;

static struct {
    const SnapshotJob *job;
    CaptureReceiver receiver;
    Spool *spool;
    Batch *batches; /* one for each worker */
    bool captures, sealed, with_idle_times;
    int64_t started_at;
    size_t keys_total;
    _Atomic size_t keys_done, copied_peak;

    /* The scanning worker's. */
    int64_t slice_ended_ns;
    uint64_t input_seen;
} live;

/* Grows with each start and end. With a worker's index it makes a ticket, which tells a chore
 * whether its snapshot is still running. */
static uint64_t generation;

/* Receiving keys. */

static size_t copied_bytes(void) {
    return (size_t)gauge_value(GAUGE_SNAPSHOT_BYTES);
}

static void submit(Batch *batch, Loan *loan) {
    if (!batch->keys) return;
    spool_add(live.spool, batch->db, &batch->writer.bytes, loan);
    buffer_reset(&batch->writer.compressed);
    live.keys_done += batch->keys;
    batch->keys = 0;
    size_t copied = copied_bytes();
    if (copied > live.copied_peak) live.copied_peak = copied;
}

/* A lent value has a piece to itself, as the loan may be withdrawn. */
static void take(int db, const Object *object, Loan *loan) {
    Batch *batch = &live.batches[this_executor->index];
    if (UNLIKELY(db != batch->db || loan)) submit(batch, NULL);
    batch->db = db;
    batch->keys++;
    if (live.receiver.wants) {
        if (!loan) key_commands_write(&batch->writer, object);
    } else {
        record_key(&batch->writer, object, live.with_idle_times);
        if (LIKELY(!loan)) rdb_write_value(&batch->writer, object);
    }
    if (UNLIKELY(loan || batch->writer.bytes.length >= PIECE_BYTES)) submit(batch, loan);
}

static bool is_full(unsigned times) {
    return spool_is_full(live.spool, times);
}

/* Ending, behind the exclusive gate. */

static void end_capture(void) {
    if (!live.captures) return;
    capture_end();
    for (size_t i = 0; i < executor_count(); i++) rdb_writer_free(&live.batches[i].writer);
    mem_free(live.batches);
    live.captures = false;
    pause_retry_postponed();
}

static void seal(void) {
    for (size_t i = 0; live.captures && i < executor_count(); i++) submit(&live.batches[i], NULL);
    end_capture();
    live.sealed = true;
    spool_seal(live.spool);
}

static void conclude(SnapshotOutcome outcome) {
    const SnapshotJob *job = live.job;
    spool_release(live.spool);
    end_capture();
    live.job = NULL;
    generation++;
    job->done(&(SnapshotEnd){outcome, clock_monotonic_ms() - live.started_at, live.copied_peak});
}

void live_snapshot_cancel(void) {
    if (!live.job) return;
    log_notice("Cancelling %s", live.job->name);
    conclude(SNAPSHOT_CANCELLED);
}

/* The scan. */

static void proceed(uint64_t ticket, Slice unused);

static void call_worker(uint64_t ticket) {
    executor_post_chore(executor_at(ticket % MOST_WORKERS), proceed, ticket, S(""));
}

static int64_t slice_length(int64_t now_ns) {
    uint64_t input = thread_counters[COUNT_INPUT_BYTES] + thread_counters[COUNT_REPL_INPUT_BYTES];
    if (input == live.input_seen) return IDLE_SLICE_NS;
    live.input_seen = input;
    int64_t share = (now_ns - live.slice_ended_ns) / CLIENTS_TO_SCAN;
    return MIN(MAX(share, SHORTEST_SLICE_NS), LONGEST_SLICE_NS);
}

/* Returns true if the capture is complete. Otherwise it has seen to its next turn. */
static bool scan_a_slice(uint64_t ticket) {
    int64_t now = clock_monotonic_ns(), until = now + slice_length(now);
    for (; now < until; now = live.slice_ended_ns = clock_monotonic_ns()) {
        if (!spool_is_within(live.spool, SCAN_AHEAD_BYTES)) return false;
        /* A loan that is withdrawn adds its key again, so each must end before the seal. */
        if (!capture_step(this_executor->scope)) {
            return !loans_are_out() || spool_is_within(live.spool, 0);
        }
    }
    call_worker(ticket);
    return false;
}

static void proceed(uint64_t ticket, Slice unused) {
    uint64_t own = ticket / MOST_WORKERS;
    int error;
    executor_enter();
    int64_t started = clock_monotonic_ns();
    if (own == generation && spool_has_outcome(live.spool, &error)) {
        executor_enter_exclusive();
        if (own == generation) {
            if (error) log_warning("%s can't write: %s", live.job->name, strerror(error));
            conclude(error ? SNAPSHOT_FAILED : SNAPSHOT_SUCCEEDED);
        }
    } else if (own == generation && !live.sealed && scan_a_slice(ticket)) {
        executor_enter_exclusive();
        if (own == generation) seal();
    }
    stalls_suspect_job("snapshot", started);
    executor_leave();
}

/* Starting. */

static DatabaseSize *measure_databases(void) {
    DatabaseSize *sizes = mem_alloc_zeroed((size_t)database_count() * sizeof *sizes);
    for (int db = database_next_used(0); db < database_count(); db = database_next_used(db + 1)) {
        DatabaseTotals totals = database_totals(db);
        sizes[db] = (DatabaseSize){totals.keys, totals.with_deadline};
        live.keys_total += totals.keys;
    }
    return sizes;
}

bool live_snapshot_start(const SnapshotJob *job, const SnapshotLabels *labels, Outlet *outlet) {
    CHECK(!live.job);
    int64_t started = clock_monotonic_ns();
    bool whole = labels->extent == SNAPSHOT_OF_ALL;
    uint64_t ticket = ++generation * MOST_WORKERS + this_executor->index;
    memset(&live, 0, sizeof live);
    RdbWriter opening = {0};
    if (!job->wants) record_opening(&opening, labels);
    buffer_free(&opening.compressed);
    live.spool = spool_start(&(SpoolPlan){
        job->name, outlet, opening.bytes, whole ? measure_databases() : NULL,
        persistence_settings.checksum, call_worker, ticket, .as_commands = job->wants});
    if (!live.spool) {
        log_warning("Can't start %s: %s", job->name, strerror(errno));
        return false;
    }
    live.job = job;
    live.started_at = started / NS_PER_MS;
    if (whole) {
        live.captures = true;
        live.with_idle_times = records_need_idle_times();
        live.batches = mem_alloc_zeroed(executor_count() * sizeof(Batch));
        live.receiver = (CaptureReceiver){take, is_full, job->wants};
        capture_begin(&live.receiver);
        call_worker(ticket);
    } else {
        seal();
    }
    live.slice_ended_ns = clock_monotonic_ns();
    int64_t pause = live.slice_ended_ns - started;
    counter_add(COUNT_FORKS, 1);
    gauge_set(GAUGE_LATEST_FORK_US, pause / NS_PER_US);
    latency_record("fork", pause / NS_PER_MS);
    log_notice("Started %s", job->name);
    return true;
}

const SnapshotJob *live_snapshot_job(void) {
    return live.job;
}

SnapshotProgress live_snapshot_progress(void) {
    if (!live.job) return (SnapshotProgress){0};
    size_t copied = copied_bytes();
    return (SnapshotProgress){live.started_at, MIN(live.keys_done, live.keys_total),
                              live.keys_total, copied, MAX(live.copied_peak, copied)};
}
