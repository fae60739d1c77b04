#include "config/process.h"

#include "config/setting.h"

ProcessSettings process_settings;

static const Setting rows[] = {
    {"daemonize", "no", FLAG(process_settings.daemonize),
     "Leave the terminal and run in the background, unless systemd supervises.", SETTING_IMMUTABLE},
    {"pidfile", "", TEXT(process_settings.pid_file),
     "A file that holds the process's id while it runs.", SETTING_IMMUTABLE},
    {"supervised", "no", CHOICE(process_settings.supervisor, "upstart", "systemd", "auto", "no"),
     "With systemd or auto, tell systemd when the server is ready and when it stops.",
     SETTING_IMMUTABLE},
};
SETTING_TOPIC(rows);
