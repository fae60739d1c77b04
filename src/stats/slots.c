#include "stats/slots.h"

#include "base/pages.h"

SlotUsage (*slot_usages)[SLOT_COUNT];
_Atomic size_t slot_stats_replicas;

/* The counts cost no memory until they are written. */
void slot_stats_init(void) {
    slot_usages = pages_map_sparse(executor_count() * sizeof *slot_usages);
}

SlotUsage slot_stats_total(unsigned slot) {
    SlotUsage total = {0};
    for (size_t i = 0; i < executor_count(); i++) {
        total.bytes_in += slot_usages[i][slot].bytes_in;
        total.bytes_out += slot_usages[i][slot].bytes_out;
        total.nanoseconds += slot_usages[i][slot].nanoseconds;
    }
    return total;
}

void slot_stats_reset(unsigned slot) {
    for (size_t i = 0; i < executor_count(); i++) {
        SlotUsage *usage = &slot_usages[i][slot];
        if (usage->bytes_in | usage->bytes_out | usage->nanoseconds) *usage = (SlotUsage){0};
    }
}

void slot_stats_reset_all(void) {
    for (unsigned slot = 0; slot_usages && slot < SLOT_COUNT; slot++) slot_stats_reset(slot);
}
