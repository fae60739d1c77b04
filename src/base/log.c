#include "base/log.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"

enum { LONGEST_MESSAGE = 2048, LONGEST_ESCAPE = 6, LONGEST_FRAME = 256 };

static const char *file;
static LogLevel threshold = LOG_NOTICE;
static LogFormat line_format;
static LogTime time_format;
static char process_role = 'M';
static long utc_offset;
static const char *syslog_name;
static int syslog_facility;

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

void log_set_format(LogFormat format, LogTime time) {
    POKE(line_format, format);
    POKE(time_format, time);
}

void log_use_syslog(const char *name, int facility) {
    syslog_name = name;
    syslog_facility = facility;
}

/* A line is built on the stack, since a crash may have left the allocator locked. */

typedef struct Line {
    size_t length;
    char text[LONGEST_FRAME + LONGEST_MESSAGE * LONGEST_ESCAPE];
} Line;

static PRINTF_LIKE(2) void add(Line *line, const char *format, ...) {
    size_t room = sizeof line->text - line->length;
    va_list arguments;
    va_start(arguments, format);
    size_t wanted = (size_t)vsnprintf(line->text + line->length, room, format, arguments);
    va_end(arguments);
    line->length += MIN(wanted, room - 1);
}

/* Times. */

typedef struct Moment {
    int64_t unix_ms;
    long year, month, day; /* the last two count from one */
    long hour, minute, second, millisecond;
} Moment;

static long days_in_month(long month, long year) {
    static const char days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    return days[month] + (month == 1 && leap);
}

static Moment local_now(void) {
    enum { SECONDS_PER_DAY = 86400 };
    int64_t unix_ms = clock_unix_us() / 1000;
    long local_seconds = unix_ms / MS_PER_SECOND + utc_offset;
    long second = local_seconds % SECONDS_PER_DAY;
    long day = local_seconds / SECONDS_PER_DAY;
    long months = 0;
    for (long length; day >= (length = days_in_month(months % 12, 1970 + months / 12)); months++) {
        day -= length;
    }
    return (Moment){unix_ms,       1970 + months / 12, months % 12 + 1, day + 1,
                    second / 3600, second / 60 % 60,   second % 60,     unix_ms % MS_PER_SECOND};
}

static const char *month_name(const Moment *now) {
    return &"JanFebMarAprMayJunJulAugSepOctNovDec"[3 * (now->month - 1)];
}

static void add_time_of_day(Line *line, const Moment *now) {
    add(line, "%02ld:%02ld:%02ld", now->hour, now->minute, now->second);
}

static void add_timestamp(Line *line, const Moment *now) {
    long zone_minutes = labs(utc_offset) / 60;
    switch (PEEK(time_format)) {
    case LOG_TIME_LEGACY:
        add(line, "%02ld %.3s %ld ", now->day, month_name(now), now->year);
        add_time_of_day(line, now);
        add(line, ".%03ld", now->millisecond);
        break;
    case LOG_TIME_ISO8601:
        add(line, "%ld-%02ld-%02ldT", now->year, now->month, now->day);
        add_time_of_day(line, now);
        add(line, ".%03ld%c%02ld:%02ld", now->millisecond, utc_offset < 0 ? '-' : '+',
            zone_minutes / 60, zone_minutes % 60);
        break;
    case LOG_TIME_MILLISECONDS: add(line, "%" PRId64, now->unix_ms); break;
    }
}

/* Messages. */

static bool is_control(unsigned char byte) {
    return byte < ' ' || byte == 0x7f;
}

static void add_plain(Line *line, const char *message) {
    for (const unsigned char *c = (const unsigned char *)message; *c; c++) {
        add(line, is_control(*c) ? "\\x%02x" : "%c", *c);
    }
}

/* The bytes in the UTF-8 character that starts here, or zero if none does. */
static int character_length(const unsigned char *c) {
    if (c[0] < 0x80) return 1;
    if (c[0] < 0xc2 || c[0] > 0xf4) return 0;
    /* The second byte's range rules out overlong forms, surrogates and what is beyond Unicode. */
    unsigned lowest = c[0] == 0xe0 ? 0xa0 : c[0] == 0xf0 ? 0x90 : 0x80;
    unsigned highest = c[0] == 0xed ? 0x9f : c[0] == 0xf4 ? 0x8f : 0xbf;
    if (c[1] < lowest || c[1] > highest) return 0;
    int length = c[0] < 0xe0 ? 2 : c[0] < 0xf0 ? 3 : 4;
    for (int i = 2; i < length; i++) {
        if ((c[i] & 0xc0) != 0x80) return 0;
    }
    return length;
}

/* The inside of a JSON string, which readers of logfmt take too. */
static void add_escaped(Line *line, const char *message) {
    for (const unsigned char *c = (const unsigned char *)message; *c;) {
        int length = character_length(c);
        if (!length || is_control(*c)) {
            add(line, "\\u%04x", *c++);
        } else {
            add(line, "%s%.*s", *c == '"' || *c == '\\' ? "\\" : "", length, c);
            c += length;
        }
    }
}

static void compose(Line *line, LogLevel level, const Moment *now, const char *message) {
    static const char *const level_names[] = {"debug", "info", "notice", "warning"};
    char role = PEEK(process_role);
    const char *role_name = role == 'M' ? "primary" : role == 'S' ? "replica" : "RDB/AOF";
    switch (PEEK(line_format)) {
    case LOG_FORMAT_LEGACY:
        add(line, "%d:%c ", getpid(), role);
        add_timestamp(line, now);
        add(line, " %c ", ".-*#"[level]);
        add_plain(line, message);
        add(line, "\n");
        break;
    case LOG_FORMAT_LOGFMT:
        add(line, "pid=%d role=%s timestamp=\"", getpid(), role_name);
        add_timestamp(line, now);
        add(line, "\" level=%s message=\"", level_names[level]);
        add_escaped(line, message);
        add(line, "\"\n");
        break;
    case LOG_FORMAT_JSON:
        add(line, "{\"pid\":%d,\"role\":\"%s\",\"timestamp\":\"", getpid(), role_name);
        add_timestamp(line, now);
        add(line, "\",\"level\":\"%s\",\"message\":\"", level_names[level]);
        add_escaped(line, message);
        add(line, "\"}\n");
        break;
    }
}

/* The datagram that syslog(3) would send. That takes a lock, which a crash may find held,
 * and waits for a daemon that has stalled. Failures here and below have nowhere to be reported. */
static void send_to_syslog(Line *line, LogLevel level, const Moment *now, const char *message) {
    enum { SYSLOG_DEBUG = 7 }; /* the severities go down from it as the levels go up */
    static const struct sockaddr_un daemon = {AF_UNIX, "/dev/log"};
    add(line, "<%d>%.3s %2ld ", syslog_facility | (SYSLOG_DEBUG - (int)level), month_name(now),
        now->day);
    add_time_of_day(line, now);
    add(line, " %s[%d]: ", syslog_name, getpid());
    add_plain(line, message);
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0) return;
    sendto(fd, line->text, line->length, 0, (const struct sockaddr *)&daemon, sizeof daemon);
    close(fd);
}

bool log_is_wanted(LogLevel level) {
    return level >= PEEK(threshold);
}

void log_at(LogLevel level, const char *format, ...) {
    if (!log_is_wanted(level)) return;
    char message[LONGEST_MESSAGE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    Moment now = local_now();
    Line line = {0};
    compose(&line, level, &now, message);
    int fd = log_open();
    if (fd >= 0) (void)!write(fd, line.text, line.length);
    if (fd >= 0 && file) close(fd);
    line.length = 0;
    if (syslog_name) send_to_syslog(&line, level, &now, message);
}
