/* Settings: what `ps` shows of the process. */
#pragma once

#include "base/buffer.h"

typedef struct TitleSettings {
    bool enabled;
    char *template;
} TitleSettings;

extern TitleSettings title_settings;

/* Appends the template, filled in from the other settings. */
void title_render(const char *program, Buffer *out);
