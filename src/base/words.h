/* The quoting that inline commands, config files and MONITOR share: words apart by blanks,
 * "double quotes" with C escapes, and 'single quotes' without. */
#pragma once

#include "base/buffer.h"

/* Appends the line's words to `words`. Their bytes go to `storage`, which needs room for as many
 * as the line has. Returns false, appending nothing, if the quotes are unbalanced. */
bool words_split(Slice line, char *storage, SliceList *words);

/* Appends the bytes in double quotes, with all but printable ASCII escaped. */
void words_quote(Buffer *out, Slice bytes);
