/* How replication calls up into the cluster, so that a full sync carries the open slots. */
#pragma once

#include "base/buffer.h"

/* Behind the exclusive gate. Both are NULL outside cluster mode. */
typedef struct OpenSlotHooks {
    void (*describe)(Buffer *text);
    void (*adopt)(Slice text);
} OpenSlotHooks;

extern OpenSlotHooks open_slot_hooks;
