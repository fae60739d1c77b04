#include "cluster/moves.h"

#include "base/log.h"
#include "base/memory.h"
#include "config/cluster.h"
#include "keyspace/replace.h"
#include "resp/header.h"
#include "resp/request.h"

ListNode moves;
static size_t finished_count, unfinished_count;

static bool is_finished(const Move *move) {
    return move->state >= MOVE_SUCCEEDED;
}

static Move *unfinished_from(ListNode *node, MoveDirection direction) {
    for (; node && unfinished_count; node = list_after(&moves, node)) {
        Move *move = CONTAINER_OF(node, Move, node);
        if (move->direction == direction && !is_finished(move)) return move;
    }
    return NULL;
}

Move *moves_find_unfinished(MoveDirection direction) {
    return unfinished_from(list_first(&moves), direction);
}

Move *moves_next_unfinished(const Move *move) {
    return unfinished_from(list_after(&moves, &move->node), move->direction);
}

unsigned moves_first_overlap(MoveDirection direction, const SlotSet *slots) {
    SlotSet shared = {0};
    FOR_EACH_UNFINISHED_MOVE (move, direction) {
        for (size_t i = 0; i < SLOT_WORDS; i++)
            shared.words[i] |= move->slots.words[i] & slots->words[i];
    }
    return slot_set_next(&shared, 0);
}

size_t moves_buffered_bytes(MoveDirection direction) {
    size_t bytes = 0;
    FOR_EACH_UNFINISHED_MOVE (move, direction) bytes += move->buffered_bytes;
    return bytes;
}

Move *move_new(MoveDirection direction) {
    Move *move = NEW(Move);
    move->direction = direction;
    return move;
}

void move_add_range(Move *move, SlotRange range) {
    slot_move_add_range(&move->plan, range);
    for (unsigned slot = range.first; slot <= range.last; slot++) slot_set_add(&move->slots, slot);
}

void move_free(Move *move) {
    mem_free(move->plan.ranges);
    buffer_free(&move->message);
    mem_free(move);
}

void move_set_state(Move *move, MoveState state) {
    move->state = state;
    move->updated_at = clock_unix_seconds();
    move->state_since = clock_monotonic_ms();
}

static void log_event(const Move *move, LogLevel level, const char *event) {
    Slice message = buffer_slice(&move->message);
    log_at(level, "Slot %s %.*s: %s%s%.*s", move->direction == MOVE_EXPORT ? "export" : "import",
           SLICE_PRINT(slot_move_name(&move->plan)), event, message.length ? ": " : "",
           SLICE_PRINT(message));
}

void move_begin(Move *move, MoveState state) {
    move_set_state(move, state);
    move->acknowledged_at = move->created_at = move->updated_at;
    move->flush_count = database_flush_count;
    list_append(&moves, &move->node);
    unfinished_count++;
    log_event(move, LOG_NOTICE, "begun");
}

void moves_trim(void) {
    LIST_FOR_EACH (node, &moves) {
        Move *move = CONTAINER_OF(node, Move, node);
        if (finished_count <= (uint64_t)cluster_settings.migration_log_length) return;
        if (!is_finished(move)) continue;
        list_remove(node);
        move_free(move);
        finished_count--;
    }
}

void move_end(Move *move, MoveState state, Slice message) {
    move_set_state(move, state);
    if (!move->message.length) buffer_append(&move->message, message);
    log_event(move, state == MOVE_FAILED ? LOG_WARNING : LOG_NOTICE, move_state_name(state));
    unfinished_count--;
    finished_count++;
    moves_trim();
}

const char *move_state_name(MoveState state) {
    static const char *const names[] = {
        [EXPORT_QUEUED] = "waiting-to-connect",
        [EXPORT_CONNECTING] = "connecting",
        [EXPORT_AWAITING_SNAPSHOT] = "waiting-to-snapshot",
        [EXPORT_SNAPSHOTTING] = "snapshotting",
        [EXPORT_AWAITING_PAUSE] = "waiting-to-pause",
        [EXPORT_PAUSED] = "failover-paused",
        [EXPORT_GRANTED] = "failover-granted",
        [IMPORT_RECEIVING] = "receiving-snapshot",
        [IMPORT_AWAITING_PAUSE] = "waiting-for-paused",
        [IMPORT_AWAITING_GRANT] = "failover-requested",
        [IMPORT_GRANTED] = "failover-granted",
        [IMPORT_FOLLOWED] = "occurring-on-primary",
        [MOVE_SUCCEEDED] = "success",
        [MOVE_FAILED] = "failed",
        [MOVE_CANCELLED] = "cancelled",
    };
    return names[state];
}

bool move_is_owned_by(const Move *move, const View *view, const Node *node) {
    FOR_EACH_SLOT (slot, &move->slots) {
        if (view->owners[slot] != node) return false;
    }
    return node;
}

void move_write_step(Buffer *out, const char *step) {
    WRITE_REQUEST(out, S("CLUSTER"), S("SYNCSLOTS"), slice_of(step));
}

static void write_argument(Buffer *out, Slice argument) {
    char *room = buffer_reserve(out, HEADER_ROOM + argument.length + 2);
    out->length += (size_t)(bulk_write(room, argument) - room);
}

void move_write_establish(Buffer *out, const Move *move) {
    const SlotMove *plan = &move->plan;
    const Slice opening[] = {S("CLUSTER"),
                             S("SYNCSLOTS"),
                             S("ESTABLISH"),
                             S("SOURCE"),
                             node_id_slice(&move->source),
                             S("NAME"),
                             slot_move_name(plan),
                             S("SLOTSRANGE")};
    buffer_printf(out, "*%zu\r\n", COUNT_OF(opening) + 2 * plan->range_count);
    for (size_t i = 0; i < COUNT_OF(opening); i++) write_argument(out, opening[i]);
    for (size_t i = 0; i < plan->range_count; i++) {
        write_argument(out, INTEGER_TEXT(plan->ranges[i].first));
        write_argument(out, INTEGER_TEXT(plan->ranges[i].last));
    }
}
