/* Where a command's keys are among its arguments, and what it does to them. The same specs drive
 * locking, prefetch, access control, tracking and COMMAND's replies. */
#pragma once

#include "base/slice.h"

/* In the order in which COMMAND lists them. */
enum KeyUse {
    USE_RO = 1 << 0,
    USE_RW = 1 << 1,
    USE_OW = 1 << 2,
    USE_RM = 1 << 3,
    USE_ACCESS = 1 << 4,
    USE_UPDATE = 1 << 5,
    USE_INSERT = 1 << 6,
    USE_DELETE = 1 << 7,
    USE_NOT_KEY = 1 << 8,
    USE_INCOMPLETE = 1 << 9,
    USE_VARIABLE = 1 << 10, /* the options decide; the spec gives the most that it may be */

    /* The usual combinations, for the rows: KEY_AT(1, IS_READ). */
    IS_INSPECTED = USE_RO, /* nothing of its content is given away */
    IS_READ = USE_RO | USE_ACCESS,
    IS_CREATED = USE_OW | USE_INSERT,
    IS_OVERWRITTEN = USE_OW | USE_UPDATE,
    IS_UPDATED = USE_RW | USE_UPDATE,
    IS_READ_AND_UPDATED = USE_RW | USE_ACCESS | USE_UPDATE,
    IS_ADDED_TO = USE_RW | USE_INSERT,
    IS_REMOVED_FROM = USE_RW | USE_DELETE,
    IS_TAKEN_FROM = USE_RW | USE_ACCESS | USE_DELETE,
    IS_DELETED = USE_RM | USE_DELETE,
};

typedef enum KeySpecKind { KEYS_NONE, KEYS_RANGE, KEYS_COUNTED, KEYS_UNKNOWN } KeySpecKind;

typedef struct KeySpec {
    KeySpecKind kind;
    unsigned use;
    int start; /* an argument's index; with a keyword, where to look from, backwards if negative */
    int last;  /* of a range: counted from its first key, or from the end if negative */
    int step;
    int share; /* of a range to the end: the keys are only this fraction of it */
    const char *keyword;
} KeySpec;

/* clang-format off */
#define KEY_AT(index, how) {.kind = KEYS_RANGE, .use = (how), .start = (index), .step = 1}
#define KEYS_FROM(index, end, stride, how) \
    {.kind = KEYS_RANGE, .use = (how), .start = (index), .last = (end), .step = (stride)}
/* The argument at `index` says how many keys follow it. */
#define KEYS_COUNTED_AT(index, stride, how) \
    {.kind = KEYS_COUNTED, .use = (how), .start = (index), .step = (stride)}
#define KEYS_AFTER(word, from, end, fraction, how) \
    {.kind = KEYS_RANGE, .use = (how), .start = (from), .last = (end), .step = 1, \
     .share = (fraction), .keyword = (word)}
#define KEYS_ELSEWHERE(how) {.kind = KEYS_UNKNOWN, .use = (how)}
/* clang-format on */

enum { MOST_KEY_SPECS = 3 };

typedef void (*KeyVisit)(Slice key, unsigned use, void *context);

/* Visits the spec's keys. Returns false if the arguments don't fit it. */
bool keyspec_visit(const KeySpec *spec, const Slice *argv, size_t argc, KeyVisit visit,
                   void *context);

/* Are its keys at fixed positions? */
static inline bool keyspec_is_fixed(const KeySpec *spec) {
    return spec->kind == KEYS_RANGE && !spec->keyword;
}
