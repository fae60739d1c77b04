/* Settings: the limits on Lua scripts and functions. */
#pragma once

#include "base/compiler.h"

typedef struct ScriptingSettings {
    int64_t busy_threshold_ms; /* zero for never */
    int64_t memory_limit;
    bool insecure_api;
    bool parallel;
} ScriptingSettings;

extern ScriptingSettings scripting_settings;
