/* Glob patterns: * ? [a-z] [^a-z] and \ to quote. */
#pragma once

#include "base/slice.h"

/* Never recurses; the worst case is the product of the two lengths. */
bool glob_match(Slice pattern, Slice text);
bool glob_match_nocase(Slice pattern, Slice text);

/* True if the pattern has no special character, and so matches only itself. */
bool glob_is_literal(Slice pattern);
