/* What worker 0 samples and tidies at each tick, off the hot path. */
#pragma once

#include "base/compiler.h"

void housekeeping_tick(int64_t now_ms);
