/* The figures as INFO words them. */
#pragma once

#include "base/buffer.h"

/* Fills an empty buffer with the named sections, or the default ones. Inside the gate. */
void info_write(Buffer *out, const Slice *names, size_t count);
