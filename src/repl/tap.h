/* One replica's share of a diskless snapshot: a queue from the snapshot's thread to the replica's
 * worker. The queues of several replicas hold the same blobs. */
#pragma once

#include "base/blob.h"

typedef struct Tap Tap;

/* It has two ends, and is freed once both are closed. */
Tap *tap_new(void);
void tap_close_writing(Tap *tap);
void tap_close_reading(Tap *tap);

/* For the thread. */

/* Pins the blob. False if the other end is closed. */
bool tap_put(Tap *tap, Blob *piece);

/* Has it enough to keep the replica busy? */
bool tap_is_congested(Tap *tap);

/* All of the snapshot has been put. */
void tap_finish(Tap *tap);

/* For the worker. */

/* Takes up to `most` bytes, which lie in the blob that it returns. The caller releases that. NULL
 * if nothing is waiting. */
Blob *tap_take(Tap *tap, size_t most, Slice *bytes);

/* Has all of the snapshot been taken? */
bool tap_is_drained(Tap *tap);

/* The bytes that were put although it was congested. */
size_t tap_excess(Tap *tap);
