/* What the rows and handlers of EVAL and FCALL share. */
#pragma once

#include "commands/arguments.h"

/* Checks the number of keys, which was read from the third argument. */
static inline bool check_key_count(Call *call, int64_t count) {
    if (count < 0) return call_fail(call, "ERR Number of keys can't be negative");
    return (size_t)count <= call->argc - 3 ||
           call_fail(call, "ERR Number of keys can't be greater than number of args");
}

/* Is there nothing after FLUSH but ASYNC or SYNC? Either way it is done at once. */
static inline bool is_flush_mode(const Call *call) {
    return call->argc == 2 || (call->argc == 3 && (slice_is(call->argv[2], "async") ||
                                                   slice_is(call->argv[2], "sync")));
}

/* clang-format off */
#define MANAGES_SCRIPTS (CMD_NOSCRIPT | CMD_EXCLUSIVE)
#define RUNS_SCRIPT (MANAGES_SCRIPTS | CMD_STALE | CMD_SKIP_MONITOR | CMD_NO_MANDATORY_KEYS)

/* From a row's arity to its keys. */
#define WRITING_SCRIPT -3, RUNS_SCRIPT | CMD_MAY_REPLICATE, ACL_SCRIPTING, \
    {KEYS_COUNTED_AT(2, 1, USE_RW | USE_ACCESS | USE_UPDATE)}
#define READING_SCRIPT -3, RUNS_SCRIPT | CMD_READONLY, ACL_SCRIPTING, \
    {KEYS_COUNTED_AT(2, 1, USE_RO | USE_ACCESS)}
#define SCRIPT_ARGUMENTS " numkeys [key ...] [argument ...]"
/* clang-format on */
