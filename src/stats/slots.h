/* What each slot's commands cost, while cluster-slot-stats-enabled is on. Each worker keeps its own
 * counts. Bytes are exact. Time comes from the commands' samples, see stats/commands.h, and a
 * sample's slot is charged for all the calls that it stands for. */
#pragma once

#include "config/cluster.h"
#include "executor/executor.h"

typedef struct SlotUsage {
    int64_t bytes_in, bytes_out, nanoseconds;
} SlotUsage;

/* How many replicas are sent each write. */
extern _Atomic size_t slot_stats_replicas;

/* In cluster mode, once there are executors. */
void slot_stats_init(void);

/* Inside the gate: this worker's counts, or NULL if none are kept. `slot` may be NO_SLOT. */
static inline SlotUsage *slot_usage(int slot) {
    SlotUsage *usages = this_executor->slot_usages;
    return usages && cluster_settings.slot_stats && slot >= 0 ? &usages[slot] : NULL;
}

static inline void slot_stats_add(int slot, size_t bytes_in, size_t bytes_out, int64_t ns) {
    SlotUsage *usage = slot_usage(slot);
    if (!usage) return;
    usage->bytes_in += (int64_t)bytes_in;
    usage->bytes_out += (int64_t)bytes_out;
    usage->nanoseconds += ns;
}

/* These need the exclusive gate. */

SlotUsage slot_stats_total(unsigned slot);
void slot_stats_reset(unsigned slot);
void slot_stats_reset_all(void);
