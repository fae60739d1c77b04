/* What a script or function declares about itself, and the "#!lua" line that may open its text. */
#pragma once

#include "base/buffer.h"

enum ScriptFlags {
    SCRIPT_NO_WRITES = 1 << 0,
    SCRIPT_ALLOW_OOM = 1 << 1,
    SCRIPT_ALLOW_STALE = 1 << 2,
    SCRIPT_NO_CLUSTER = 1 << 3,
    SCRIPT_CROSS_SLOT = 1 << 4,
    /* It has no "#!" line, so nothing is known of it until its commands are seen. */
    SCRIPT_UNDECLARED = 1 << 5,
};

/* By bit; ends with NULL. */
extern const char *const script_flag_names[];

/* The flag of this name, or zero. */
unsigned script_flag_named(Slice name);

typedef struct Shebang {
    Slice engine;
    Slice *options;
    size_t option_count;
    Slice code; /* from the line's break on, so that line numbers stay true */
} Shebang;

typedef enum ShebangStatus {
    SHEBANG_ABSENT,
    SHEBANG_ENDLESS,
    SHEBANG_GARBLED,
    SHEBANG_READ
} ShebangStatus;

/* After SHEBANG_READ, the caller frees it. */
ShebangStatus shebang_read(Slice source, Shebang *shebang);
void shebang_free(Shebang *shebang);
