#include "cluster/imports.h"

#include "cluster/bus.h"
#include "dispatch/dispatch.h"
#include "dispatch/slot_keys.h"
#include "keyspace/replace.h"
#include "repl/role.h"
#include "resp/request.h"

enum {
    LONGEST_QUOTE = 200,
    TICK_MS = 100,
    /* A later grant might be taken up after the source has gone back to accepting writes. */
    LATEST_GRANT_MS = MOVE_PAUSE_MS - 2000,
};

Move *import_named(Slice name) {
    FOR_EACH_UNFINISHED_MOVE (move, MOVE_IMPORT) {
        if (slice_equal(slot_move_name(&move->plan), name)) return move;
    }
    return NULL;
}

Move *import_sent_by(const Client *client) {
    FOR_EACH_UNFINISHED_MOVE (move, MOVE_IMPORT) {
        if (move->client_id && move->client_id == client->address.id) return move;
    }
    return NULL;
}

/* Beginning and ending. */

/* Takes the record. It stands alone in the journal, in no transaction. */
static void journal_step(Buffer *record) {
    batch_commit(&this_executor->scope->batch, FOR_ALL);
    journal_append(&(Records){buffer_slice(record), ANY_DB, ANY_DB, FOR_ALL});
    buffer_free(record);
}

static void begin(Move *move, MoveState state) {
    FOR_EACH_SLOT (slot, &move->slots) databases_hide(slot, true);
    list_append(&slot_imports, &move->plan.node);
    move_begin(move, state);
    Buffer record = {0};
    if (*move->source.text) move_write_establish(&record, move);
    if (record.length) journal_step(&record);
}

void import_start(Move *move, Client *source) {
    FOR_EACH_SLOT (slot, &move->slots) {
        if (slot_key_count(slot)) slot_drop_keys(slot);
    }
    move->client_id = source->address.id;
    move->heard_at = clock_monotonic_ms();
    source->traits |= CLIENT_BRINGS_SLOTS;
    client_set(source, CLIENT_PRIMARY);
    begin(move, IMPORT_RECEIVING);
}

void import_follow(Move *move) {
    begin(move, IMPORT_FOLLOWED);
}

static void dismiss_source(Move *move) {
    Client *client = move->client_id ? client_find(move->client_id) : NULL;
    if (client) client_kill(client);
    move->client_id = 0;
}

static void end_silently(Move *move, MoveState state, Slice message) {
    dismiss_source(move);
    FOR_EACH_SLOT (slot, &move->slots) databases_hide(slot, false);
    list_remove(&move->plan.node);
    move_end(move, state, message);
}

void import_follow_to_end(Move *move, MoveState state, Slice message) {
    Buffer record = {0};
    WRITE_REQUEST(&record, S("CLUSTER"), S("SYNCSLOTS"), S("FINISH"), S("STATE"),
                  state == MOVE_SUCCEEDED ? S("SUCCESS") : S("FAILED"), S("NAME"),
                  slot_move_name(&move->plan), S("MESSAGE"), message);
    journal_step(&record);
    end_silently(move, state, message);
}

/* The data has been replaced, and so have the imports that are followed. */
static void follow_snapshot(const ListNode *loaded) {
    FOR_EACH_UNFINISHED_MOVE (move, MOVE_IMPORT) {
        end_silently(move, MOVE_FAILED, S("The data was replaced by a snapshot"));
    }
    LIST_FOR_EACH (node, loaded) {
        const SlotMove *plan = CONTAINER_OF(node, SlotMove, node);
        Move *move = move_new(MOVE_IMPORT);
        slice_copy(move->plan.name, slot_move_name(plan));
        for (size_t i = 0; i < plan->range_count; i++) move_add_range(move, plan->ranges[i]);
        import_follow(move);
    }
}

void imports_init(void) {
    slot_imports_loaded = follow_snapshot;
}

/* Talking to the source. */

static void deliver(uint64_t id, Slice words) {
    Client *client = client_of_this_worker(id);
    if (!client) return;
    reply_raw(&client->reply, words);
    client_touch(client);
}

static void tell_source(const Client *source, const char *step) {
    Buffer words = {0};
    move_write_step(&words, step);
    executor_post_letter(source->address.executor, deliver, source->address.id,
                         buffer_slice(&words));
    buffer_free(&words);
}

static void note_failure(Move *move, const char *message) {
    if (!move->message.length) buffer_append(&move->message, slice_of(message));
}

bool import_advance(Move *move, MoveState from, MoveState to, const char *answer) {
    if (move->state != from) note_failure(move, "Unexpected state machine transition");
    if (move->flush_count != database_flush_count) note_failure(move, MESSAGE_FLUSHED);
    if (to == IMPORT_GRANTED && clock_monotonic_ms() - move->state_since > LATEST_GRANT_MS)
        note_failure(move, "The source granted the slots too late");
    if (move->message.length) return false;
    move_set_state(move, to);
    if (answer) tell_source(this_executor->call->client, answer);
    return true;
}

/* Only the source's own worker writes the message without the exclusive gate. */
void imports_note_error(const Call *call, Slice message) {
    Move *move = import_sent_by(call->client);
    client_drop(call->client);
    if (!move || move->message.length) return;
    buffer_printf(&move->message, "Failed to process command during slot migration: %.*s: %.*s",
                  SLICE_PRINT(slice_head(call->argv[0], LONGEST_QUOTE)),
                  SLICE_PRINT(slice_head(message, LONGEST_QUOTE)));
}

/* Reviewing. */

static void find_failure(Move *move, const View *view) {
    if (move->state == IMPORT_FOLLOWED) {
        note_failure(move, "The primary that was importing has been replaced or restarted");
    } else if (move->flush_count != database_flush_count) {
        note_failure(move, MESSAGE_FLUSHED);
    } else if (!move_is_owned_by(move, view, view_find(view, node_id_slice(&move->source)))) {
        note_failure(move, "Slots are no longer owned by source node");
    } else if (!move->client_id) {
        note_failure(move, "Connection lost to source. Check CLUSTER GETSLOTMIGRATIONS on the "
                           "source node for more information.");
    }
}

static void review(Move *move, const View *view) {
    if (role_is_replica()) {
        dismiss_source(move);
        if (move->state != IMPORT_FOLLOWED) move_set_state(move, IMPORT_FOLLOWED);
        return;
    }
    bool may_be_complete = move->state == IMPORT_GRANTED || move->state == IMPORT_FOLLOWED;
    if (may_be_complete && move_is_owned_by(move, view, view->myself)) {
        import_follow_to_end(move, MOVE_SUCCEEDED, S(""));
        return;
    }
    find_failure(move, view);
    if (!move->message.length) return;
    FOR_EACH_SLOT (slot, &move->slots) {
        if (view->owners[slot] != view->myself) slot_drop_keys(slot);
    }
    import_follow_to_end(move, MOVE_FAILED, buffer_slice(&move->message));
}

void imports_review(const View *view) {
    FOR_EACH_UNFINISHED_MOVE (move, MOVE_IMPORT) review(move, view);
}

static void review_all(void) {
    imports_review(&bus_lock()->view);
    bus_unlock();
}

static void review_between_commands(uint64_t unused, Slice content) {
    executor_enter_exclusive();
    review_all();
    executor_leave();
}

void imports_forget_client(const Client *client) {
    Move *move = import_sent_by(client);
    if (!move) return;
    move->client_id = 0;
    executor_post_chore(this_executor, review_between_commands, 0, S(""));
}

static void keep_alive(Move *move, const Client *source, int64_t now) {
    uint64_t bytes = PEEK(source->total_input);
    if (bytes != move->heard_bytes || client_is(source, CLIENT_POSTPONED)) move->heard_at = now;
    move->heard_bytes = bytes;
    move->buffered_bytes = PEEK(source->input_capacity);
    if (now - move->heard_at > replication_settings.timeout * MS_PER_SECOND)
        note_failure(move, MESSAGE_TIMED_OUT);
    if (now - move->spoke_at < MOVE_ACKNOWLEDGING_MS) return;
    move->spoke_at = now;
    tell_source(source, "ACK");
}

void imports_tick(void) {
    static int64_t due_at;
    int64_t now = clock_monotonic_ms();
    if (list_is_empty(&slot_imports) || role_is_replica() || now < due_at) return;
    due_at = now + TICK_MS;
    executor_enter_exclusive();
    FOR_EACH_UNFINISHED_MOVE (move, MOVE_IMPORT) {
        const Client *source = move->client_id ? client_find(move->client_id) : NULL;
        if (source) keep_alive(move, source, now);
    }
    review_all();
}
