#include "config/logging.h"

#include <syslog.h>

#include "config/setting.h"

LoggingSettings logging_settings;

int syslog_facility(void) {
    static const int facilities[] = {LOG_USER,   LOG_LOCAL0, LOG_LOCAL1, LOG_LOCAL2, LOG_LOCAL3,
                                     LOG_LOCAL4, LOG_LOCAL5, LOG_LOCAL6, LOG_LOCAL7};
    return facilities[logging_settings.syslog_choice];
}

static const Setting rows[] = {
    {"log-format", "legacy", CHOICE(logging_settings.format, "legacy", "logfmt", "json"),
     "The form of the log's lines."},
    {"log-timestamp-format", "legacy",
     CHOICE(logging_settings.time_format, "legacy", "iso8601", "milliseconds"),
     "The form of the time in the log's lines."},
    {"syslog-enabled", "no", FLAG(logging_settings.syslog),
     "Send the log's messages to the datagram socket /dev/log as well.", SETTING_IMMUTABLE},
    {"syslog-ident", "valkey", TEXT(logging_settings.syslog_name), "The name that they have there.",
     SETTING_IMMUTABLE},
    {"syslog-facility", "local0",
     CHOICE(logging_settings.syslog_choice, "user", "local0", "local1", "local2", "local3",
            "local4", "local5", "local6", "local7"),
     "The facility that they have there.", SETTING_IMMUTABLE},
};
SETTING_TOPIC(rows);
