#include "operator.h"

#include "base/clock.h"
#include "cluster/nodes_file.h"
#include "cluster/ownership.h"
#include "cluster/roster.h"
#include "referee.h"

/* An election that gets no quorum is tried again after four timeouts, or four seconds. */
enum { PATIENCE_IN_TIMEOUTS = 60, LOOKS_PER_TIMEOUT = 4 };

bool operator_await_order(World *world, const char *when) {
    int64_t deadline = world->now + PATIENCE_IN_TIMEOUTS * MAX(world_timeout(world), US_PER_SECOND);
    Buffer complaint = {0};
    while (!world->violation.length && !referee_finds_order(world, &complaint)) {
        if (world->now > deadline)
            world_fail(world, "%s, %.*s", when, SLICE_PRINT(buffer_slice(&complaint)));
        world_run(world, world_timeout(world) / LOOKS_PER_TIMEOUT);
    }
    buffer_free(&complaint);
    return !world->violation.length;
}

/* Founding. */

static unsigned first_slot(size_t shard, size_t shards) {
    return (unsigned)(shard * SLOT_COUNT / shards);
}

void operator_create(World *world, size_t primaries) {
    NodeAddress first = member_address(world->members);
    FOR_EACH_MEMBER (member, world) {
        member_start(member, world_draw(world, 0, MEMBERSHIP_TICK_MS * US_PER_MS));
        Membership *machine = member_begin_turn(member);
        for (unsigned slot = first_slot(member->index, primaries);
             slot < MIN(first_slot(member->index + 1, primaries), SLOT_COUNT); slot++) {
            ownership_assign(machine, slot, member_node(member));
        }
        if (member->index) roster_meet(machine, &first, true);
        member_end_turn(member);
    }
    if (!operator_await_order(world, "after the meeting")) return;
    for (size_t i = primaries; i < world->count; i++) {
        Member *member = &world->members[i];
        ownership_follow(member_begin_turn(member),
                         member_view_of(member, &world->members[i % primaries]));
        member_end_turn(member);
    }
}

static void lay_out(World *world, size_t primaries, View *view) {
    FOR_EACH_MEMBER (member, world) {
        NodeId id = {0};
        for (size_t i = 0; i < NODE_ID_LENGTH; i++)
            id.text[i] = "0123456789abcdef"[world_draw(world, 0, 15)];
        Node *node = view_add(view, &id, NODE_PRIMARY);
        node->address = member_address(member);
        if (member->index < primaries) {
            node->config_epoch = ++view->current_epoch;
            for (unsigned slot = first_slot(member->index, primaries);
                 slot < first_slot(member->index + 1, primaries); slot++) {
                view_assign(view, slot, node);
            }
        } else {
            view_make_replica(view, node, view->nodes[member->index % primaries]);
        }
    }
}

void operator_install(World *world, size_t primaries) {
    View *view = NEW(View);
    lay_out(world, primaries, view);
    /* Spread over a round of pings, as in a cluster that has run for a while. */
    int64_t spread = world_timeout(world) / 2;
    FOR_EACH_MEMBER (member, world) {
        view->myself = view->nodes[member->index];
        view->myself->flags |= NODE_MYSELF;
        nodes_file_print(&member->disk, view, 0);
        view->myself->flags &= ~(unsigned)NODE_MYSELF;
        member_start(member, world_draw(world, 0, spread));
    }
    view_free(view);
    mem_free(view);
    /* Everybody greets everybody, with nothing to tell; in full that would be most of a run. */
    size_t gossip_percent = world->settings.gossip_percent;
    world->settings.gossip_percent = 0;
    world_run(world, spread);
    world->settings.gossip_percent = gossip_percent;
}

/* Failover. */

void operator_fail_over(Member *replica, FailoverManner manner) {
    const Node *primary = member_is_running(replica) ? member_node(replica)->primary : NULL;
    if (!primary) return;
    if (manner == FAILOVER_IN_STEP && (node_is(primary, NODE_FAILED) || !primary->link)) return;
    election_start_manually(member_begin_turn(replica), manner);
    if (manner == FAILOVER_TAKEOVER) referee_note_takeover(replica);
    member_end_turn(replica);
}

/* Moving slots. */

typedef enum MoveStep { IMPORTING, MIGRATING, NODE_AT_TARGET, NODE_AT_SOURCE } MoveStep;

static bool is_running_primary(const Member *member) {
    return member_is_running(member) && node_is(member_node(member), NODE_PRIMARY);
}

static bool set_slot(Member *member, const Move *move) {
    Node *named = member_view_of(member, move->step == IMPORTING ? move->source : move->target);
    if (!named || !node_is(named, NODE_PRIMARY)) return false;
    member_trace(member, "Step %u of moving slot %u", move->step, move->slot);
    Membership *machine = member_begin_turn(member);
    if (move->step >= NODE_AT_TARGET) {
        ownership_hand_slot(machine, move->slot, named);
    } else {
        ownership_set_transit(machine, move->slot,
                              move->step == MIGRATING ? (Transit){named} : (Transit){NULL, named});
    }
    member_end_turn(member);
    return member->is_up;
}

static bool take_step(const Move *move) {
    if (!is_running_primary(move->source) || !is_running_primary(move->target)) return false;
    Member *primary =
        move->step == IMPORTING || move->step == NODE_AT_TARGET ? move->target : move->source;
    bool owns = primary->machine.view.owners[move->slot] == member_node(primary);
    if (move->step <= MIGRATING && owns != (move->step == MIGRATING)) return false;
    /* Its replicas hear of it first. */
    FOR_EACH_MEMBER (member, primary->world) {
        if (member_is_running(member) && member_upstream(member) == primary) set_slot(member, move);
    }
    return set_slot(primary, move);
}

void operator_advance_move(Move *move) {
    if (move->source && (!take_step(move) || move->step++ == NODE_AT_SOURCE)) *move = (Move){0};
}

void operator_migrate(Member *source, Member *target, size_t most, SlotSet *moved) {
    if (source == target || !is_running_primary(source) || !is_running_primary(target)) return;
    SlotSet owned, slots = {0};
    node_slots(member_node(source), &owned);
    size_t count = 0;
    FOR_EACH_SLOT (slot, &owned) {
        if (count == most) break;
        count++;
        slot_set_add(&slots, slot);
        slot_set_add(moved, slot);
    }
    if (!count) return;
    member_trace(target, "Has imported %zu slots from node %zu", count, source->index);
    ownership_claim_imported(member_begin_turn(target), &slots);
    member_end_turn(target);
}

bool operator_fix(World *world, const SlotSet *slots) {
    SlotSet unclaimed = *slots;
    Member *heir = NULL;
    FOR_EACH_MEMBER (member, world) {
        Membership *machine = member_begin_turn(member);
        FOR_EACH_SLOT (slot, slots) {
            ownership_set_transit(machine, slot, (Transit){0});
            if (machine->view.owners[slot] == member_node(member))
                slot_set_remove(&unclaimed, slot);
        }
        member_end_turn(member);
        if (node_is_voter(member_node(member))) heir = member;
    }
    if (!heir || slot_set_next(&unclaimed, 0) == SLOT_COUNT) return false;
    member_trace(heir, "Is given the slots that nobody claims");
    Membership *machine = member_begin_turn(heir);
    FOR_EACH_SLOT (slot, &unclaimed) ownership_assign(machine, slot, member_node(heir));
    ownership_bump_epoch(machine);
    member_end_turn(heir);
    return true;
}
