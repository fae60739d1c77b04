#include "executor/gate.h"

#include <pthread.h>

#include "base/clock.h"
#include "base/counters.h"
#include "base/lock.h"
#include "config/network.h"

static struct { _Atomic uint32_t flag; } CACHE_ALIGNED inside[MOST_WORKERS];

static CACHE_ALIGNED _Atomic bool closed;

/* The waiting room, for when the gate is closed. */
static struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    size_t workers;
    size_t waiting;          /* for any reason */
    size_t waiting_to_enter; /* they go before the next closing, so they can't be starved */
    uint64_t lendings;
    size_t visits_owed;
    bool has_visitor;
    _Atomic bool seized;
    bool overtaken; /* a closer has yet to notice that */
    size_t aside;
} room CACHE_ALIGNED = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

void gate_init(size_t workers) {
    room.workers = workers;
}

static void spin_while_closed(void) {
    for (int spin = 0; spin < SPIN_LIMIT && closed; spin++) spin_pause();
}

/* With the mutex held. Returns true when the gate is open to the caller, false for a visit. */
static bool wait_in_room(bool to_close) {
    uint64_t arrived = room.lendings;
    bool open;
    room.waiting++;
    while (!(open = !closed && !(to_close && (room.waiting_to_enter || room.aside)))) {
        if (room.lendings != arrived && !room.has_visitor) {
            room.has_visitor = true;
            break;
        }
        pthread_cond_wait(&room.changed, &room.mutex);
    }
    room.waiting--;
    return open;
}

static void step_out(size_t worker) {
    atomic_store(&inside[worker].flag, false);
    if (UNLIKELY(closed)) futex_wake(&inside[worker].flag, 1);
}

static GateState after_waiting(int64_t since_ns, GateState state) {
    counter_add(COUNT_GATE_WAIT_NS, (uint64_t)(clock_monotonic_ns() - since_ns));
    return state;
}

static NOINLINE GateState wait_to_enter(size_t worker) {
    int64_t since_ns = clock_monotonic_ns();
    step_out(worker);
    spin_while_closed();
    pthread_mutex_lock(&room.mutex);
    room.waiting_to_enter++;
    bool open = wait_in_room(false);
    if (open) atomic_store(&inside[worker].flag, true);
    if (--room.waiting_to_enter == 0) pthread_cond_broadcast(&room.changed);
    pthread_mutex_unlock(&room.mutex);
    return after_waiting(since_ns, open ? GATE_SHARED : GATE_VISITING);
}

/* The store and the load are sequentially consistent, as are their mirror images in gate_close():
 * either this worker sees the gate closed, or the closer sees it inside. */
GateState gate_enter(size_t worker) {
    atomic_store(&inside[worker].flag, true);
    chaos_stumble();
    return LIKELY(!closed) ? GATE_SHARED : wait_to_enter(worker);
}

static void outwait_insiders(void) {
    chaos_stumble();
    for (size_t worker = 0; worker < room.workers && !chaos_removes(CHAOS_GATE); worker++) {
        _Atomic uint32_t *flag = &inside[worker].flag;
        for (int spin = 0; spin < SPIN_LIMIT && *flag; spin++) spin_pause();
        while (*flag) futex_wait(flag, true);
    }
}

GateState gate_close(void) {
    int64_t since_ns = clock_monotonic_ns();
    spin_while_closed();
    pthread_mutex_lock(&room.mutex);
    while (wait_in_room(true)) {
        closed = true;
        pthread_mutex_unlock(&room.mutex);
        outwait_insiders();
        if (LIKELY(!room.seized)) return after_waiting(since_ns, GATE_CLOSED);
        pthread_mutex_lock(&room.mutex);
        room.overtaken = false;
        pthread_cond_broadcast(&room.changed);
    }
    pthread_mutex_unlock(&room.mutex);
    return after_waiting(since_ns, GATE_VISITING);
}

/* With the caller inside, a gate that is closed has a closer who is still waiting. */
bool gate_seize(void) {
    pthread_mutex_lock(&room.mutex);
    bool won = !room.seized;
    if (won) {
        room.overtaken = closed;
        room.seized = true;
        closed = true;
    }
    pthread_mutex_unlock(&room.mutex);
    return won;
}

void gate_finish_seizing(size_t worker) {
    step_out(worker);
    pthread_mutex_lock(&room.mutex);
    while (room.overtaken) pthread_cond_wait(&room.changed, &room.mutex);
    pthread_mutex_unlock(&room.mutex);
    outwait_insiders();
}

void gate_note_aside(bool aside) {
    pthread_mutex_lock(&room.mutex);
    room.aside += aside ? 1 : SIZE_MAX;
    pthread_cond_broadcast(&room.changed);
    pthread_mutex_unlock(&room.mutex);
}

bool gate_has_any_aside(void) {
    pthread_mutex_lock(&room.mutex);
    bool any = room.aside;
    pthread_mutex_unlock(&room.mutex);
    return any;
}

void gate_leave(size_t worker, GateState state) {
    if (state == GATE_SHARED) {
        step_out(worker);
        return;
    }
    pthread_mutex_lock(&room.mutex);
    if (state == GATE_CLOSED) {
        closed = room.seized = false;
    } else {
        room.has_visitor = false;
        room.visits_owed--;
    }
    pthread_cond_broadcast(&room.changed);
    pthread_mutex_unlock(&room.mutex);
}

void gate_lend(void) {
    pthread_mutex_lock(&room.mutex);
    room.lendings++;
    room.visits_owed = room.waiting;
    pthread_cond_broadcast(&room.changed);
    while (room.visits_owed) pthread_cond_wait(&room.changed, &room.mutex);
    pthread_mutex_unlock(&room.mutex);
}
