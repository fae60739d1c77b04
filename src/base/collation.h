/* The order of texts in a locale. */
#pragma once

#include "base/slice.h"

/* While nobody compares. "" is byte by byte. False, with no change, if there is no such locale. */
bool collation_choose(const char *name);

/* As slice_compare(). Only equal texts compare equal. */
int collation_compare(Slice a, Slice b);
