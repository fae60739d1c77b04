/* The source's side of an atomic migration. One export runs at a time, and the others wait their
 * turn. It takes the live snapshot when that is free, and at the end pauses all writes until the
 * bus says that the slots are the target's. */
#pragma once

#include "cluster/machine.h"
#include "cluster/moves.h"

/* These need the exclusive gate. */

/* Takes over the move. */
void export_start(Move *move);

/* Returns false if there was none. One that has granted its slots can't be called back. */
bool exports_cancel(void);

/* Takes whatever step is due. It needs the bus's lock too. */
void exports_review(const Membership *self);

/* These two are for inside the gate. The second is for worker 0, and may close it. */
size_t export_unsent_bytes(const Move *move);
void exports_tick(void);
