/* Invariants. A broken one stops the server: carrying on could damage data. */
#pragma once

#include "base/compiler.h"

_Noreturn COLD PRINTF_LIKE(1) void panic(const char *format, ...);

/* Checked in every build. */
#define CHECK(condition)                                                                           \
    (LIKELY(condition) ? (void)0 : panic("%s:%d: failed: %s", __FILE__, __LINE__, #condition))

/* For hot paths: checked in every build but the release. */
#ifdef NDEBUG
#define ASSERT(condition) ((void)sizeof(!(condition)))
#else
#define ASSERT(condition) CHECK(condition)
#endif
