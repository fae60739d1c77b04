/* How much processor the server may use. */
#pragma once

#include "base/compiler.h"

/* The cores that it may run on, or fewer if a control group's quota amounts to fewer. */
int64_t usable_cores(void);
