/* The append-only file: a snapshot for a base, and then the journal, in parts that a manifest
 * lists. Everything here needs the exclusive gate, unless it says otherwise. */
#pragma once

#include "base/buffer.h"

/* For any thread, at any time: */

/* Is the `appendonly` setting on? The file may still be waiting for its first base. */
bool aof_is_on(void);

/* Everything journalled before this journal_offset(FOR_FILE) would survive a power cut. It never
 * decreases. While there is no complete file it stands still: see aof_is_complete(). */
uint64_t aof_synced_offset(void);

/* Would a restart load the data from the file? Not while it is off, suspended, or waiting for its
 * first base. */
bool aof_is_complete(void);

/* Set before the workers serve. It is called after either of the last two has changed, on any
 * thread, perhaps no worker, and perhaps under a lock: it should only post a task. */
extern void (*aof_on_synced)(void);

/* Around a full sync, or anything else that replaces the data without the journal. The first syncs
 * and closes the file, which stays loadable. The second starts a new one from the data as it is
 * then, if the setting is on. */
void aof_suspend(void);
void aof_resume(void);

/* Loads the file or makes one, if the setting is on. False after logging why. */
bool aof_start(void);

/* Before the process ends: leaves a file that holds everything. False after logging why. */
bool aof_finish(void);

typedef enum RewriteStart { REWRITE_STARTED, REWRITE_SCHEDULED, REWRITE_FAILED } RewriteStart;

/* Starts a rewrite, or has one start as soon as it can. None may be running. */
RewriteStart aof_rewrite(void);

/* Inside the gate: is one waiting to start, and should it start now, asked for or not? */
bool aof_rewrite_is_scheduled(void);
bool aof_rewrite_is_due(void);

/* Inside the gate: the bytes in all parts. */
uint64_t aof_size(void);

/* Verifies a manifest with all of its parts, or a single file, and appends lines that say what it
 * holds or what is wrong. It needs only what snapshot_check() does. */
bool aof_check(const char *path, Buffer *report);
