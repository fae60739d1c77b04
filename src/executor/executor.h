/* The engine's side of a worker: its clients, mail, timers and statistics, and its place at the
 * gate. Only its own thread uses it, except to post to it, or from behind the exclusive gate. */
#pragma once

#include "base/list.h"
#include "call/lockplan.h"
#include "ds/heap.h"
#include "ds/map.h"
#include "executor/gate.h"
#include "io/loop.h"
#include "io/mailbox.h"
#include "keyspace/scope.h"

typedef struct Executor {
    Scope *scope;
    struct Call *call; /* the innermost one that is running, or NULL */
    struct CommandStats *stats;
    struct SlotUsage *slot_usages; /* in cluster mode; see stats/slots.h */
    size_t index;
    GateState gate;
    bool alone;    /* it needs no gate: it is the only worker, or is in an interlude */
    bool made_way; /* since the dispatcher last looked; see executor_make_way() */
    Loop *loop;
    const uint64_t *counters; /* its thread's; see base/counters.h */
    const char *errand;       /* what it is doing between commands, or NULL; see GateClosings */
    Table clients;
    ListNode runnable;  /* clients that may have commands to run */
    ListNode touched;   /* clients whose input, output or closing needs attention this turn */
    ListNode postponed; /* clients held up by a pause */
    Heap timers;
    Map errors;        /* counts by code */
    LockPlan plan;     /* of the running command */
    Buffer ready_keys; /* see notify/waiters.c */
    _Atomic double stale_share;

    /* What other threads write. */
    CACHE_ALIGNED _Atomic bool sleeping;
    Mailbox letters, tasks, chores;
} Executor;

extern _Thread_local Executor *this_executor;

/* They change behind the exclusive gate. */
enum ServerStates {
    SERVER_MONITORED = 1 << 0,
    SERVER_PAUSED = 1 << 1,
    SERVER_BUSY = 1 << 2,
};
extern unsigned server_states;

void executors_init(size_t count);
size_t executor_count(void);
Executor *executor_at(size_t index);

/* On the worker's own thread. */
void executor_start(Executor *executor, Loop *loop, Scope *scope);

/* Each way into the gate brings the clock up to date. The exclusive ones may be taken from inside
 * too, holding no partition, and anything may have changed when they return.
 *
 * These two are for work between commands: timers, ticks and chores. They return only when no
 * command is half done, and the second only when the caller is alone. While a long command keeps
 * them waiting this worker answers its clients, so the caller must hold no pointer to one. */
void executor_enter(void);
void executor_enter_exclusive(void);

/* These two are for what can't wait for a long command: accepting, answering and closing clients,
 * and signals. They may return in an interlude of one, when the data must be left as it is. */
void executor_enter_to_serve(void);
void executor_stop_others(void);

void executor_leave(void);

/* For bookkeeping that can't be left undone, holding nothing, after a wait for a partition was
 * interrupted: leaves the gate, and enters again to serve. */
void executor_make_way(void);

/* For a script that holds partitions, and not the order of pushes. The first closes the gate from
 * inside, until the worker leaves it; its scope becomes exclusive unless another script stands
 * aside. It returns false if another is doing so. The second then lets that one finish, and answers
 * clients in its interludes. */
bool executor_seize(void);
void executor_stand_aside(void);

/* How often the gate has been closed for one cause: a command's name, or else the worker's errand,
 * or else "upkeep". The map changes behind the closed gate. */
typedef struct GateClosings {
    MapEntry cause;
    uint64_t count;
} GateClosings;

extern Map gate_closings;

/* Inside the gate: is this such an interlude? */
static inline bool server_is_busy(void) {
    return server_states & SERVER_BUSY;
}

/* A letter may be read while partitions are held, so its reader takes none. The other two run
 * outside the gate: a task in any turn, so it enters only to serve, and a chore in no interlude. */
void executor_post_letter(Executor *executor, LetterReader reader, uint64_t addressee,
                          Slice content);
void executor_post_task(Executor *executor, LetterReader task, uint64_t argument, Slice content);
void executor_post_chore(Executor *executor, LetterReader chore, uint64_t argument, Slice content);

/* Fires once, on the worker that started it, inside the shared gate and in no interlude. Zeroed, it
 * is stopped. */
typedef struct Timer {
    HeapNode node;
    void (*fire)(struct Timer *timer);
} Timer;

void timer_start(Timer *timer, int64_t delay_ms, void (*fire)(Timer *));
void timer_stop(Timer *timer);

/* When the next is due, in monotonic milliseconds; INT64_MAX if none runs. */
int64_t timers_next(void);
void timers_fire(int64_t now_ms);

/* How the engine calls up into the server. */
typedef struct EngineHooks {
    /* One turn of this worker's loop without waiting, in an interlude. */
    void (*serve_while_busy)(void);
    /* Answers SHUTDOWN, given its ShutdownOptions. */
    void (*shut_down)(struct Call *call, unsigned options);
} EngineHooks;

extern EngineHooks engine_hooks;

enum ShutdownOptions {
    SHUTDOWN_SAVE = 1 << 0,
    SHUTDOWN_NOSAVE = 1 << 1,
    SHUTDOWN_NOW = 1 << 2,
    SHUTDOWN_FORCE = 1 << 3,
    SHUTDOWN_ABORT = 1 << 4,
};

/* For an exclusive command that has run too long: lets every worker answer its clients once, with
 * `refusal` for all commands but those flagged CMD_ALLOW_BUSY. */
void executor_serve_while_busy(const char *refusal);
const char *executor_busy_refusal(void);
