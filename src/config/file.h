/* The config file's syntax, and the command line's. */
#pragma once

#include "base/buffer.h"

/* Applies `[file] [--name value ...]`, the file first; a file named "-" is standard input.
 * On failure, `error` says where and why. */
bool config_load(char *const *arguments, size_t count, Buffer *error);

/* The absolute path of the file that was loaded, or "". */
const char *config_file_path(void);
