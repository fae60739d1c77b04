#include "cluster/open_slots.h"

#include "base/integer.h"
#include "cluster/effects.h"
#include "cluster/ownership.h"
#include "repl/hooks.h"

enum { MIGRATING = '>', IMPORTING = '<' };

static void describe_one(Buffer *text, unsigned slot, char direction, const Node *other) {
    if (other) buffer_printf(text, "%u%c%s,", slot, direction, other->id.text);
}

static void describe(Buffer *text) {
    const View *view = &bus_lock()->view;
    for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
        Transit transit = view_transit(view, slot);
        describe_one(text, slot, MIGRATING, transit.migrating_to);
        describe_one(text, slot, IMPORTING, transit.importing_from);
    }
    bus_unlock();
}

/* One that is malformed, or names no primary that is known here, is passed over. */
static void adopt_one(Membership *self, Slice entry) {
    if (entry.length <= NODE_ID_LENGTH) return;
    size_t digits = entry.length - NODE_ID_LENGTH - 1;
    char direction = entry.data[digits];
    Node *other = view_find(&self->view, slice_from(entry, digits + 1));
    uint64_t slot;
    if (!other || !node_is(other, NODE_PRIMARY) ||
        !parse_uint64(slice_head(entry, digits), &slot) || slot >= SLOT_COUNT)
        return;
    ownership_set_transit(
        self, (unsigned)slot,
        (Transit){direction == MIGRATING ? other : NULL, direction == IMPORTING ? other : NULL});
}

static void close_all(Membership *self) {
    for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
        Transit transit = view_transit(&self->view, slot);
        if (transit.migrating_to || transit.importing_from)
            ownership_set_transit(self, slot, (Transit){0});
    }
}

static void adopt(Slice text) {
    Membership *self = bus_lock();
    /* It may have won an election that is not yet in effect. */
    if (node_is(self->view.myself, NODE_REPLICA)) {
        close_all(self);
        for (const char *comma; text.length && (comma = memchr(text.data, ',', text.length));) {
            size_t length = (size_t)(comma - text.data);
            adopt_one(self, slice_head(text, length));
            text = slice_from(text, length + 1);
        }
        effects_schedule(self);
    }
    bus_unlock();
}

void open_slots_init(void) {
    open_slot_hooks = (OpenSlotHooks){describe, adopt};
}
