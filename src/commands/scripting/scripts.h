/* What the rows and handlers of EVAL and FCALL share. */
#pragma once

#include "commands/common/arguments.h"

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

#define SCRIPT_ROW_FLAGS                                                                           \
    (CMD_RUNS_SCRIPT | CMD_NOSCRIPT | CMD_STALE | CMD_SKIP_MONITOR | CMD_NO_MANDATORY_KEYS)
#define SCRIPT_ARGUMENTS " numkeys [key ...] [argument ...]"
