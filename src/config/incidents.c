#include "config/incidents.h"

#include "config/setting.h"

IncidentSettings incident_settings;

static const Setting rows[] = {
    {"hotkeys-window-seconds", "5", INTEGER(incident_settings.hot_window_seconds, 1, 3600),
     "HOTKEYS GET covers the current period of this length, and the one before."},
    {"latency-stall-threshold", "10", INTEGER(incident_settings.stall_threshold_ms, 0, INT32_MAX),
     "Milliseconds from which LATENCY STALLS records a worker's turn; 0 for never."},
    {"metrics-key-names", "0", INTEGER(incident_settings.keys_in_metrics, 0, MOST_KEYS_IN_METRICS),
     "How many of the hottest keys, and of the biggest, the metrics port names."},
};
SETTING_TOPIC(rows);
