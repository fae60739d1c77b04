/* A library for LD_PRELOAD that steps the system's clock, for this process alone, by the seconds
 * that the symbolic link "clock-step" in the working directory names. */
#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time) {
    if (syscall(SYS_clock_gettime, clock, time) != 0) return -1;
    int reason = errno;
    char seconds[32] = "";
    if (clock == CLOCK_REALTIME && readlink("clock-step", seconds, sizeof seconds - 1) > 0) {
        time->tv_sec += strtol(seconds, NULL, 10);
    }
    errno = reason;
    return 0;
}
