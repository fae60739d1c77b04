#include "commands/common/multipop.h"

bool arg_multipop(Call *call, size_t at, const char *first_end, const char *second_end,
                  MultiPop *pop) {
    const Slice *argv = call->argv;
    int64_t keys;
    if (!arg_between(call, argv[at], 1, INT64_MAX, "ERR numkeys should be greater than 0", &keys)) {
        return false;
    }
    size_t end_at = at + 1 + (size_t)keys;
    if (end_at >= call->argc) return call_fail(call, ERROR_SYNTAX);
    *pop = (MultiPop){argv + at + 1, (size_t)keys, slice_is(argv[end_at], second_end), 1};
    if (!pop->second_end && !slice_is(argv[end_at], first_end)) {
        return call_fail(call, ERROR_SYNTAX);
    }

    size_t rest = call->argc - end_at - 1;
    if (!rest) return true;
    if (rest < 2 || !slice_is(argv[end_at + 1], "count")) return call_fail(call, ERROR_SYNTAX);
    int64_t count;
    if (!arg_between(call, argv[end_at + 2], 1, INT64_MAX, "ERR count should be greater than 0",
                     &count)) {
        return false;
    }
    pop->count = (size_t)count;
    return rest == 2 || call_fail(call, ERROR_SYNTAX);
}
