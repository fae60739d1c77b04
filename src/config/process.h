/* Settings: how the process meets whatever starts it. */
#pragma once

#include "base/compiler.h"

typedef enum Supervisor {
    SUPERVISOR_UPSTART,
    SUPERVISOR_SYSTEMD,
    SUPERVISOR_DETECT,
    SUPERVISOR_NONE,
} Supervisor;

typedef struct ProcessSettings {
    bool daemonize;
    char *pid_file;
    int supervisor; /* a Supervisor */
} ProcessSettings;

extern ProcessSettings process_settings;
