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
    USE_VARIABLE = 1 << 10,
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
#define NO_KEYS {{KEYS_NONE}}
#define KEY_AT(index, use) {KEYS_RANGE, (use), (index), 0, 1}
#define KEYS_FROM(index, last, step, use) {KEYS_RANGE, (use), (index), (last), (step)}
/* The argument at `index` says how many keys follow it. */
#define KEYS_COUNTED_AT(index, step, use) {KEYS_COUNTED, (use), (index), 0, (step)}
#define KEYS_AFTER(keyword, from, last, share, use) \
    {KEYS_RANGE, (use), (from), (last), 1, (share), (keyword)}
#define KEYS_ELSEWHERE(use) {KEYS_UNKNOWN, (use)}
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
