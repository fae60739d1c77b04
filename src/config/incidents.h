/* Settings of what names the cause of an incident: hot keys, big keys and stalls. */
#pragma once

#include "base/compiler.h"

enum { MOST_KEYS_IN_METRICS = 16 };

typedef struct IncidentSettings {
    int64_t hot_window_seconds;
    int64_t stall_threshold_ms;
    int64_t keys_in_metrics;
} IncidentSettings;

extern IncidentSettings incident_settings;
