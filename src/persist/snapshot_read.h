/* Loading a snapshot in two steps, for a caller that lets the server run meanwhile. The first step
 * is for any thread, needs no gate and changes nothing. It fails as snapshot_load() does. */
#pragma once

#include "persist/snapshot.h"

/* Databases and libraries that clients don't see yet. */
typedef struct StagedSnapshot StagedSnapshot;

/* Reads it on so many threads, the caller's included. NULL on failure. */
StagedSnapshot *snapshot_stage(Source source, size_t threads, SnapshotLoad *load, Buffer *error);

/* Refuses whatever snapshot_stage() would, in little memory: the result has the libraries and no
 * keys. It may call `rewind` with the source's context, and read the source again. */
StagedSnapshot *snapshot_verify(Source source, void (*rewind)(void *context), size_t threads,
                                SnapshotLoad *load, Buffer *error);

/* The second step, behind the exclusive gate. The libraries go first, since they can be refused,
 * and then nothing has changed. */
bool snapshot_install_libraries(const StagedSnapshot *staged, Buffer *error);
void snapshot_install_keys(StagedSnapshot *staged);

/* Empties every database in the same way. The keys are freed in the background. */
void snapshot_install_nothing(void);

/* On any thread. Frees what was not installed. */
void snapshot_discard(StagedSnapshot *staged);

/* What its primary said of the slots that are being moved key by key; empty if nothing. */
Slice snapshot_open_slots(const StagedSnapshot *staged);
