/* Whether an observed command may run, in the order in which Valkey refuses. */
#pragma once

#include "engine/call.h"

/* Stands in for a command that is unknown or has the wrong number of arguments. */
extern const Command malformed_command;

/* Other modules refuse commands through guards, which are asked in this order. */
typedef enum GuardStage {
    GUARD_ACCESS, /* always armed, but asked only about unauthenticated and restricted clients */
    GUARD_MEMORY,
    GUARD_DISK,
    GUARD_REPLICATION,
    GUARD_LOADING,
    GUARD_STAGES,
} GuardStage;

/* Returns true to let the command pass, or else the result of call_reject(). `flags` are the
 * command's; for EXEC they stand for those of the transaction. A guard holds no partition, unless
 * the call is inside a transaction or script or is a retry. It is not asked about a primary's
 * commands. */
typedef bool (*Guard)(Call *call, unsigned flags);

/* Behind the exclusive gate. NULL disarms it. While any but the first is armed, no command takes
 * the fast path. */
void admission_set_guard(GuardStage stage, Guard guard);

/* Asks one guard, for callers that admit commands of their own: EXEC and scripts. */
bool admission_ask(GuardStage stage, Call *call, unsigned flags);

/* Replies with an error instead of running the command, spoiling an open transaction. Returns
 * false. */
COLD PRINTF_LIKE(2) bool call_reject(Call *call, const char *format, ...);

typedef enum Verdict { VERDICT_RUN, VERDICT_REJECTED, VERDICT_POSTPONE } Verdict;

Verdict admission_judge(Call *call);

/* Does a setting such as enable-debug-command, a Permission, let this client through? */
bool admission_permits(int permission, const Client *client);
