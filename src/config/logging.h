/* Settings: the form of the log, and syslog. */
#pragma once

#include "base/compiler.h"

typedef struct LoggingSettings {
    int format;      /* a LogFormat */
    int time_format; /* a LogTime */
    bool syslog;
    char *syslog_name;
    int syslog_choice;
} LoggingSettings;

extern LoggingSettings logging_settings;

/* As <syslog.h> numbers it. */
int syslog_facility(void);
