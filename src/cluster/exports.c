#include "cluster/exports.h"

#include "client/pause.h"
#include "cluster/bus.h"
#include "cluster/export_link.h"
#include "keyspace/replace.h"
#include "persist/live_snapshot.h"

enum { TICK_MS = 100 };

static struct {
    Move *move; /* NULL while none runs */
    ExportLink *link;
    bool has_lost_snapshot;
} running;

static void review_exclusively(void) {
    executor_enter_exclusive();
    exports_review(bus_lock());
    bus_unlock();
}

static void review_between_commands(uint64_t unused, Slice content) {
    review_exclusively();
    executor_leave();
}

static void review_soon(void) {
    executor_post_chore(executor_at(0), review_between_commands, 0, S(""));
}

/* The snapshot. */

static bool is_exported(unsigned slot) {
    return slot_set_has(&running.move->slots, slot);
}

static void conclude_snapshot(const SnapshotEnd *end) {
    if (!running.move) return;
    running.has_lost_snapshot = end->outcome != SNAPSHOT_SUCCEEDED;
    review_soon();
}

static const SnapshotJob snapshot_job = {"brisk-slots", conclude_snapshot, is_exported};

static void start_snapshot(Move *move) {
    move->flush_count = database_flush_count;
    move_set_state(move, EXPORT_SNAPSHOTTING);
    Outlet *outlet = export_link_start_sending(running.link);
    if (!live_snapshot_start(&snapshot_job, &(SnapshotLabels){0}, outlet))
        conclude_snapshot(&(SnapshotEnd){SNAPSHOT_FAILED});
}

/* Ending. */

static void end(Move *move, MoveState state, const char *message) {
    ExportLink *link = move == running.move ? running.link : NULL;
    if (link) {
        memset(&running, 0, sizeof running);
        if (live_snapshot_job() == &snapshot_job) live_snapshot_cancel();
        if (pause_reach(PAUSE_SLOT_EXPORT)) pause_end(PAUSE_SLOT_EXPORT);
        review_soon();
    }
    move_end(move, state, slice_of(message));
    if (link) export_link_close(link);
}

bool exports_cancel(void) {
    bool had_any = moves_find_unfinished(MOVE_EXPORT);
    FOR_EACH_UNFINISHED_MOVE (move, MOVE_EXPORT) {
        if (move->state != EXPORT_GRANTED) end(move, MOVE_CANCELLED, "");
    }
    return had_any;
}

/* Reviewing. */

/* Whatever has become of the link, the target may be about to claim the slots, and a write that was
 * accepted now would be lost. */
static void await_claim(Move *move, const Membership *self) {
    const View *view = &self->view;
    const Node *target = view_find(view, node_id_slice(&move->target));
    int64_t patience = MAX(MOVE_PAUSE_MS, self->settings.node_timeout);
    if (target && node_leader(target) == view->myself) {
        end(move, MOVE_FAILED, "The target's claim lost to this node's epoch");
    } else if (target && move_is_owned_by(move, view, node_leader(target))) {
        end(move, MOVE_SUCCEEDED, "");
    } else if (node_is(view->myself, NODE_REPLICA)) {
        end(move, MOVE_FAILED, "Slots are no longer owned by this node");
    } else if (clock_monotonic_ms() - move->state_since > patience) {
        end(move, MOVE_FAILED, "Unpaused before the target claimed the slots");
    }
}

static const char *find_failure(const Move *move, const View *view, const LinkStatus *status) {
    const Node *target = view_find(view, node_id_slice(&move->target));
    size_t limit = client_class_limit(CLASS_REPLICA);
    if (!move_is_owned_by(move, view, view->myself))
        return "Slots are no longer owned by this node";
    if (!target || !node_is(target, NODE_PRIMARY)) return "Target node is no longer a primary";
    if (move->state >= EXPORT_SNAPSHOTTING && move->flush_count != database_flush_count)
        return MESSAGE_FLUSHED;
    if (move != running.move) return NULL;
    if (running.has_lost_snapshot) return "The snapshot was stopped";
    if (limit && status->unsent_bytes > limit)
        return "The unsent writes passed client-output-buffer-limit for replicas";
    if (move->state == EXPORT_PAUSED && clock_monotonic_ms() - move->state_since > MOVE_PAUSE_MS)
        return "Unpaused before failover completed";
    return status->failure;
}

static void advance(Move *move, const Membership *self, LinkReport report) {
    if (move->state == EXPORT_CONNECTING && report == LINK_ESTABLISHED)
        move_set_state(move, EXPORT_AWAITING_SNAPSHOT);
    if (move->state == EXPORT_AWAITING_SNAPSHOT && !live_snapshot_job()) {
        start_snapshot(move);
    } else if (move->state == EXPORT_SNAPSHOTTING && live_snapshot_job() != &snapshot_job) {
        move_set_state(move, EXPORT_AWAITING_PAUSE);
    }
    if (move->state == EXPORT_AWAITING_PAUSE && report == LINK_WANTS_PAUSE) {
        pause_start(PAUSE_SLOT_EXPORT, PAUSE_WRITES, INT64_MAX);
        move_set_state(move, EXPORT_PAUSED);
        export_link_note_paused(running.link);
    }
    /* A successor would accept writes to the slots, knowing nothing of the grant. */
    if (move->state == EXPORT_PAUSED && report == LINK_WANTS_GRANT && !self->handover.successor) {
        move_set_state(move, EXPORT_GRANTED);
        export_link_grant(running.link);
    }
}

static void review(Move *move, const Membership *self) {
    if (move->state == EXPORT_GRANTED) {
        /* The workers must have heard of a claim before they write again. */
        if (!(self->changes & CHANGED_ROUTES)) await_claim(move, self);
        return;
    }
    LinkStatus status = move == running.move ? export_link_status(running.link) : (LinkStatus){0};
    if (status.acknowledged_at) move->acknowledged_at = status.acknowledged_at;
    move->buffered_bytes = status.unsent_bytes;
    const char *failure = find_failure(move, &self->view, &status);
    if (failure) {
        end(move, MOVE_FAILED, failure);
    } else if (!running.move) {
        const Node *target = view_find(&self->view, node_id_slice(&move->target));
        running.move = move;
        running.link = export_link_open(move, &target->address, review_between_commands);
        move_set_state(move, EXPORT_CONNECTING);
    } else if (move == running.move && !this_executor->call) {
        advance(move, self, status.report);
    }
}

void exports_review(const Membership *self) {
    FOR_EACH_UNFINISHED_MOVE (move, MOVE_EXPORT) review(move, self);
}

void export_start(Move *move) {
    move_begin(move, EXPORT_QUEUED);
}

size_t export_unsent_bytes(const Move *move) {
    return move == running.move ? export_link_status(running.link).unsent_bytes : 0;
}

void exports_tick(void) {
    static int64_t due_at;
    int64_t now = clock_monotonic_ms();
    if (!running.move || now < due_at) return;
    due_at = now + TICK_MS;
    review_exclusively();
}
