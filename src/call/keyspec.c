#include "call/keyspec.h"

#include "base/integer.h"

/* The index after the keyword, or zero if it is absent. */
static int64_t after_keyword(const KeySpec *spec, const Slice *argv, int64_t argc) {
    int64_t direction = spec->start > 0 ? 1 : -1;
    for (int64_t i = spec->start > 0 ? spec->start : argc + spec->start; i > 0 && i < argc - 1;
         i += direction) {
        if (slice_is(argv[i], spec->keyword)) return i + 1;
    }
    return 0;
}

bool keyspec_visit(const KeySpec *spec, const Slice *argv, size_t argc, KeyVisit visit,
                   void *context) {
    if (spec->kind == KEYS_UNKNOWN) return true;
    int64_t end = (int64_t)argc;
    int64_t first = spec->keyword ? after_keyword(spec, argv, end) : spec->start;
    if (!first) return true;
    int64_t last = spec->last >= 0 ? first + spec->last : end + spec->last;
    if (spec->kind == KEYS_COUNTED) {
        int64_t count;
        if (first >= end || !parse_int64(argv[first], &count)) return false;
        if (count == 0) return true;
        if (count < 0 || count > end) return false;
        last = ++first + (count - 1) * spec->step;
    } else if (spec->share) {
        last = first + (end - first) / spec->share - 1;
    }
    if (last >= end || last < first) return false;
    for (int64_t i = first; i <= last; i += spec->step) visit(argv[i], spec->use, context);
    return true;
}
