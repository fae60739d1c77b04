#include "executor/executor.h"

#include "base/clock.h"
#include "base/counters.h"
#include "base/pages.h"
#include "call/call.h"

_Thread_local Executor *this_executor;
unsigned server_states;
EngineHooks engine_hooks;
Map gate_closings;

static Executor *executors;
static size_t count;
static const char *busy_refusal;

void executors_init(size_t workers) {
    count = workers;
    executors = pages_map_sparse(count * sizeof(Executor));
    for (size_t i = 0; i < count; i++) {
        executors[i] = (Executor){.index = i, .alone = count == 1};
    }
    gate_init(count);
    locks_init(count);
}

size_t executor_count(void) {
    return count;
}

Executor *executor_at(size_t index) {
    return &executors[index];
}

void executor_start(Executor *executor, Loop *loop, Scope *scope) {
    this_executor = executor;
    executor->loop = loop;
    executor->scope = scope;
    executor->counters = thread_counters;
    scope->exclusive = executor->alone;
    locks_join(executor->index);
    counters_join();
}

static void arrive(Executor *executor, GateState state) {
    executor->gate = state;
    executor->scope->exclusive = state != GATE_SHARED;
}

void executor_enter_to_serve(void) {
    Executor *executor = this_executor;
    if (!executor->alone) arrive(executor, gate_enter(executor->index));
    scope_set_time(executor->scope, clock_advance());
}

static void count_closing(const Executor *executor) {
    const char *cause = executor->call ? executor->call->command->name : executor->errand;
    Slice name = cause ? slice_of(cause) : S("upkeep");
    ((GateClosings *)map_obtain(&gate_closings, name, sizeof(GateClosings)))->count++;
}

void executor_stop_others(void) {
    Executor *executor = this_executor;
    if (!executor->scope->exclusive) {
        executor_leave();
        arrive(executor, gate_close());
        if (executor->gate == GATE_CLOSED) count_closing(executor);
    }
    scope_set_time(executor->scope, clock_advance());
}

void executor_leave(void) {
    Executor *executor = this_executor;
    if (executor->alone || executor->gate == GATE_OUTSIDE) return;
    if (executor->gate == GATE_CLOSED && locks_are_interrupted()) locks_interrupt(false);
    gate_leave(executor->index, executor->gate);
    executor->gate = GATE_OUTSIDE;
    executor->scope->exclusive = false;
}

void executor_make_way(void) {
    Executor *executor = this_executor;
    executor_leave();
    arrive(executor, gate_enter(executor->index));
    executor->made_way = true;
}

bool executor_seize(void) {
    Executor *executor = this_executor;
    if (!gate_seize()) return false;
    locks_interrupt(true);
    gate_finish_seizing(executor->index);
    executor->gate = GATE_CLOSED;
    executor->scope->exclusive = !gate_has_any_aside();
    count_closing(executor);
    return true;
}

/* One turn, with the gate borrowed from a long command, and a scope that is not that command's. */
static void serve_interlude(Executor *executor) {
    Scope *scope = executor->scope;
    struct Call *call = executor->call;
    bool alone = executor->alone;
    Scope interlude = {.exclusive = true};
    executor->scope = &interlude;
    executor->alone = true;
    engine_hooks.serve_while_busy();
    buffer_free(&interlude.batch.bytes);
    executor->alone = alone;
    executor->scope = scope;
    executor->call = call;
}

/* The gate may be this worker's own, left from an earlier script of the window. */
void executor_stand_aside(void) {
    Executor *executor = this_executor;
    gate_note_aside(true);
    executor_leave();
    while (gate_enter(executor->index) == GATE_VISITING) {
        serve_interlude(executor);
        gate_leave(executor->index, GATE_VISITING);
    }
    arrive(executor, GATE_SHARED);
    gate_note_aside(false);
}

static void enter_between_commands(void (*enter)(void)) {
    Executor *executor = this_executor;
    for (enter(); server_is_busy(); enter()) {
        CHECK(!executor->alone); /* or the long command would be waiting for this caller */
        serve_interlude(executor);
        executor_leave();
    }
}

void executor_enter(void) {
    enter_between_commands(executor_enter_to_serve);
}

void executor_enter_exclusive(void) {
    enter_between_commands(executor_stop_others);
}

/* A worker says that it sleeps before its last look at its mail, so no letter is overlooked, and
 * one that is awake costs the sender no system call. */
static void wake(Executor *executor) {
    if (executor->sleeping && atomic_exchange(&executor->sleeping, false))
        loop_wake(executor->loop);
}

void executor_post_letter(Executor *executor, LetterReader reader, uint64_t addressee,
                          Slice content) {
    mailbox_post(&executor->letters, reader, addressee, content);
    wake(executor);
}

void executor_post_task(Executor *executor, LetterReader task, uint64_t argument, Slice content) {
    mailbox_post(&executor->tasks, task, argument, content);
    wake(executor);
}

void executor_post_chore(Executor *executor, LetterReader chore, uint64_t argument, Slice content) {
    mailbox_post(&executor->chores, chore, argument, content);
    wake(executor);
}

void timer_start(Timer *timer, int64_t delay_ms, void (*fire)(Timer *)) {
    timer_stop(timer);
    timer->fire = fire;
    /* Rounded up, so that it is never early. */
    int64_t now = clock_monotonic_ms() + 1;
    heap_insert(&this_executor->timers, &timer->node, now + MIN(delay_ms, INT64_MAX - now));
}

void timer_stop(Timer *timer) {
    heap_remove(&this_executor->timers, &timer->node);
}

int64_t timers_next(void) {
    HeapNode *first = heap_lowest(&this_executor->timers);
    return first ? first->priority : INT64_MAX;
}

void timers_fire(int64_t now_ms) {
    while (timers_next() <= now_ms) {
        executor_enter();
        /* The timer may have been stopped meanwhile. */
        if (timers_next() <= now_ms) {
            Timer *timer = CONTAINER_OF(heap_lowest(&this_executor->timers), Timer, node);
            timer_stop(timer);
            timer->fire(timer);
        }
        executor_leave();
    }
}

void executor_serve_while_busy(const char *refusal) {
    busy_refusal = refusal;
    server_states |= SERVER_BUSY;
    if (!this_executor->alone) gate_lend();
    serve_interlude(this_executor);
    server_states &= ~(unsigned)SERVER_BUSY;
}

const char *executor_busy_refusal(void) {
    return busy_refusal;
}
