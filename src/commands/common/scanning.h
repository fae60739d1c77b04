/* What SCAN, CLUSTERSCAN, HSCAN, SSCAN and ZSCAN share: the cursor, the options and the reply's
 * shape. */
#pragma once

#include "base/glob.h"
#include "commands/common/arguments.h"

typedef struct Scan {
    Reply *reply;
    uint64_t cursor; /* the handler moves it on */
    size_t wanted;   /* COUNT */
    Slice pattern;   /* its data is NULL if everything matches */
    int type;        /* SCAN's TYPE, or -1 */
    int slot;        /* CLUSTERSCAN's SLOT, or NO_SLOT */
    bool names_only; /* NOVALUES or NOSCORES */
    size_t elements; /* written so far */
    Reply body;      /* the elements go here, since the cursor comes before them */
} Scan;

/* The second starts one too. */
Scan scan_start(Call *call);
bool scan_parse_cursor(Call *call, Slice text, Scan *scan);

/* `extra` is the one option that this command adds: "type", "novalues", "noscores" or NULL; or
 * "slot", which comes with "type". */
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

/* The same for the keys of the scope's database, in the partitions before `end`. False if the call
 * has been abandoned. */
bool scan_keys(Scan *scan, Call *call, unsigned end);

/* Reply with the cursor, or a text in its place, and the elements. */
void scan_finish(Scan *scan);
void scan_finish_at(Scan *scan, Slice cursor);
