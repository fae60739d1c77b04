/* How persistence calls up into replication. */
#pragma once

#include "persist/snapshot.h"

/* Both are NULL until replication has started, which is before the workers serve. */
typedef struct PersistenceHooks {
    /* Behind the exclusive gate, just before each save: where in the stream the dump stands. */
    ReplicationPoint (*locate)(void);
    /* aof_synced_offset() or aof_is_complete() has changed. It is called on any thread, perhaps no
     * worker, and perhaps under a lock: it should only post a task. */
    void (*synced)(void);
} PersistenceHooks;

extern PersistenceHooks persistence_hooks;
