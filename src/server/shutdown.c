#include "server/shutdown.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/log.h"
#include "engine/call.h"
#include "server/listeners.h"
#include "server/service.h"

static Watch signals;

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

static void answer_command(Call *call, unsigned options) {
    if (options & SHUTDOWN_ABORT) {
        reply_error(call->reply, "ERR No shutdown in progress.");
        return;
    }
    log_notice("Stopping, as a client asked");
    stop(options);
    reply_error(call->reply, "ERR Errors trying to SHUTDOWN. Check logs.");
}

static void answer_signal(Watch *watch) {
    struct signalfd_siginfo signal;
    if (read(watch->fd, &signal, sizeof signal) != sizeof signal) return;
    log_notice("Stopping on %s", signal.ssi_signo == SIGINT ? "SIGINT" : "SIGTERM");
    executor_enter_exclusive();
    stop(0);
    executor_leave();
}

void shutdown_init(void) {
    sigset_t set = stop_signals();
    signals = (Watch){signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC), answer_signal};
    CHECK(signals.fd >= 0 && loop_watch(this_executor->loop, &signals));
    engine_hooks.shut_down = answer_command;
}
