/* Commands of Valkey and Redis that Brisk may lack. Their users and config files name these, and
 * must load all the same. */
#pragma once

#include "base/slice.h"

/* By full name. A command stands for its subcommands too. */
bool command_is_foreign(Slice name);
