/* Settings: the process, its log, and what it records about commands. */
#pragma once

#include "base/compiler.h"

typedef enum Permission { PERMIT_NOBODY, PERMIT_EVERYONE, PERMIT_LOCAL } Permission;

typedef enum CommandLogKind {
    COMMAND_LOG_SLOW,
    COMMAND_LOG_LARGE_REQUEST,
    COMMAND_LOG_LARGE_REPLY,
    COMMAND_LOG_KINDS,
} CommandLogKind;

enum { MOST_PERCENTILES = 32 };

typedef struct Percentiles {
    size_t count;
    double values[MOST_PERCENTILES];
} Percentiles;

typedef struct GeneralSettings {
    char directory; /* only its address is used: the value is the working directory */
    char *log_file;
    int log_level; /* a LogLevel */
    int64_t hz;
    bool huge_pages;
    int debug_command;      /* a Permission */
    int protected_settings; /* a Permission */
    char *availability_zone;
    int64_t log_threshold[COMMAND_LOG_KINDS];
    int64_t log_length[COMMAND_LOG_KINDS];
    bool latency_tracking;
    Percentiles percentiles;
    int64_t latency_threshold_ms;
    int64_t tracking_max_keys;
} GeneralSettings;

extern GeneralSettings general_settings;

static inline int64_t ticks_a_second(void) {
    return MIN(MAX(general_settings.hz, 1), 500);
}
