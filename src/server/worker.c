#include "server/worker.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>

#include "base/log.h"
#include "client/pause.h"
#include "config/general.h"
#include "keyspace/sweep.h"
#include "notify/tracking.h"
#include "server/balance.h"
#include "server/connection.h"
#include "server/crash.h"
#include "server/feeder.h"
#include "server/housekeeping.h"
#include "server/service.h"
#include "stats/commands.h"
#include "stats/latency.h"
#include "stats/stalls.h"

enum {
    /* Between slices, so that expiry takes a quarter of the time while it is keeping up. */
    SWEEP_REST_MS = 2,
    /* A worker that moves less than this in a second is idle, monitoring and all. */
    IDLE_TRAFFIC_BYTES = 64 * 1024,
};

/* What one turn of the loop works with. An interlude has its own. */
typedef struct Turn {
    EventBatch events;
    Feeder feeder;
} Turn;

typedef struct Worker {
    Scope scope;
    Turn turn;
    Turn *inner_turn;
    Sweeper sweeper;
    Timer sweep_timer;
    int64_t next_tick, next_review; /* monotonic milliseconds */
    int64_t next_trim;
    uint64_t traffic_at_look, traffic_at_trim;
} Worker;

static _Thread_local Worker *this_worker;
static pthread_barrier_t all_started;

static void sweep_keys(Timer *timer) {
    int64_t started = clock_monotonic_ns();
    SweepBacklog backlog = sweep(&this_worker->sweeper, this_executor->scope);
    if (backlog) timer_start(timer, backlog == SWEEP_BACKLOG_LARGE ? 0 : SWEEP_REST_MS, sweep_keys);
    latency_record_job("expire-cycle", started);
    this_executor->stale_share = this_worker->sweeper.stale_share;
}

static void tend_clients(Worker *worker, int64_t now_ms) {
    executor_enter_to_serve();
    worker->next_tick = now_ms + MS_PER_SECOND / ticks_a_second();
    stats_restart_sampling(this_executor);
    if (now_ms >= worker->next_review) {
        worker->next_review = now_ms + MS_PER_SECOND;
        connections_review(now_ms);
    }
    executor_leave();
    mem_publish();
    if (this_executor->index == 0) housekeeping_tick(now_ms);
}

static void tend_data(Worker *worker) {
    bool first = this_executor->index == 0;
    executor_enter();
    if (!worker->sweep_timer.node.position) sweep_keys(&worker->sweep_timer);
    if (first) tracking_enforce_limit(this_executor->scope);
    balance_review();
    pause_review();
    executor_leave();
    if (first) services_tick();
}

static uint64_t traffic_so_far(void) {
    return thread_counters[COUNT_INPUT_BYTES] + thread_counters[COUNT_OUTPUT_BYTES] +
           thread_counters[COUNT_REPL_INPUT_BYTES] + thread_counters[COUNT_REPL_OUTPUT_BYTES];
}

/* Between turns, once a second. What has merely grown to fit some command is counted as used, and
 * so always goes; the fixed buffers go once the worker is idle. */
static void trim_buffers(Worker *worker, int64_t now_ms) {
    Executor *executor = this_executor;
    worker->next_trim = now_ms + MS_PER_SECOND;
    request_free(&worker->turn.feeder.request);
    buffer_free(&worker->scope.batch.bytes);
    lockplan_free(&executor->plan);
    mailbox_trim(&executor->letters);
    mailbox_trim(&executor->tasks);
    mailbox_trim(&executor->chores);

    uint64_t traffic = traffic_so_far();
    bool idle = traffic - worker->traffic_at_look < IDLE_TRAFFIC_BYTES;
    worker->traffic_at_look = traffic;
    if (!idle || traffic - worker->traffic_at_trim < IDLE_TRAFFIC_BYTES) return;
    worker->traffic_at_trim = traffic;
    reply_free_spare_blocks();
    loop_trim(executor->loop, &worker->turn.events);
}

static void wait_for_events(Worker *worker, Turn *turn, int64_t now_ms) {
    Executor *executor = this_executor;
    int64_t timeout = MAX(MIN(worker->next_tick, timers_next()) - now_ms, 0);
    executor->sleeping = true;
    if (mailbox_has_letters(&executor->letters) || mailbox_has_letters(&executor->tasks) ||
        mailbox_has_letters(&executor->chores) || !list_is_empty(&executor->runnable)) {
        timeout = 0;
    }
    loop_poll(executor->loop, &turn->events, (int)timeout);
    atomic_store_explicit(&executor->sleeping, false, memory_order_relaxed);
}

static bool has_upkeep(const Worker *worker, int64_t now_ms) {
    return now_ms >= MIN(worker->next_tick, timers_next()) ||
           mailbox_has_letters(&this_executor->chores);
}

/* Ticks, chores and timers. An interlude only tends its clients. */
static void keep_up(Worker *worker, const Turn *turn, int64_t now_ms) {
    int64_t started = clock_monotonic_ns();
    bool ticks = now_ms >= worker->next_tick;
    if (ticks) tend_clients(worker, now_ms);
    if (turn == &worker->turn) {
        mailbox_read(&this_executor->chores);
        timers_fire(now_ms);
        if (ticks) tend_data(worker);
    }
    stalls_suspect_job("upkeep", started);
}

/* Takes in what arrived, runs all that can run, and submits the replies together. */
static void take_turn(Worker *worker, Turn *turn, int64_t now_ms) {
    Executor *executor = this_executor;
    for (size_t i = 0; i < turn->events.count; i++)
        connection_handle(&turn->events.events[i], now_ms);
    if (turn->events.watches_ready) loop_run_watches(executor->loop);
    mailbox_read(&executor->tasks);
    if (UNLIKELY(has_upkeep(worker, now_ms))) keep_up(worker, turn, now_ms);
    feeder_run(&turn->feeder);
    services_before_send();
    for (ListNode *node; (node = list_pop(&executor->touched));) {
        connection_settle(CONTAINER_OF(node, Client, touched));
    }
    loop_recycle(executor->loop, &turn->events);
}

void worker_serve(void) {
    Worker *worker = this_worker;
    stalls_end_turn(0); /* starting up is no stall */
    for (int64_t now = clock_monotonic_ns();;) {
        wait_for_events(worker, &worker->turn, now / NS_PER_MS);
        int64_t woke = clock_monotonic_ns();
        take_turn(worker, &worker->turn, woke / NS_PER_MS);
        if (UNLIKELY(woke / NS_PER_MS >= worker->next_trim)) trim_buffers(worker, woke / NS_PER_MS);
        now = clock_monotonic_ns();
        counter_add(COUNT_LOOP_CYCLES, 1);
        counter_add(COUNT_LOOP_BUSY_NS, (uint64_t)(now - woke));
        stalls_end_turn(now - woke);
    }
}

static void serve_while_busy(void) {
    Worker *worker = this_worker;
    if (!worker->inner_turn) worker->inner_turn = mem_alloc_exempt(sizeof(Turn));
    feeder_interrupt(&worker->turn.feeder);
    this_executor->call = NULL;
    loop_poll(this_executor->loop, &worker->inner_turn->events, 0);
    take_turn(worker, worker->inner_turn, clock_monotonic_ms());
    /* The replies just queued must not wait for the next look. */
    loop_submit(this_executor->loop);
}

/* A ring belongs to the thread that made it, so each worker makes its own. */
static bool become_worker(Executor *executor) {
    Loop *loop = loop_new((LoopBackend)network_settings.backend);
    if (!loop) {
        log_warning("Can't start the event loop: %s%s", strerror(errno),
                    network_settings.backend == LOOP_IO_URING
                        ? ". io_uring needs Linux 6.1 and may be blocked here; try io-backend auto"
                        : "");
        return false;
    }
    crash_prepare_thread();
    this_worker = mem_alloc_exempt(sizeof(Worker));
    executor_start(executor, loop, &this_worker->scope);
    return true;
}

static void *run_worker(void *executor) {
    if (!become_worker(executor)) panic("a worker could not start");
    char name[16];
    snprintf(name, sizeof name, "brisk-%zu", this_executor->index);
    pthread_setname_np(pthread_self(), name);
    /* Worker 0 closes the gate between these, so that nothing runs until it has started all. */
    pthread_barrier_wait(&all_started);
    pthread_barrier_wait(&all_started);
    worker_serve();
}

bool workers_start(void) {
    engine_hooks.serve_while_busy = serve_while_busy;
    if (!become_worker(executor_at(0))) return false;
    pthread_barrier_init(&all_started, NULL, (unsigned)executor_count());
    for (size_t i = 1; i < executor_count(); i++) {
        pthread_t thread;
        int error = pthread_create(&thread, NULL, run_worker, executor_at(i));
        if (error) {
            log_warning("Can't start a worker: %s", strerror(error));
            return false;
        }
    }
    pthread_barrier_wait(&all_started);
    executor_enter_exclusive();
    pthread_barrier_wait(&all_started);
    return true;
}
