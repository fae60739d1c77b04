#include "persist/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "keyspace/key.h"
#include "stats/latency.h"

/* Measuring walks the page tables, so it may take only this small a share of the child's time. */
enum { MEASURING_ONE_IN = 100 };

static const ChildJob *running;
static pid_t pid;
static ChildProgress *progress; /* in memory that both processes share */

static bool in_child;
static int64_t next_measuring;

static size_t private_dirty_bytes(void) {
    static const char field[] = "Private_Dirty:";
    char text[4 * KIB] = "";
    int fd = open("/proc/self/smaps_rollup", O_RDONLY | O_CLOEXEC);
    if (fd < 0) return 0;
    const char *line = read(fd, text, sizeof text - 1) > 0 ? strstr(text, field) : NULL;
    close(fd);
    return line ? strtoull(line + strlen(field), NULL, 10) * KIB : 0;
}

static void measure_copies(void) {
    int64_t started = clock_monotonic_ms();
    size_t copied = private_dirty_bytes();
    int64_t now = clock_monotonic_ms();
    POKE(progress->copied_bytes, copied);
    POKE(progress->copied_peak, MAX(progress->copied_peak, copied));
    POKE(progress->measured_at, now);
    next_measuring = now + MAX(MS_PER_SECOND, (now - started) * MEASURING_ONE_IN);
}

void child_report(size_t keys_done) {
    if (!in_child) return;
    POKE(progress->keys_done, keys_done);
    if (clock_monotonic_ms() >= next_measuring) measure_copies();
}

static void close_between(int first, int last) {
    if (first > last || syscall(SYS_close_range, first, last, 0) == 0) return;
    long limit = sysconf(_SC_OPEN_MAX);
    for (int fd = first; fd <= last && fd < limit; fd++) close(fd);
}

/* A socket that stayed open here would outlive the server's closing it. */
static void close_all_but(const int *kept, size_t count) {
    for (int first = STDERR_FILENO + 1;;) {
        int next_kept = INT32_MAX;
        for (size_t i = 0; i < count; i++) {
            if (kept[i] >= first) next_kept = MIN(next_kept, kept[i]);
        }
        close_between(first, next_kept - 1);
        if (next_kept == INT32_MAX) return;
        first = next_kept + 1;
    }
}

static _Noreturn void be_child(const ChildJob *job, pid_t server, const int *kept, size_t count) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != server) _exit(EXIT_FAILURE);
    prctl(PR_SET_NAME, job->name);
    close_all_but(kept, count);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    log_set_role('C');
    in_child = true;
    next_measuring = clock_monotonic_ms() + MS_PER_SECOND;
    bool succeeded = job->run();
    measure_copies();
    _exit(succeeded ? EXIT_SUCCESS : EXIT_FAILURE);
}

static void reset_progress(void) {
    if (!progress) {
        progress =
            mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        if (progress == MAP_FAILED) panic("out of memory mapping a page");
    }
    *progress = (ChildProgress){.started_at = clock_monotonic_ms()};
    for (int db = 0; db < database_count(); db++) progress->keys_total += database_size(db);
}

bool child_start(const ChildJob *job, const int *kept, size_t kept_count) {
    CHECK(!running);
    reset_progress();
    pid_t server = getpid();
    int64_t started = clock_monotonic_ns();
    pid = fork();
    if (pid == 0) be_child(job, server, kept, kept_count);
    if (pid < 0) {
        log_warning("Can't fork %s: %s", job->name, strerror(errno));
        return false;
    }
    int64_t pause = clock_monotonic_ns() - started;
    counter_add(COUNT_FORKS, 1);
    gauge_set(GAUGE_LATEST_FORK_US, pause / NS_PER_US);
    latency_record("fork", pause / NS_PER_MS);
    running = job;
    usage_mode |= USAGE_FROZEN;
    log_notice("Started %s as pid %d", job->name, pid);
    return true;
}

const ChildJob *child_job(void) {
    return running;
}

bool child_has_exited(void) {
    siginfo_t state = {0};
    return running &&
           (waitid(P_PID, (id_t)pid, &state, WEXITED | WNOHANG | WNOWAIT) != 0 || state.si_pid);
}

static void reap(bool cancelled) {
    int status = W_EXITCODE(EXIT_FAILURE, 0);
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR) continue;
    ChildEnd end = {status == 0 ? CHILD_SUCCEEDED : CHILD_FAILED, pid,
                    clock_monotonic_ms() - progress->started_at, progress->copied_peak};
    if (cancelled) {
        end.outcome = CHILD_CANCELLED;
    } else if (WIFSIGNALED(status)) {
        log_warning("%s was ended by signal %d", running->name, WTERMSIG(status));
    }
    const ChildJob *job = running;
    running = NULL;
    usage_mode &= ~(unsigned)USAGE_FROZEN;
    job->done(&end);
}

void child_collect(void) {
    if (child_has_exited()) reap(false);
}

void child_cancel(void) {
    if (!running) return;
    log_notice("Cancelling %s", running->name);
    kill(pid, SIGKILL);
    reap(true);
}

ChildProgress child_progress(void) {
    if (!running) return (ChildProgress){0};
    return (ChildProgress){progress->started_at,         PEEK(progress->measured_at),
                           PEEK(progress->keys_done),    progress->keys_total,
                           PEEK(progress->copied_bytes), PEEK(progress->copied_peak)};
}
