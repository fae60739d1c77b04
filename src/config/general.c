#include "config/general.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "base/real.h"
#include "config/setting.h"

GeneralSettings general_settings;

static const char *change_directory(const char *path) {
    return strcmp(path, ".") == 0 || chdir(path) == 0 ? NULL : strerror(errno);
}

static void print_directory(Buffer *out) {
    char path[PATH_MAX];
    if (getcwd(path, sizeof path)) buffer_append(out, slice_of(path));
}

static const char *parse_percentiles(const char *text) {
    Percentiles parsed = {0};
    for (Slice word; setting_next_word(&text, &word);) {
        double value;
        if (parsed.count == MOST_PERCENTILES) return "at most 32 percentiles can be given";
        if (!parse_double(word, &value))
            return "Invalid latency-tracking-info-percentiles parameters";
        if (value < 0 || value > 100) {
            return "latency-tracking-info-percentiles parameters should sit between [0.0,100.0]";
        }
        parsed.values[parsed.count++] = value;
    }
    general_settings.percentiles = parsed;
    return NULL;
}

static void print_percentiles(Buffer *out) {
    for (size_t i = 0; i < general_settings.percentiles.count; i++) {
        if (i) buffer_append_byte(out, ' ');
        buffer_append(out, DOUBLE_TEXT(general_settings.percentiles.values[i]));
    }
}

#define THRESHOLD(kind) INTEGER(general_settings.log_threshold[kind], -1, INT64_MAX)
#define LENGTH(kind) INTEGER(general_settings.log_length[kind], 0, INT64_MAX)
#define PERMISSION(field) CHOICE(field, "no", "yes", "local")

static const Setting rows[] = {
    {"dir", ".", CUSTOM(general_settings.directory, change_directory, print_directory),
     "The working directory, where data files go.", SETTING_PROTECTED},
    {"logfile", "", TEXT(general_settings.log_file), "The log's path; empty for standard output.",
     SETTING_IMMUTABLE},
    {"loglevel", "notice",
     CHOICE(general_settings.log_level, "debug", "verbose", "notice", "warning", "nothing"),
     "The least important messages to log."},
    {"hz", "10", INTEGER(general_settings.hz, 0, INT32_MAX),
     "Rounds of housekeeping a second, taken as 1 to 500."},
    {"huge-pages", "yes", FLAG(general_settings.huge_pages),
     "Ask for transparent huge pages for keys and tables.", SETTING_IMMUTABLE},
    {"enable-debug-command", "no", PERMISSION(general_settings.debug_command), "Who may run DEBUG.",
     SETTING_IMMUTABLE},
    {"enable-protected-configs", "no", PERMISSION(general_settings.protected_settings),
     "Who may change the settings that name files.", SETTING_IMMUTABLE},
    {"availability-zone", "", TEXT(general_settings.availability_zone),
     "A label that INFO and HELLO show to clients that prefer a near server."},
    {"commandlog-execution-slower-than", "10000", THRESHOLD(COMMAND_LOG_SLOW),
     "Microseconds from which a command is logged as slow; -1 for never. Under 1000, every "
     "command is timed.",
     .alias = "slowlog-log-slower-than"},
    {"commandlog-request-larger-than", "1048576", THRESHOLD(COMMAND_LOG_LARGE_REQUEST),
     "Bytes from which a request is logged as large; -1 for never."},
    {"commandlog-reply-larger-than", "1048576", THRESHOLD(COMMAND_LOG_LARGE_REPLY),
     "Bytes from which a reply is logged as large; -1 for never."},
    {"commandlog-slow-execution-max-len", "128", LENGTH(COMMAND_LOG_SLOW),
     "Slow commands to remember.", .alias = "slowlog-max-len"},
    {"commandlog-large-request-max-len", "128", LENGTH(COMMAND_LOG_LARGE_REQUEST),
     "Large requests to remember."},
    {"commandlog-large-reply-max-len", "128", LENGTH(COMMAND_LOG_LARGE_REPLY),
     "Large replies to remember."},
    {"latency-tracking", "yes", FLAG(general_settings.latency_tracking),
     "Keep a histogram of each command's durations."},
    {"latency-tracking-info-percentiles", "50 99 99.9",
     CUSTOM(general_settings.percentiles, parse_percentiles, print_percentiles),
     "The percentiles that INFO latencystats shows.", SETTING_WORDS},
    {"latency-monitor-threshold", "0", INTEGER(general_settings.latency_threshold_ms, 0, INT64_MAX),
     "Milliseconds from which LATENCY records a pause; 0 for never."},
    {"tracking-table-max-keys", "1000000",
     INTEGER(general_settings.tracking_max_keys, 0, INT64_MAX),
     "The most keys remembered for client-side caching; 0 for no limit."},
};
SETTING_TOPIC(rows);
