/* Loading an append-only file at the start. */
#pragma once

#include "persist/aof_manifest.h"

/* Behind the exclusive gate, while nothing reads the journal: loads every part, answering LOADING
 * meanwhile, and cuts a torn end. Otherwise it appends the file, the offset and the reason to
 * `error`, having changed no file. */
bool aof_replay(const Manifest *manifest, Buffer *error);
