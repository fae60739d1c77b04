/* Which stream of writes the data comes from. An id and an offset name one state of the data, the
 * same on every server that knows the id; that is what lets a replica carry on where it stopped.
 * Offsets count bytes, as the journal does. On the wire they name the next byte, and are one more.
 * Read inside the gate, and changed behind the exclusive gate. */
#pragma once

#include "journal/journal.h"
#include "persist/snapshot.h"

#define NO_HISTORY_ID "0000000000000000000000000000000000000000"

typedef struct History {
    char id[REPLICATION_ID_LENGTH + 1];
    /* The history that this one branched from, and the last offset they share; -1 for none. */
    char former_id[REPLICATION_ID_LENGTH + 1];
    int64_t branched_at;
} History;

extern History history;

static inline int64_t history_offset(void) {
    return (int64_t)journal_offset(FOR_REPLICAS);
}

/* Is the stream being counted, and its end kept in a backlog? If not, the id names nothing. */
static inline bool history_is_kept(void) {
    return journal_has_backlog();
}

/* Starts keeping it, under a new id, unless it is kept. */
void history_keep(void);

/* Stops keeping it, and takes a new id. No replica may be reading the journal. */
void history_abandon(void);

/* The data has been replaced by that of this point. No replica may be reading the journal. */
void history_adopt(const ReplicationPoint *point);

/* Goes on under another id, or under a new one if that is NULL. */
void history_branch(const char *id);

/* Takes a new id, and forgets both former ones, so that every replica's next sync is a full one. */
void history_rename(void);

/* Was the data ever in this state? The backlog may no longer reach that far. */
bool history_includes(Slice id, int64_t offset);

/* Where a snapshot that starts now stands. `db` is what a primary's stream has selected. */
ReplicationPoint history_locate(int db);

/* Puts repl-backlog-size into effect. */
const char *history_resize(void);
