/* The server's log, in the line formats that Valkey's tools read. It takes no lock, so any thread
 * may write to it. Control characters in a message are escaped. */
#pragma once

#include "base/compiler.h"

typedef enum LogLevel { LOG_DEBUG, LOG_VERBOSE, LOG_NOTICE, LOG_WARNING, LOG_NOTHING } LogLevel;

typedef enum LogFormat { LOG_FORMAT_LEGACY, LOG_FORMAT_LOGFMT, LOG_FORMAT_JSON } LogFormat;
typedef enum LogTime { LOG_TIME_LEGACY, LOG_TIME_ISO8601, LOG_TIME_MILLISECONDS } LogTime;

/* NULL or "" is standard output. The path must outlive the log. False if it can't be written. */
bool log_set_file(const char *path);
void log_set_level(LogLevel level);
void log_set_format(LogFormat format, LogTime time);

/* Before any thread starts: sends each message to syslog as well. The name must outlive the log,
 * and the facility is one of <syslog.h>. */
void log_use_syslog(const char *name, int facility);

/* 'M' for a primary, 'S' for a replica. */
void log_set_role(char role);

/* A descriptor for writing to the log directly, as a crash report must. It is never closed. */
int log_open(void);

bool log_is_wanted(LogLevel level);
PRINTF_LIKE(2) void log_at(LogLevel level, const char *format, ...);

#define log_verbose(...) log_at(LOG_VERBOSE, __VA_ARGS__)
#define log_notice(...) log_at(LOG_NOTICE, __VA_ARGS__)
#define log_warning(...) log_at(LOG_WARNING, __VA_ARGS__)
