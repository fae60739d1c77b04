/* The state of loading a dump, an append-only file or a primary's snapshot. Commands flagged
 * CMD_LOADING run meanwhile, the others are answered LOADING, and nothing expires or is evicted.
 * A file's loader holds the exclusive gate throughout, and lends it whenever it reports progress.
 * A primary's snapshot is read on another thread. */
#pragma once

#include "base/buffer.h"

/* Behind the exclusive gate. `total_bytes` is zero if unknown. In an asynchronous load the old data
 * is served, and only commands flagged CMD_NO_ASYNC_LOADING are refused. */
void loading_begin(uint64_t total_bytes);
void loading_begin_async(uint64_t total_bytes);
void loading_end(void);

/* Counts more bytes as read: perhaps none, while waiting for them. Now and then it logs, and serves
 * clients, so any of them may have gone afterwards. Outside a load it does nothing. */
void loading_advance(uint64_t bytes);

/* For a load that another thread reads: how far it has come. On worker 0, inside the gate. */
void loading_report(uint64_t loaded_bytes);

/* Inside the gate. At most one of these holds. */
bool loading_is_active(void);
bool loading_is_async(void);

/* Settings shape the values that are read, and threads that read are outside the gate. They hold
 * the settings for a moment at a time, and CONFIG SET pauses them. */
void loading_hold_settings(void);
void loading_release_settings(void);
void loading_pause_readers(void);
void loading_resume_readers(void);

typedef struct LoadProgress {
    int64_t started_unix_seconds;
    uint64_t total_bytes, loaded_bytes;
    double share, seconds_left; /* 0 and 1 while they are unknown */
} LoadProgress;

/* Inside the gate, during a load. */
LoadProgress loading_progress(void);
