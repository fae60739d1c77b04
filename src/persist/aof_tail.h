/* The open end of the append-only file: it moves the journal into the last part, and syncs it.
 *
 * Workers write for themselves, outside the gate, and whoever comes first writes and syncs for all.
 * A thread syncs once a second. A failed write is tried again. A failed sync is not, since the
 * kernel may have dropped the pages and would then report success: only a new base mends that. */
#pragma once

#include <stdatomic.h>

#include "base/compiler.h"

/* For any thread. */

/* Everything journalled before this journal_offset(FOR_FILE) would survive a power cut. It never
 * decreases. While there is no complete file it stands still: see aof_is_complete(). */
uint64_t aof_synced_offset(void);

/* Would a restart load the data from the file? Not while it is off, suspended, or waiting for its
 * first base. */
bool aof_is_complete(void);

/* False while replies have nothing to wait for. */
extern _Atomic bool tail_is_watched;

/* Gives the file all that has been journalled, as safely as `appendfsync` asks. False if it can't.
 */
bool tail_commit(void);

/* The same, but always syncing. It is false only for this part's troubles, with errno set. */
bool tail_sync(void);

/* Tries a write that failed again. */
void tail_retry(void);

/* Whether to do without syncs, for `no-appendfsync-on-rewrite`. */
void tail_pause_syncs(bool paused);

typedef struct TailStatus {
    bool open;
    int error;       /* an errno while the file lacks something, or may */
    bool needs_base; /* trying again won't end that */
    bool syncing;
    uint64_t size, unwritten; /* in bytes */
    uint64_t slow_syncs;
} TailStatus;

TailStatus tail_status(void);

/* The rest need the exclusive gate. */

/* Takes the descriptor of the part that gets the journal from now on, after its first `size` bytes.
 * Any part before it must have been synced. */
void tail_open(int fd, uint64_t size);

bool tail_is_at(const char *path);

/* The manifest lists the part, and what comes before holds everything else. That ends any error. */
void tail_set_complete(void);

/* Counts as a failed sync. */
void tail_spoil(int error);

/* Drops what is unwritten. An error lasts, until tail_set_complete() or tail_forget_error(). */
void tail_close(void);
void tail_forget_error(void);
