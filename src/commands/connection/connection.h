/* What HELLO shares with CLIENT. */
#pragma once

#include "commands/common/arguments.h"

/* A name must not break the lines and fields of CLIENT LIST. */
bool is_printable_word(Slice text);

/* Replies with the error, and returns false, for an unfit client name. */
bool check_client_name(Call *call, Slice name);
