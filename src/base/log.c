#include "base/log.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"

enum { LONGEST_MESSAGE = 2048, LONGEST_ESCAPE = 4, LONGEST_PREFIX = 64 };

static const char *file;
static LogLevel threshold = LOG_NOTICE;
static char process_role = 'M';
static long utc_offset;

/* Opened for each line, so that rotating the file needs no signal. */
int log_open(void) {
    return file ? open(file, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644) : STDOUT_FILENO;
}

bool log_set_file(const char *path) {
    /* localtime takes a lock, so the zone is read here, once. */
    struct tm local;
    if (localtime_r(&(time_t){time(NULL)}, &local)) utc_offset = local.tm_gmtoff;
    file = path && *path ? path : NULL;
    int fd = log_open();
    if (fd < 0) file = NULL;
    if (file) close(fd);
    return fd >= 0;
}

void log_set_level(LogLevel level) {
    POKE(threshold, level);
}

void log_set_role(char role) {
    POKE(process_role, role);
}

static long days_in_month(long month, long year) {
    static const char days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    return days[month] + (month == 1 && leap);
}

static size_t write_prefix(char *line, LogLevel level) {
    enum { SECONDS_PER_DAY = 86400 };
    int64_t now = clock_unix_us() / 1000 + utc_offset * MS_PER_SECOND;
    long second = now / MS_PER_SECOND % SECONDS_PER_DAY;
    long day = now / MS_PER_SECOND / SECONDS_PER_DAY;
    long months = 0;
    for (long length; day >= (length = days_in_month(months % 12, 1970 + months / 12)); months++) {
        day -= length;
    }
    const char *month = &"JanFebMarAprMayJunJulAugSepOctNovDec"[3 * (months % 12)];
    return (size_t)snprintf(line, LONGEST_PREFIX,
                            "%d:%c %02ld %.3s %ld %02ld:%02ld:%02ld.%03ld %c ", getpid(),
                            PEEK(process_role), day + 1, month, 1970 + months / 12, second / 3600,
                            second / 60 % 60, second % 60, now % MS_PER_SECOND, ".-*#"[level]);
}

void log_at(LogLevel level, const char *format, ...) {
    if (level < PEEK(threshold)) return;
    char message[LONGEST_MESSAGE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    char line[LONGEST_PREFIX + LONGEST_MESSAGE * LONGEST_ESCAPE + 1];
    size_t length = write_prefix(line, level);
    for (const unsigned char *c = (const unsigned char *)message; *c; c++) {
        if (*c < ' ' || *c == 0x7f) {
            length += (size_t)snprintf(line + length, LONGEST_ESCAPE + 1, "\\x%02x", *c);
        } else {
            line[length++] = (char)*c;
        }
    }
    line[length++] = '\n';

    int fd = log_open();
    if (fd < 0) return;
    (void)!write(fd, line, length); /* there is nowhere to report a failure */
    if (file) close(fd);
}
