/* The state of loading a dump, an append-only file or a primary's snapshot. The loader holds the
 * exclusive gate throughout, and lends it whenever it reports progress. Commands flagged
 * CMD_LOADING run then, and the others are answered LOADING. Nothing expires meanwhile. */
#pragma once

#include "base/buffer.h"

/* `total_bytes` is zero if unknown. */
void loading_begin(uint64_t total_bytes);
void loading_end(void);

/* Counts more bytes as read: perhaps none, while waiting for them. Now and then it logs, and serves
 * clients, so any of them may have gone afterwards. Outside a load it does nothing. */
void loading_advance(uint64_t bytes);

/* Inside the gate. */
bool loading_is_active(void);

typedef struct LoadProgress {
    int64_t started_unix_seconds;
    uint64_t total_bytes, loaded_bytes;
    double share, seconds_left; /* 0 and 1 while they are unknown */
} LoadProgress;

/* Inside the gate, during a load. */
LoadProgress loading_progress(void);
