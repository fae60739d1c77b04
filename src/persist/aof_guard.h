/* Keeps replies from promising what the append-only file does not hold. When the file fails, the
 * clients that were waiting on it are disconnected unanswered, and writes are refused until it has
 * recovered. */
#pragma once

#include "base/compiler.h"

/* On every worker, outside the gate, while the tail is watched: before its replies leave. */
void aof_guard_replies(void);

/* Inside the gate: has the file failed or recovered since the last update? */
bool aof_guard_is_stale(void);

/* Behind the exclusive gate: starts or stops refusing writes. */
void aof_guard_update(void);
