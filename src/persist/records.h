/* The records of a snapshot, in their order: an opening, then keys, each after a selection of its
 * database, and an ending. */
#pragma once

#include "persist/snapshot.h"
#include "persist/values.h"

/* Behind the exclusive gate: the header, the auxiliary fields and the libraries. */
void record_opening(RdbWriter *writer, const SnapshotLabels *labels);

typedef struct DatabaseSize {
    size_t keys, with_deadline;
} DatabaseSize;

/* The size lets a reader make room at once. It is left out if it has no keys. */
void record_selection(RdbWriter *writer, int db, DatabaseSize size);

/* Inside the gate. Idle times take room, so they are saved only where eviction goes by them. */
bool records_need_idle_times(void);

/* All of a key that comes before its value. */
void record_key(RdbWriter *writer, const Object *object, bool with_idle_time);

/* And flushes the writer. */
void record_ending(RdbWriter *writer, bool with_checksum);
