/* What SCAN, HSCAN, SSCAN and ZSCAN share: the cursor, the options and the reply's shape. */
#pragma once

#include "base/glob.h"
#include "commands/common/arguments.h"

typedef struct Scan {
    Reply *reply;
    uint64_t cursor; /* the handler moves it on */
    size_t wanted;   /* COUNT */
    Slice pattern;   /* its data is NULL if everything matches */
    int type;        /* SCAN's TYPE, or -1 */
    bool names_only; /* NOVALUES or NOSCORES */
    size_t elements; /* written so far */
    Reply body;      /* the elements go here, since the cursor comes before them */
} Scan;

bool scan_parse_cursor(Call *call, Slice text, Scan *scan);

/* `extra` is the one option that this command adds: "type", "novalues", "noscores" or NULL. */
bool scan_parse_options(Call *call, size_t first, const char *extra, Scan *scan);

static inline bool scan_matches(const Scan *scan, Slice name) {
    return !scan->pattern.data || glob_match(scan->pattern, name);
}

static inline void scan_add(Scan *scan, Slice element) {
    reply_bulk(&scan->body, element);
    scan->elements++;
}

/* Visits about as many items as are wanted, with the scan as context, and moves the cursor. */
void scan_table(Scan *scan, const Table *table, TableVisit visit);

/* Replies with the cursor and the elements. */
void scan_finish(Scan *scan);
