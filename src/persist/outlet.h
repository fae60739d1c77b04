/* Where a snapshot that is taken in the background goes: a file, or the queues of some replicas. */
#pragma once

#include "base/slice.h"

typedef struct Outlet Outlet;

/* All but `cancel` are called on the snapshot's thread. False comes with errno set. */
struct Outlet {
    bool (*write)(Outlet *outlet, Slice bytes);
    /* Optional: would it rather not be written to now? A write still must not wait. */
    bool (*is_congested)(Outlet *outlet);
    /* After the last write. */
    bool (*finish)(Outlet *outlet);
    /* Optional, on a worker, perhaps during one of the others: once it has returned, nothing that
     * the outlet does may be seen any more. */
    void (*cancel)(Outlet *outlet);
    /* The last call, on any thread. */
    void (*free)(Outlet *outlet);
};

/* One that replaces the file atomically, as a NewFile with this tag does. If the file can't be
 * made, that shows at the first write. */
Outlet *outlet_to_file(const char *path, const char *tag);
