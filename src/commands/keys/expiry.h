/* Giving a key a deadline, as EXPIRE, GETEX and SET do. */
#pragma once

#include "commands/common/arguments.h"

/* Deletes a key that was given a time in the past, and says how that replicates. */
void call_expire_now(Call *call, Key *key);
