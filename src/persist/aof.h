/* The append-only file: a snapshot for a base, and then the journal, in parts that a manifest
 * lists. Everything here needs the exclusive gate, unless it says otherwise. */
#pragma once

#include "persist/aof_tail.h"

/* For any thread: is the `appendonly` setting on? The file may still be waiting for its first base.
 */
bool aof_is_on(void);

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
