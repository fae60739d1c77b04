/* Verifying an append-only file without loading it. Both functions take a manifest with all of its
 * parts, or a single file, and append lines that say what it holds or what is wrong. They need only
 * what snapshot_check() does. */
#pragma once

#include "base/buffer.h"

bool aof_check(const char *path, Buffer *report);

/* The same, but it cuts a torn end, having kept a copy of that part. It mends no other damage. */
bool aof_fix(const char *path, Buffer *report);
