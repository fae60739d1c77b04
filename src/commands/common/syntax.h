/* Turns a row's one line of syntax into the tree of arguments that COMMAND DOCS gives, from which
 * clients such as valkey-cli make their hints. */
#pragma once

#include "resp/reply.h"

void reply_syntax(Reply *reply, const char *syntax);
