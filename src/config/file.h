/* The config file's syntax, and the command line's. */
#pragma once

#include "base/buffer.h"

/* Applies `[file] [--name value ...] [-]`: the file, then standard input for a "-" in either place,
 * then the options. It overwrites the secrets among the arguments, which any user of the host can
 * read. On failure, `error` says where and why. */
bool config_load(char *const *arguments, size_t count, Buffer *error);

/* The absolute path of the file that was loaded, or "". */
const char *config_file_path(void);

enum Sources {
    FROM_FILE = 1 << 0,
    FROM_INCLUDE = 1 << 1,
    FROM_COMMAND_LINE = 1 << 2,
    FROM_CLIENT = 1 << 3,
};

/* Where a setting has been given. */
typedef struct Origin {
    struct Origin *next;
    const char *name;
    unsigned sources;
    bool reported; /* as having no effect */
    Buffer filed;  /* the value that the file and its includes give it */
} Origin;

/* By a row's own name, or "user"; the text must last. At start-up or behind the exclusive gate. */
Origin *config_origin(const char *name);

/* Takes the present values as those that the file gives. */
void config_mark_filed(void);

/* Names in the log, once each, the settings that have been given and have no effect. */
void config_report_ignored(void);
