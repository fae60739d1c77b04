/* The subcommands of CLUSTER for Valkey's atomic slot migration. */
#include "base/random.h"
#include "cluster/exports.h"
#include "cluster/imports.h"
#include "cluster/ownership.h"
#include "commands/cluster/nodes.h"

/* Arguments. */

/* valkey-cli sends a NUL after the word. */
static bool is_slots_range(Slice word) {
    if (word.length && !word.data[word.length - 1]) word.length--;
    return slice_is(word, "slotsrange");
}

static bool add_range(Call *call, Move *move, SlotRange range) {
    if (range.first > range.last) {
        reply_errorf(call->reply, "ERR Start slot number %u is greater than end slot number %u.",
                     range.first, range.last);
        return false;
    }
    if (slot_set_next(&move->slots, range.first) > range.last) {
        move_add_range(move, range);
        return true;
    }
    const SlotRange *earlier = move->plan.ranges;
    while (earlier->first > range.last || earlier->last < range.first) earlier++;
    reply_errorf(call->reply, "ERR Slot range %u-%u overlaps with previous range %u-%u.",
                 range.first, range.last, earlier->first, earlier->last);
    return false;
}

/* The pairs of numbers from `*at` on, which it moves past. */
static bool parse_ranges(Call *call, size_t *at, Move *move) {
    for (int64_t number; *at < call->argc && parse_int64(call->argv[*at], &number); *at += 2) {
        SlotRange range;
        if (*at + 1 == call->argc) return call_fail(call, "ERR No end slot for final slot range");
        if (!arg_slot(call, call->argv[*at], &range.first) ||
            !arg_slot(call, call->argv[*at + 1], &range.last) || !add_range(call, move, range)) {
            return false;
        }
    }
    return move->plan.range_count || call_fail(call, "ERR No slot ranges specified");
}

/* The owner of all its slots, or NULL after replying. */
static const Node *owner_of(Call *call, const View *view, const Move *move) {
    const Node *owner = view->owners[move->plan.ranges[0].first];
    FOR_EACH_SLOT (slot, &move->slots) {
        if (!view->owners[slot]) {
            reply_errorf(call->reply, "ERR Slot %u has no node served.", slot);
            return NULL;
        }
        if (view->owners[slot] != owner) {
            reply_error(call->reply, "ERR Requested slots span multiple shards");
            return NULL;
        }
    }
    return owner;
}

static bool may_move_slots(Call *call, const View *view) {
    if (!node_is(view->myself, NODE_PRIMARY))
        return call_fail(call, "ERR Slot migration can only be used on primary nodes.");
    for (unsigned slot = 0; view->transits && slot < SLOT_COUNT; slot++) {
        if (view->transits[slot].importing_from)
            return call_fail(call, "ERR Slots are being manually imported");
        if (view->transits[slot].migrating_to)
            return call_fail(call, "ERR Slots are being manually migrated");
    }
    return true;
}

/* The operator's commands. */

static bool parse_target(Call *call, size_t *at, const View *view, Move *move) {
    if (*at + 2 > call->argc || !slice_is(call->argv[*at], "node"))
        return call_fail(call, ERROR_SYNTAX);
    Slice id = call->argv[*at + 1];
    const Node *target = view_find(view, id);
    *at += 2;
    if (!target || node_is(target, NODE_HANDSHAKE)) {
        reply_errorf(call->reply, "ERR %s node name: %.*s",
                     id.length == NODE_ID_LENGTH ? "Unknown" : "Invalid", SLICE_PRINT(id));
        return false;
    }
    if (target == view->myself) return call_fail(call, "ERR Target node can not be this node.");
    if (!node_is(target, NODE_PRIMARY)) return call_fail(call, "ERR Target node is not a primary.");
    move->source = view->myself->id;
    move->target = target->id;
    random_secure_hex(move->plan.name, MOVE_NAME_LENGTH);
    return true;
}

/* `taken` has the slots of the command's earlier exports. */
static bool parse_export(Call *call, size_t *at, const View *view, Move *move, SlotSet *taken) {
    if (!is_slots_range(call->argv[(*at)++])) return call_fail(call, ERROR_SYNTAX);
    const Node *owner = parse_ranges(call, at, move) ? owner_of(call, view, move) : NULL;
    if (!owner) return false;
    if (owner != view->myself) return call_fail(call, "ERR Slots are not served by this node.");
    unsigned busy = moves_first_overlap(MOVE_EXPORT, &move->slots);
    if (busy < SLOT_COUNT) {
        reply_errorf(call->reply, "ERR I am already migrating slot %u.", busy);
        return false;
    }
    FOR_EACH_SLOT (slot, &move->slots) {
        if (slot_set_has(taken, slot))
            return call_fail(call, "ERR Slot ranges in migrations overlap");
        slot_set_add(taken, slot);
    }
    return parse_target(call, at, view, move);
}

/* CLUSTER MIGRATESLOTS SLOTSRANGE first last ... NODE id ... */
static void migrate_slots(Call *call, Membership *self) {
    ListNode parsed = {0};
    SlotSet taken = {0};
    bool good = may_move_slots(call, &self->view);
    for (size_t at = 2; good && at < call->argc;) {
        Move *move = move_new(MOVE_EXPORT);
        list_append(&parsed, &move->node);
        good = parse_export(call, &at, &self->view, move, &taken);
    }
    for (ListNode *node; (node = list_pop(&parsed));)
        (good ? export_start : move_free)(CONTAINER_OF(node, Move, node));
    if (good) reply_ok(call->reply);
}
CHANGING_COMMAND(migrate_slots)

/* CLUSTER CANCELSLOTMIGRATIONS */
static void cancel_migrations(Call *call) {
    if (!call_is_in_cluster(call)) return;
    if (exports_cancel()) {
        reply_ok(call->reply);
    } else {
        reply_error(call->reply, "ERR No migrations ongoing");
    }
}

static void reply_move(Reply *reply, const Move *move) {
    Buffer ranges = {0};
    for (size_t i = 0; i < move->plan.range_count; i++) {
        SlotRange range = move->plan.ranges[i];
        buffer_printf(&ranges, "%s%u-%u", i ? " " : "", range.first, range.last);
    }
    reply_map(reply, 12);
    reply_text_field(reply, "name", slot_move_name(&move->plan));
    reply_text_field(reply, "operation",
                     move->direction == MOVE_EXPORT ? S("EXPORT") : S("IMPORT"));
    reply_text_field(reply, "slot_ranges", buffer_slice(&ranges));
    reply_text_field(reply, "target_node", slice_of(move->target.text));
    reply_text_field(reply, "source_node", slice_of(move->source.text));
    reply_number_field(reply, "create_time", move->created_at);
    reply_number_field(reply, "last_update_time", move->updated_at);
    reply_number_field(reply, "last_ack_time", move->acknowledged_at);
    reply_text_field(reply, "state", slice_of(move_state_name(move->state)));
    reply_text_field(reply, "message", buffer_slice(&move->message));
    reply_number_field(reply, "cow_size", 0); /* nothing is forked */
    reply_number_field(reply, "remaining_repl_size", (int64_t)export_unsent_bytes(move));
    buffer_free(&ranges);
}

/* CLUSTER GETSLOTMIGRATIONS */
static void get_migrations(Call *call) {
    if (!call_is_in_cluster(call)) return;
    moves_trim();
    size_t count = 0;
    LIST_FOR_EACH (node, &moves) count++;
    reply_array(call->reply, count);
    for (const ListNode *node = moves.previous; count--; node = node->previous)
        reply_move(call->reply, CONTAINER_OF(node, Move, node));
}

/* CLUSTER SYNCSLOTS, from a source or in a stream. */

/* ESTABLISH SOURCE id NAME name SLOTSRANGE first last ..., in any order */
static bool parse_import(Call *call, Move *move) {
    bool is_named = false;
    for (size_t at = 3; at < call->argc;) {
        Slice word = call->argv[at++];
        Slice value = at < call->argc ? call->argv[at] : S("");
        if (is_slots_range(word) && !move->plan.range_count) {
            if (!parse_ranges(call, &at, move)) return false;
        } else if (slice_is(word, "source") && node_id_parse(value, &move->source)) {
            at++;
        } else if (slice_is(word, "name") && value.length == MOVE_NAME_LENGTH) {
            slice_copy(move->plan.name, call->argv[at++]);
            is_named = true;
        } else {
            return call_fail(call, ERROR_SYNTAX);
        }
    }
    return (is_named && *move->source.text && move->plan.range_count) ||
           call_fail(call, ERROR_SYNTAX);
}

static bool may_import(Call *call, const View *view, const Move *move) {
    enum { UNFIT = CLIENT_REPLICA | CLIENT_PRIMARY | CLIENT_MONITOR | CLIENT_SUBSCRIBED };
    if ((call->flags & CALL_NESTED) || client_is(call->client, UNFIT))
        return call_fail(call, "ERR A slot migration needs a connection of its own");
    if (!may_move_slots(call, view)) return false;
    const Node *source = view_find(view, node_id_slice(&move->source));
    if (!source) return call_fail(call, "ERR Target node does not know the source node");
    if (source == view->myself) return call_fail(call, "ERR Source node is target node itself");
    if (!move_is_owned_by(move, view, source))
        return call_fail(call, "ERR Target node does not agree about current slot ownership");
    if (moves_first_overlap(MOVE_IMPORT, &move->slots) < SLOT_COUNT ||
        import_named(slot_move_name(&move->plan))) {
        return call_fail(
            call, "ERR Slot is already being imported on the target by a different migration");
    }
    return true;
}

static void establish(Call *call, Membership *self) {
    Move *move = move_new(MOVE_IMPORT);
    move->target = node_leader(self->view.myself)->id;
    bool is_followed = client_is_obeyed(call->client);
    if (!parse_import(call, move) || !(is_followed || may_import(call, &self->view, move))) {
        move_free(move);
        return;
    }
    reply_ok(call->reply);
    if (is_followed) {
        import_follow(move);
    } else {
        import_start(move, call->client);
    }
}

/* FINISH STATE SUCCESS|FAILED NAME name [MESSAGE text] */
static void finish(Call *call) {
    Slice state = S(""), name = S(""), message = S("");
    for (size_t at = 3; at + 1 < call->argc; at += 2) {
        if (slice_is(call->argv[at], "state")) state = call->argv[at + 1];
        if (slice_is(call->argv[at], "name")) name = call->argv[at + 1];
        if (slice_is(call->argv[at], "message")) message = call->argv[at + 1];
    }
    Move *move = import_named(name);
    bool succeeded = slice_is(state, "success");
    if (move) import_follow_to_end(move, succeeded ? MOVE_SUCCEEDED : MOVE_FAILED, message);
    reply_ok(call->reply);
}

/* Valkey passes on all the steps that its source took, and Redis gives hints. They need nothing. */
static void follow_step(Call *call) {
    if (slice_is(call->argv[2], "finish")) {
        finish(call);
    } else {
        reply_ok(call->reply);
    }
}

static void hear_source(Call *call, Membership *self) {
    Move *move = import_sent_by(call->client);
    Slice step = call->argv[2];
    if (slice_is(step, "snapshot-eof")) {
        /* Valkey's later writes start in database 0 unsaid, wherever its snapshot ended. */
        call->client->db = 0;
        import_advance(move, IMPORT_RECEIVING, IMPORT_AWAITING_PAUSE, "REQUEST-PAUSE");
    } else if (slice_is(step, "paused")) {
        import_advance(move, IMPORT_AWAITING_PAUSE, IMPORT_AWAITING_GRANT, "REQUEST-FAILOVER");
    } else if (slice_is(step, "failover-granted")) {
        /* The bus may know of a change that has yet to be put into effect. */
        const View *view = &self->view;
        if (node_is(view->myself, NODE_PRIMARY) &&
            move_is_owned_by(move, view, view_find(view, node_id_slice(&move->source))) &&
            import_advance(move, IMPORT_AWAITING_GRANT, IMPORT_GRANTED, NULL)) {
            ownership_claim_imported(self, &move->slots);
        }
    } else if (slice_is(step, "ack")) {
        move->acknowledged_at = clock_unix_seconds();
    } else {
        reply_error(call->reply, ERROR_SYNTAX);
    }
}

static void refuse_step(Call *call) {
    static const char *const of_valkey[] = {"ACK",    "SNAPSHOT-EOF",     "REQUEST-PAUSE",
                                            "PAUSED", "REQUEST-FAILOVER", "FAILOVER-GRANTED",
                                            "FINISH"};
    Slice step = call->argv[2];
    for (size_t i = 0; i < COUNT_OF(of_valkey); i++) {
        if (!slice_equal_nocase(step, slice_of(of_valkey[i]))) continue;
        reply_errorf(call->reply,
                     "ERR CLUSTER SYNCSLOTS %s should only be used by slot migration clients",
                     of_valkey[i]);
        return;
    }
    bool of_redis = slice_is(step, "conf") || slice_is(step, "sync") ||
                    slice_is(step, "rdbchannel") || slice_is(step, "stream-eof");
    reply_error(call->reply, of_redis ? "ERR Redis's atomic slot migration (CLUSTER MIGRATION) is "
                                        "not supported; move slots key by key"
                                      : ERROR_SYNTAX);
}

static void sync_slots(Call *call) {
    Slice step = call->argv[2];
    /* A file that holds an import may be loaded outside cluster mode. */
    if (client_is_obeyed(call->client) && placement != PLACED_BY_SLOT) {
        reply_ok(call->reply);
    } else if (!call_is_in_cluster(call)) {
        return;
    } else if (slice_is(step, "establish")) {
        call_with_membership(call, establish);
    } else if (client_is_obeyed(call->client) || slice_is(step, "capa")) {
        follow_step(call);
    } else if (import_sent_by(call->client)) {
        call_changing_membership(call, hear_source);
    } else {
        refuse_step(call);
    }
}

/* clang-format off */
static Command rows[] = {
    {.name = "cluster|migrateslots", .run = migrate_slots_command, .arity = -4, .since = "9.0.0",
     .reach = REACH_EVERY_DB, .flags = CHANGES_CLUSTER,
     .syntax = "SLOTSRANGE <start-slot end-slot> ... NODE node-id",
     .summary = "Starts moving slots to another node, which takes them over all at once."},
    {.name = "cluster|getslotmigrations", .run = get_migrations, .arity = 2, .since = "9.0.0",
     .flags = CHANGES_CLUSTER, .summary = "Lists the slot migrations, the newest first."},
    {.name = "cluster|cancelslotmigrations", .run = cancel_migrations, .arity = 2, .since = "9.0.0",
     .reach = REACH_EVERY_DB, .flags = CHANGES_CLUSTER,
     .summary = "Stops this node's exports of slots."},
    {.name = "cluster|syncslots", .run = sync_slots, .arity = -3, .since = "9.0.0",
     .flags = CHANGES_CLUSTER | CMD_MAY_REPLICATE, .syntax = "step ...",
     .summary = "Carries a slot migration between nodes."},
};
/* clang-format on */
COMMAND_FAMILY("cluster", rows);
