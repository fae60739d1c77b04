#include "referee.h"

#include <inttypes.h>

enum { AT_TYPE = 12, AT_CURRENT_EPOCH = 16, TYPE_VOTE_REQUEST = 5, TYPE_VOTE = 6 };

typedef struct Vote {
    uint64_t epoch;
    const Member *voter, *candidate;
} Vote;

typedef struct Victory {
    uint64_t epoch;
    const Member *winner;
    SlotSet slots;
} Victory;

struct Referee {
    Vote *votes;
    Victory *victories;
    size_t vote_count, victory_count;
    bool has_seen_takeover;
};

Referee *referee_new(void) {
    return NEW(Referee);
}

void referee_free(Referee *referee) {
    mem_free(referee->votes);
    mem_free(referee->victories);
    mem_free(referee);
}

size_t referee_elections(const Referee *referee) {
    return referee->victory_count;
}

/* Safety. */

static bool has_type(Slice message, char type) {
    return !message.data[AT_TYPE] && message.data[AT_TYPE + 1] == type;
}

static uint64_t epoch_of(Slice message) {
    return __builtin_bswap64(load64(message.data + AT_CURRENT_EPOCH));
}

void referee_watch_sending(Member *sender, Slice message) {
    if (has_type(message, TYPE_VOTE_REQUEST)) sender->stood_in = epoch_of(message);
}

void referee_watch_arrival(const Member *sender, const Member *recipient, Slice message) {
    if (!has_type(message, TYPE_VOTE)) return;
    Referee *referee = sender->world->referee;
    Vote vote = {epoch_of(message), sender, recipient};
    for (size_t i = 0; i < referee->vote_count; i++) {
        const Vote *earlier = &referee->votes[i];
        if (earlier->voter != sender || earlier->epoch != vote.epoch) continue;
        world_fail(sender->world, "node %zu voted twice in epoch %" PRIu64 ", for %zu and %zu",
                   sender->index, vote.epoch, earlier->candidate->index, recipient->index);
    }
    referee->votes = mem_resize(referee->votes, (referee->vote_count + 1) * sizeof vote);
    referee->votes[referee->vote_count++] = vote;
}

static void record_victory(const Member *winner) {
    Referee *referee = winner->world->referee;
    Victory victory = {winner->stood_in, winner};
    node_slots(member_node(winner), &victory.slots);
    for (size_t i = 0; i < referee->victory_count && !referee->has_seen_takeover; i++) {
        const Victory *earlier = &referee->victories[i];
        if (earlier->epoch != victory.epoch) continue;
        FOR_EACH_SLOT (slot, &victory.slots) {
            if (!slot_set_has(&earlier->slots, slot)) continue;
            world_fail(winner->world, "nodes %zu and %zu both won slot %u in epoch %" PRIu64,
                       earlier->winner->index, winner->index, slot, victory.epoch);
            break;
        }
    }
    referee->victories =
        mem_resize(referee->victories, (referee->victory_count + 1) * sizeof victory);
    referee->victories[referee->victory_count++] = victory;
}

void referee_watch_role(Member *member) {
    bool is_replica = node_is(member_node(member), NODE_REPLICA);
    if (member->was_replica && !is_replica) record_victory(member);
    member->was_replica = is_replica;
}

void referee_note_takeover(Member *member) {
    member->world->referee->has_seen_takeover = true;
    member->was_replica = false;
}

/* Order. */

static bool have_same_slots(const Node *a, const Node *b) {
    if (!a->slot_count || !b->slot_count) return a->slot_count == b->slot_count;
    SlotSet first, second;
    node_slots(a, &first);
    node_slots(b, &second);
    return memcmp(&first, &second, sizeof first) == 0;
}

static bool have_same_role(const Node *a, const Node *b) {
    return (a->flags & NODE_ROLES) == (b->flags & NODE_ROLES) &&
           node_id_compare(&node_leader(a)->id, &node_leader(b)->id) == 0;
}

static const char *misconception(const Member *member, const Member *other) {
    const Node *believed = member_view_of(member, other), *actual = member_node(other);
    if (!believed) return "does not know";
    if (node_is(believed, NODE_FAILING)) return "takes for failing";
    if (!have_same_role(believed, actual)) return "mistakes the role of";
    if (!have_same_slots(believed, actual)) return "mistakes the slots of";
    return NULL;
}

static const char *ailment(const Member *member) {
    if (member->machine.is_down) return "takes the cluster for down";
    if (node_is(member_node(member), NODE_REPLICA) && !member_upstream(member))
        return "follows no live primary";
    return member->machine.handover.successor ? "holds writes back" : NULL;
}

bool referee_finds_order(const World *world, Buffer *complaint) {
    complaint->length = 0;
    size_t claimed = 0;
    FOR_EACH_MEMBER (member, world) claimed += member->is_up ? member_node(member)->slot_count : 0;
    if (claimed != SLOT_COUNT) {
        buffer_printf(complaint, "live primaries claim %zu slots", claimed);
        return false;
    }
    FOR_EACH_MEMBER (member, world) {
        if (!member->is_up) continue;
        const char *fault = ailment(member);
        if (fault) {
            buffer_printf(complaint, "node %zu %s", member->index, fault);
            return false;
        }
        FOR_EACH_MEMBER (other, world) {
            if (!other->is_up || !(fault = misconception(member, other))) continue;
            buffer_printf(complaint, "node %zu %s node %zu", member->index, fault, other->index);
            return false;
        }
    }
    return true;
}
