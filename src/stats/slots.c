#include "stats/slots.h"

#include "base/pages.h"

_Atomic size_t slot_stats_replicas;

/* The counts cost no memory until they are written. */
void slot_stats_init(void) {
    for (size_t i = 0; i < executor_count(); i++) {
        executor_at(i)->slot_usages = pages_map_sparse(SLOT_COUNT * sizeof(SlotUsage));
    }
}

SlotUsage slot_stats_total(unsigned slot) {
    SlotUsage total = {0};
    for (size_t i = 0; i < executor_count(); i++) {
        const SlotUsage *usage = &executor_at(i)->slot_usages[slot];
        total.bytes_in += usage->bytes_in;
        total.bytes_out += usage->bytes_out;
        total.nanoseconds += usage->nanoseconds;
    }
    return total;
}

void slot_stats_reset(unsigned slot) {
    for (size_t i = 0; i < executor_count(); i++) {
        SlotUsage *usage = &executor_at(i)->slot_usages[slot];
        if (usage->bytes_in | usage->bytes_out | usage->nanoseconds) *usage = (SlotUsage){0};
    }
}

void slot_stats_reset_all(void) {
    if (!executor_at(0)->slot_usages) return;
    for (unsigned slot = 0; slot < SLOT_COUNT; slot++) slot_stats_reset(slot);
}
