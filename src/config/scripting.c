#include "config/scripting.h"

#include "config/setting.h"

ScriptingSettings scripting_settings;

static const Setting rows[] = {
    {"busy-reply-threshold", "5000", INTEGER(scripting_settings.busy_threshold_ms, 0, INT64_MAX),
     "Milliseconds that a script runs before other clients get BUSY and may kill it; 0 for never.",
     .alias = "lua-time-limit"},
    {"script-memory-limit", "1gb", BYTES(scripting_settings.memory_limit, MIB, 1024 * GIB),
     "The most that Lua may hold, for scripts and again for functions, before a run is ended."},
    {"parallel-scripts", "no", FLAG(scripting_settings.parallel),
     "Run writing scripts and functions on all workers at once. Each may then touch only its "
     "declared keys and keys with the same hash tags.",
     SETTING_IMMUTABLE},
    {"lua-enable-insecure-api", "no", FLAG(scripting_settings.insecure_api),
     "Give scripts getfenv and setfenv, through which one can affect later ones. They never get "
     "newproxy.",
     SETTING_IMMUTABLE, "lua-enable-deprecated-api"},
};
SETTING_TOPIC(rows);
