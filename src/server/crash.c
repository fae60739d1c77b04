#include "server/crash.h"

#include <execinfo.h>
#include <signal.h>
#include <unistd.h>

#include "base/log.h"
#include "base/pages.h"
#include "base/version.h"
#include "call/call.h"
#include "executor/executor.h"

enum { MOST_FRAMES = 64, SECOND_STACK_BYTES = 256 * 1024 };

static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
static struct sigaction former_actions[NSIG]; /* the default, or a sanitizer's */

/* Only the command's name is logged: its arguments are the user's data. */
static void explain(int number) {
    sigaction(number, &former_actions[number], NULL);
    const Call *call = this_executor ? this_executor->call : NULL;
    log_warning("Brisk %s crashed on signal %d, running %s%s", BRISK_VERSION, number,
                call ? "the command " : "no command", call ? call->command->name : "");
    log_warning("Stack trace (addr2line -fe brisk-server turns an offset into a line):");
    void *frames[MOST_FRAMES];
    int fd = log_open();
    backtrace_symbols_fd(frames, backtrace(frames, MOST_FRAMES), fd);
    raise(number);
}

void crash_init(void) {
    /* The first trace loads a library, which a signal handler must not. */
    backtrace((void *[1]){0}, 1);
    struct sigaction action = {.sa_handler = explain, .sa_flags = SA_ONSTACK};
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++) {
        sigaction(fatal_signals[i], &action, &former_actions[fatal_signals[i]]);
    }
}

void crash_prepare_thread(void) {
    stack_t current;
    if (sigaltstack(NULL, &current) != 0 || !(current.ss_flags & SS_DISABLE)) return;
    sigaltstack(&(stack_t){pages_map_sparse(SECOND_STACK_BYTES), 0, SECOND_STACK_BYTES}, NULL);
}
