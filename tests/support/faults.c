/* A library for LD_PRELOAD that makes the disk fail or stall, for as long as a file of the right
 * name exists in the working directory:
 *
 *     fail-write   pwrite stores a few bytes, and then finds the disk full
 *     fail-sync    fdatasync fails
 *     hold-sync    fdatasync waits
 *
 * These concern only the thread that writes a snapshot in the background:
 *
 *     hold-snapshot         fsync waits
 *     hold-snapshot-write   write waits
 *     fail-snapshot-write   write finds the disk full
 *
 * Each fdatasync adds a line to the file "syncs": the size that it made durable. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier)
#endif
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { BYTES_THAT_FIT = 5, POLL_US = 2000 };

static bool writes_a_snapshot(int fd) {
    char name[16] = "";
    struct stat status;
    prctl(PR_GET_NAME, name);
    return (!strcmp(name, "brisk-save") || !strcmp(name, "brisk-rewrite")) &&
           fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
}

static bool is_asked(const char *fault) {
    return access(fault, F_OK) == 0;
}

static void wait_while(const char *fault) {
    while (is_asked(fault)) usleep(POLL_US);
}

ssize_t pwrite(int fd, const void *bytes, size_t length, off_t offset) {
    static _Thread_local bool was_short;
    if (is_asked("fail-write")) {
        was_short = !was_short && length > BYTES_THAT_FIT;
        if (!was_short) {
            errno = ENOSPC;
            return -1;
        }
        length = BYTES_THAT_FIT;
    }
    return syscall(SYS_pwrite64, fd, bytes, length, offset);
}

int fdatasync(int fd) {
    struct stat status;
    if (fstat(fd, &status) != 0) return -1;
    wait_while("hold-sync");
    if (is_asked("fail-sync")) {
        errno = EIO;
        return -1;
    }
    int record = open("syncs", O_WRONLY | O_CREAT | O_APPEND, 0644);
    dprintf(record, "%lld\n", (long long)status.st_size);
    close(record);
    return (int)syscall(SYS_fdatasync, fd);
}

ssize_t write(int fd, const void *bytes, size_t length) {
    if (writes_a_snapshot(fd)) {
        wait_while("hold-snapshot-write");
        if (is_asked("fail-snapshot-write")) {
            errno = ENOSPC;
            return -1;
        }
    }
    ssize_t (*next)(int, const void *, size_t) = dlsym(RTLD_NEXT, "write");
    return next(fd, bytes, length);
}

int fsync(int fd) {
    if (writes_a_snapshot(fd)) wait_while("hold-snapshot");
    return (int)syscall(SYS_fsync, fd);
}
