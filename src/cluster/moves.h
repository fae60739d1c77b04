/* Atomic migrations of slots, as either end keeps them: those under way, and the latest that have
 * ended. They change behind the exclusive gate, and are read inside the gate. */
#pragma once

#include "cluster/view.h"
#include "persist/slot_moves.h"

#define MESSAGE_FLUSHED "Data was flushed"
#define MESSAGE_TIMED_OUT "Timed out after too long with no interaction"

enum {
    MOVE_ACKNOWLEDGING_MS = 1000,
    /* The source holds writes back for this long before it grants the slots, and for at least as
     * long again afterwards. */
    MOVE_PAUSE_MS = 10000,
};

typedef enum MoveDirection { MOVE_EXPORT, MOVE_IMPORT } MoveDirection;

typedef enum MoveState {
    EXPORT_QUEUED,
    EXPORT_CONNECTING,
    EXPORT_AWAITING_SNAPSHOT,
    EXPORT_SNAPSHOTTING,
    EXPORT_AWAITING_PAUSE,
    EXPORT_PAUSED,
    EXPORT_GRANTED,

    IMPORT_RECEIVING,
    IMPORT_AWAITING_PAUSE,
    IMPORT_AWAITING_GRANT,
    IMPORT_GRANTED,
    IMPORT_FOLLOWED, /* it is the primary's, or was read from a file */

    MOVE_SUCCEEDED,
    MOVE_FAILED,
    MOVE_CANCELLED,
} MoveState;

typedef struct Move {
    ListNode node;
    SlotMove plan;
    SlotSet slots;
    MoveDirection direction;
    MoveState state;
    NodeId source, target;          /* empty if unknown */
    int64_t created_at, updated_at; /* Unix seconds */
    _Atomic int64_t acknowledged_at;
    int64_t state_since;   /* monotonic milliseconds */
    uint64_t flush_count;  /* database_flush_count, when its keys began to move */
    size_t buffered_bytes; /* of its link, at the last tick */
    Buffer message;        /* why it has failed; see imports_note_error() too */

    /* Of an import that a source is sending: */
    uint64_t client_id; /* zero once that has gone */
    uint64_t heard_bytes;
    int64_t heard_at, spoke_at;
} Move;

/* The oldest first. */
extern ListNode moves;

/* The body may end `move`. */
#define FOR_EACH_UNFINISHED_MOVE(move, direction)                                                  \
    for (Move * (move) = moves_find_unfinished(direction), *move##_next;                           \
         (move) && (move##_next = moves_next_unfinished(move), true); (move) = move##_next)

Move *moves_find_unfinished(MoveDirection direction);
Move *moves_next_unfinished(const Move *move);

/* The first of these slots that an unfinished one has, or SLOT_COUNT. */
unsigned moves_first_overlap(MoveDirection direction, const SlotSet *slots);

/* Of those that are unfinished. */
size_t moves_buffered_bytes(MoveDirection direction);

/* It is nobody's until move_begin(). */
Move *move_new(MoveDirection direction);
void move_add_range(Move *move, SlotRange range);
void move_free(Move *move);

void move_begin(Move *move, MoveState state);
void move_set_state(Move *move, MoveState state);

/* It may be freed at once. An earlier message is kept. */
void move_end(Move *move, MoveState state, Slice message);

/* Forgets what cluster-slot-migration-log-max-len has no room for. */
void moves_trim(void);

const char *move_state_name(MoveState state);

/* Does this node own all of its slots? */
bool move_is_owned_by(const Move *move, const View *view, const Node *node);

/* CLUSTER SYNCSLOTS and a step, or the one that establishes this move, in RESP. */
void move_write_step(Buffer *out, const char *step);
void move_write_establish(Buffer *out, const Move *move);
