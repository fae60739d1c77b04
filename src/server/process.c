#include "server/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/log.h"
#include "base/memory.h"
#include "config/file.h"
#include "config/process.h"
#include "server/service.h"

/* A start that takes longer is loading data, and a boot should not wait for that. */
enum { FOREGROUND_PATIENCE_MS = 5000 };

static int foreground = -1; /* a socket to the process that waits in front */
static char pid_path[PATH_MAX];

/* Where systemd listens, or NULL if it isn't supervising. */
static const char *systemd_address(void) {
    int supervisor = process_settings.supervisor;
    bool wanted = supervisor == SUPERVISOR_SYSTEMD || supervisor == SUPERVISOR_DETECT;
    return wanted ? getenv("NOTIFY_SOCKET") : NULL;
}

/* The protocol of sd_notify(3): one datagram, to a path or to an abstract name marked by '@'. */
static void tell_systemd(const char *state) {
    const char *name = systemd_address();
    if (!name) return;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    Slice path = slice_head(slice_of(name), sizeof address.sun_path);
    slice_copy(address.sun_path, path);
    if (*name == '@') address.sun_path[0] = '\0';
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + path.length);
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || sendto(fd, state, strlen(state), 0, (struct sockaddr *)&address, size) < 0) {
        log_warning("Can't reach systemd at %s: %s", name, strerror(errno));
    }
    if (fd >= 0) close(fd);
}

/* The server sends a byte once it is ready; if it ends instead, the socket closes. */
static _Noreturn void wait_in_front(int server) {
    char ready;
    bool heard = poll(&(struct pollfd){server, POLLIN}, 1, FOREGROUND_PATIENCE_MS) > 0;
    bool failed = heard && read(server, &ready, 1) != 1;
    if (failed) fputs("brisk-server: the start failed; the log says why\n", stderr);
    _exit(failed ? EXIT_FAILURE : EXIT_SUCCESS);
}

bool process_detach(void) {
    if (!process_settings.daemonize || systemd_address()) return true;
    int ends[2];
    pid_t child = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (child < 0) {
        log_warning("Can't go into the background: %s", strerror(errno));
        return false;
    }
    close(ends[child ? 1 : 0]);
    if (child) wait_in_front(ends[0]);
    foreground = ends[1];
    setsid();
    mem_resume_after_fork();
    return true;
}

/* Until now, a failure could still be shown on the terminal. */
static void release_foreground(void) {
    if (foreground < 0) return;
    int nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; nowhere >= 0 && fd <= STDERR_FILENO; fd++) dup2(nowhere, fd);
    if (nowhere > STDERR_FILENO) close(nowhere);
    send(foreground, "", 1, MSG_NOSIGNAL);
    close(foreground);
}

/* Stock files name a path that only root may write, so a failure doesn't stop the start. */
static void write_pid_file(void) {
    const char *path = process_settings.pid_file;
    if (!*path) return;
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    if (fd < 0 || dprintf(fd, "%d\n", getpid()) < 0 || !realpath(path, pid_path)) {
        log_warning("Can't write the pidfile %s: %s", path, strerror(errno));
        pid_path[0] = '\0';
    }
    if (fd >= 0) close(fd);
}

/* It comes last, so a second server that can't get the port leaves the first one's pidfile be. */
static bool start(void) {
    config_report_ignored();
    if (process_settings.supervisor == SUPERVISOR_UPSTART) {
        log_warning("supervised upstart has no effect: Brisk reports only to systemd");
    } else if (process_settings.supervisor == SUPERVISOR_SYSTEMD && !systemd_address()) {
        log_warning("supervised systemd has no effect: NOTIFY_SOCKET is not set");
    }
    write_pid_file();
    tell_systemd("STATUS=Ready to accept connections\nREADY=1\n");
    release_foreground();
    return true;
}

static bool stop(unsigned options) {
    tell_systemd("STOPPING=1\n");
    if (*pid_path) unlink(pid_path);
    return true;
}

const Service process_service = {.start = start, .stop = stop};
