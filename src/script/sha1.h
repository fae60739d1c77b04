/* The digest that names a script. */
#pragma once

#include "base/slice.h"

enum { SHA1_DIGITS = 40 };

/* Writes it in lower-case hexadecimal, and returns that text. */
Slice sha1_text(char storage[SHA1_DIGITS], Slice content);
