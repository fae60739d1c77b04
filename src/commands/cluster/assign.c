/* The subcommands of CLUSTER that take slots on, and give them up. */
#include "cluster/ownership.h"
#include "commands/cluster/nodes.h"

static bool choose(Call *call, const View *view, unsigned slot, bool adding, SlotSet *chosen) {
    const char *fault = adding && view->owners[slot]     ? "is already busy"
                        : !adding && !view->owners[slot] ? "is already unassigned"
                        : slot_set_has(chosen, slot)     ? "specified multiple times"
                                                         : NULL;
    if (fault) reply_errorf(call->reply, "ERR Slot %u %s", slot, fault);
    slot_set_add(chosen, slot);
    return !fault;
}

static bool choose_slots(Call *call, const View *view, bool adding, SlotSet *chosen) {
    unsigned slot;
    for (size_t i = 2; i < call->argc; i++) {
        if (!arg_slot(call, call->argv[i], &slot)) return false;
    }
    for (size_t i = 2; i < call->argc; i++) {
        if (!arg_slot(call, call->argv[i], &slot) || !choose(call, view, slot, adding, chosen))
            return false;
    }
    return true;
}

static bool choose_ranges(Call *call, const View *view, bool adding, SlotSet *chosen) {
    if (call->argc % 2) {
        call_fail_arity(call);
        return false;
    }
    for (size_t i = 2; i < call->argc; i += 2) {
        unsigned first, last;
        if (!arg_slot_range(call, call->argv + i, "start", &first, &last)) return false;
        for (unsigned slot = first; slot <= last; slot++) {
            if (!choose(call, view, slot, adding, chosen)) return false;
        }
    }
    return true;
}

typedef bool (*Chooser)(Call *call, const View *view, bool adding, SlotSet *chosen);

static void change_slots(Call *call, Membership *self, Chooser chooser, bool adding) {
    SlotSet chosen = {0};
    if (!chooser(call, &self->view, adding, &chosen)) return;
    if (adding && node_is(self->view.myself, NODE_REPLICA)) {
        reply_error(call->reply, "ERR A replica can't take on slots");
        return;
    }
    FOR_EACH_SLOT (slot, &chosen) {
        ownership_assign(self, slot, adding ? self->view.myself : NULL);
        ownership_set_transit(self, slot, (Transit){0});
    }
    self->owes_announcement |= adding;
    reply_ok(call->reply);
}

static void add_slots(Call *call, Membership *self) {
    change_slots(call, self, choose_slots, true);
}

static void add_ranges(Call *call, Membership *self) {
    change_slots(call, self, choose_ranges, true);
}

static void delete_slots(Call *call, Membership *self) {
    change_slots(call, self, choose_slots, false);
}

static void delete_ranges(Call *call, Membership *self) {
    change_slots(call, self, choose_ranges, false);
}

static void flush_slots(Call *call, Membership *self) {
    if (databases_have_keys()) {
        reply_error(call->reply, "ERR DB must be empty to perform CLUSTER FLUSHSLOTS.");
        return;
    }
    view_unassign_all(&self->view, self->view.myself);
    self->changes |= CHANGED_LAYOUT;
    reply_ok(call->reply);
}

CHANGING_COMMAND(add_slots)
CHANGING_COMMAND(add_ranges)
CHANGING_COMMAND(delete_slots)
CHANGING_COMMAND(delete_ranges)
CHANGING_COMMAND(flush_slots)

/* clang-format off */
static Command rows[] = {
    {.name = "cluster|addslots", .run = add_slots_command, .arity = -3, .since = "3.0.0",
     .flags = CHANGES_CLUSTER, .syntax = "slot ...", .summary = "Takes on unassigned slots."},
    {.name = "cluster|addslotsrange", .run = add_ranges_command, .arity = -4, .since = "7.0.0",
     .flags = CHANGES_CLUSTER, .syntax = "<start-slot end-slot> ...",
     .summary = "Takes on ranges of unassigned slots."},
    {.name = "cluster|delslots", .run = delete_slots_command, .arity = -3, .since = "3.0.0",
     .flags = CHANGES_CLUSTER, .syntax = "slot ...",
     .summary = "Makes slots unassigned, in this node's view."},
    {.name = "cluster|delslotsrange", .run = delete_ranges_command, .arity = -4, .since = "7.0.0",
     .flags = CHANGES_CLUSTER, .syntax = "<start-slot end-slot> ...",
     .summary = "Makes ranges of slots unassigned, in this node's view."},
    {.name = "cluster|flushslots", .run = flush_slots_command, .arity = 2, .since = "3.0.0",
     .flags = CHANGES_CLUSTER, .summary = "Gives up every slot of an empty node."},
};
/* clang-format on */
COMMAND_FAMILY("cluster", rows);
