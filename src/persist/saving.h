/* The dump file: saving it by command, by rule and at shutdown, and loading it at the start.
 * Everything here needs the exclusive gate, unless it says otherwise. */
#pragma once

#include "persist/snapshot.h"

/* Defined by the append-only file, and asked once, before its service has started: will it load
 * the data instead of the dump? */
bool aof_replaces_dump(void);

/* Loads the dump if there is one and it is not replaced. False after logging why. What it said of
 * replication is then in snapshot_last_load(). */
bool saving_start(void);

/* Saves while everything waits. False after logging why. */
bool saving_save(void);

/* No live snapshot may be running. False after logging why. */
bool saving_save_in_background(void);
bool saving_is_in_background(void);

/* Has a background save start as soon as no live snapshot runs, or withdraws that. */
void saving_schedule(bool scheduled);
bool saving_is_scheduled(void);

/* Inside the gate: should a background save start now, by schedule or by rule? */
bool saving_is_due(void);

/* The data is all on disk, as after replaying an append-only file: no change counts as unsaved. */
void saving_forget_changes(void);

/* After FLUSHALL: so that no restart brings the keys back, stops a save that has them and, if there
 * are rules, saves the emptiness. */
void saving_after_flush(void);

/* Inside the gate. Unix seconds. */
int64_t saving_last_success(void);

typedef struct SaveStatus {
    uint64_t unsaved_changes, attempts;
    /* Of the last save in the background: */
    bool failed;
    int64_t seconds_taken; /* -1 if there was none */
    size_t copied_bytes;
} SaveStatus;

SaveStatus saving_status(void);

/* Saves, and loads what it saved. Otherwise appends the reason to `error`, and loses nothing. */
bool snapshot_reload(Buffer *error);
