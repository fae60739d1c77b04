#include "server/shutdown.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/log.h"
#include "client/parking.h"
#include "client/pause.h"
#include "cluster/departure.h"
#include "config/process.h"
#include "config/replication.h"
#include "repl/replicas.h"
#include "server/listeners.h"
#include "server/service.h"

#define ERROR_NOT_STOPPED "ERR Errors trying to SHUTDOWN. Check logs."

enum { LOOKING_MS = 5 };

static Watch signals;

/* A shutdown that waits for replicas. */
static struct {
    int64_t deadline; /* monotonic milliseconds; zero while there is none */
    unsigned options;
} pending;

static sigset_t stop_signals(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGINT);
    return set;
}

void shutdown_block_signals(void) {
    signal(SIGPIPE, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    sigset_t set = stop_signals();
    pthread_sigmask(SIG_BLOCK, &set, NULL);
}

/* Behind the exclusive gate, which it never opens again. Returns only if a service refuses. */
static void stop(unsigned options) {
    if (!services_stop(options)) return;
    listeners_clean_up();
    log_notice("Brisk has stopped");
    exit(EXIT_SUCCESS);
}

/* Waiting for replicas. Writes are paused meanwhile, and clients that asked are parked. */

typedef struct Asker {
    Parking parking;
    bool answered;
} Asker;

static bool withdraw(Parking *parking) {
    Asker *asker = (Asker *)parking;
    bool claimed = !asker->answered;
    asker->answered = true;
    return claimed;
}

static void reply_failure(const Parking *unused, Reply *reply) {
    reply_error(reply, ERROR_NOT_STOPPED);
}

static void free_asker(Parking *parking) {
    mem_free(parking);
}

static const ParkingKind asking = {withdraw, reply_failure, free_asker};

static void reply_not_stopped(Client *client, void *unused) {
    if (client->parking && client->parking->kind == &asking) parking_interrupt(client, NULL);
}

static void give_up(void) {
    if (!pending.deadline) return;
    pending.deadline = 0;
    pause_end(PAUSE_SHUTDOWN);
    clients_visit(reply_not_stopped, NULL);
}

static void look_at_replicas(Timer *timer) {
    executor_enter_exclusive();
    if (!pending.deadline) return;
    bool caught_up = replicas_have_caught_up();
    bool is_late = clock_monotonic_ms() >= pending.deadline;
    if ((caught_up || is_late) && (pending.options & SHUTDOWN_FAILOVER)) {
        pending.options &= ~(unsigned)SHUTDOWN_FAILOVER;
        if (departure_name_successor()) {
            pending.deadline = MAX(pending.deadline, clock_monotonic_ms() + MS_PER_SECOND);
            timer_start(timer, LOOKING_MS, look_at_replicas);
            return;
        }
    }
    if (!caught_up && !is_late) {
        timer_start(timer, LOOKING_MS, look_at_replicas);
        return;
    }
    if (!caught_up) log_warning("Stopping although a replica lacks the latest writes");
    stop(pending.options);
    give_up();
}

/* Behind the exclusive gate. Returns true if it waits, and false if it was refused. */
static bool stop_or_wait(unsigned options) {
    static _Thread_local Timer timer;
    if ((options & SHUTDOWN_SAFE) && !(options & SHUTDOWN_FORCE) && departure_is_unsafe()) {
        log_warning("Not stopping, because the cluster needs this primary's slots");
        return false;
    }
    bool hands_over = (options & SHUTDOWN_FAILOVER) && departure_is_unsafe();
    if ((options & SHUTDOWN_NOW) || !replication_settings.shutdown_timeout || server_is_busy() ||
        (replicas_have_caught_up() && !hands_over)) {
        stop(options);
        give_up();
        return false;
    }
    pending.options = options;
    if (pending.deadline) return true;
    log_notice("Waiting for replicas to catch up");
    pending.deadline = clock_monotonic_ms() + replication_settings.shutdown_timeout * MS_PER_SECOND;
    pause_start(PAUSE_SHUTDOWN, PAUSE_WRITES, INT64_MAX);
    replicas_ask_for_offsets();
    timer_start(&timer, 0, look_at_replicas);
    return true;
}

static void answer_abort(Call *call) {
    if (!pending.deadline) {
        reply_error(call->reply, "ERR No shutdown in progress.");
        return;
    }
    log_notice("Not stopping after all, as a client asked");
    give_up();
    reply_ok(call->reply);
}

static void answer_command(Call *call, unsigned options) {
    if (options & SHUTDOWN_ABORT) {
        answer_abort(call);
        return;
    }
    log_notice("Stopping, as a client asked");
    if (stop_or_wait(call_may_block(call) ? options : options | SHUTDOWN_NOW)) {
        parking_start(call, &NEW(Asker)->parking, &asking, 0);
    } else {
        reply_error(call->reply, ERROR_NOT_STOPPED);
    }
}

static unsigned options_for_signal(bool interrupt) {
    unsigned chosen = interrupt ? process_settings.on_interrupt : process_settings.on_terminate;
    return (chosen & SIGNAL_SAVE ? SHUTDOWN_SAVE : 0) |
           (chosen & SIGNAL_NOSAVE ? SHUTDOWN_NOSAVE : 0) |
           (chosen & SIGNAL_NOW ? SHUTDOWN_NOW : 0) | (chosen & SIGNAL_FORCE ? SHUTDOWN_FORCE : 0) |
           (chosen & SIGNAL_SAFE ? SHUTDOWN_SAFE : 0) |
           (chosen & SIGNAL_FAILOVER ? SHUTDOWN_FAILOVER : 0);
}

/* A second SIGINT ends the wait. */
static void answer_signal(Watch *watch) {
    struct signalfd_siginfo signal;
    if (read(watch->fd, &signal, sizeof signal) != sizeof signal) return;
    bool interrupt = signal.ssi_signo == SIGINT;
    log_notice("Stopping on %s", interrupt ? "SIGINT" : "SIGTERM");
    executor_stop_others();
    stop_or_wait(options_for_signal(interrupt) |
                 (interrupt && pending.deadline ? SHUTDOWN_NOW : 0));
    executor_leave();
}

void shutdown_init(void) {
    sigset_t set = stop_signals();
    signals = (Watch){signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC), answer_signal};
    CHECK(signals.fd >= 0 && loop_watch(this_executor->loop, &signals));
    engine_hooks.shut_down = answer_command;
}
