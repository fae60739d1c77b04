/* Bringing the config file up to date with the running server. */
#pragma once

#include "base/slice.h"

/* Behind the exclusive gate, with a file loaded. Comments, includes and lines that still hold stay
 * as they are. `users` are the lines of an ACL file, and replace its `user` lines. Returns NULL, or
 * why not. */
const char *config_rewrite(Slice users);
