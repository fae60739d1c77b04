/* CLUSTER SETSLOT, by which a slot is moved key by key. A primary's replicas carry it out first, so
 * that no failover forgets what the other shard has been told. */
#include "client/parking.h"
#include "cluster/moves.h"
#include "cluster/ownership.h"
#include "commands/cluster/nodes.h"
#include "dispatch/dispatch.h"
#include "dispatch/slot_keys.h"
#include "repl/history.h"
#include "repl/replicas.h"

#define ERROR_NO_ACTION                                                                            \
    "ERR Invalid CLUSTER SETSLOT action or number of arguments. Try CLUSTER HELP"
#define ERROR_NOT_PRIMARY "ERR Please use SETSLOT only with masters."

enum { DEFAULT_TIMEOUT_MS = 2000 };

typedef enum Action { MIGRATING, IMPORTING, NODE, STABLE, ACTIONS } Action;

typedef struct Order {
    unsigned slot;
    Action action;
    Slice node;
    int64_t timeout_ms;
    bool from_primary;
} Order;

static bool parse_order(Call *call, Order *order) {
    static const char *const actions[ACTIONS] = {"migrating", "importing", "node", "stable"};
    *order = (Order){.timeout_ms = DEFAULT_TIMEOUT_MS,
                     .from_primary = client_is(call->client, CLIENT_PRIMARY)};
    if (!arg_slot(call, call->argv[2], &order->slot)) return false;
    size_t end = 4;
    while (end < call->argc && !slice_is(call->argv[end], "timeout")) end++;
    if (end + 1 == call->argc) return call_fail(call, "ERR Missing timeout value");
    if (end < call->argc && !arg_timeout_ms(call, call->argv[end + 1], &order->timeout_ms))
        return false;
    while (order->action < ACTIONS && !slice_is(call->argv[3], actions[order->action]))
        order->action++;
    if (order->action == STABLE) return true;
    if (order->action == ACTIONS || end == 4) return call_fail(call, ERROR_NO_ACTION);
    order->node = call->argv[4];
    return true;
}

static bool is_possible(const Order *order, const View *view, Reply *reply) {
    const Node *node = view_find(view, order->node);
    unsigned slot = order->slot;
    bool owns = view->owners[slot] == view->myself;
    if (node_is(view->myself, NODE_REPLICA)) {
        reply_error(reply, ERROR_NOT_PRIMARY);
    } else if (moves_find_unfinished(MOVE_IMPORT)) {
        reply_error(reply, "ERR Slot import in progress.");
    } else if (moves_find_unfinished(MOVE_EXPORT)) {
        reply_error(reply, "ERR Slot export in progress.");
    } else if (order->action == STABLE) {
        return true;
    } else if (order->action == MIGRATING && !owns) {
        reply_errorf(reply, "ERR I'm not the owner of hash slot %u", slot);
    } else if (order->action == IMPORTING && owns) {
        reply_errorf(reply, "ERR I'm already the owner of hash slot %u", slot);
    } else if (!node || node_is(node, NODE_HANDSHAKE)) {
        reply_errorf(reply, "ERR %s node %.*s",
                     order->action == NODE ? "Unknown" : "I don't know about",
                     SLICE_PRINT(order->node));
    } else if (node_is(node, NODE_REPLICA)) {
        reply_error(reply, "ERR Target node is not a master");
    } else if (order->action != NODE && node == view->myself) {
        reply_error(reply, "ERR Target node is myself");
    } else if (order->action == NODE && owns && node != view->myself && slot_key_count(slot)) {
        reply_errorf(reply,
                     "ERR Can't assign hashslot %u to a different node while I still hold keys for "
                     "this hash slot.",
                     slot);
    } else {
        return true;
    }
    return false;
}

/* An error would end replication, so a replica passes over a node that it knows otherwise. */
static bool suits_replica(const Order *order, const View *view) {
    const Node *node = view_find(view, order->node);
    return node_is(view->myself, NODE_REPLICA) &&
           (order->action == STABLE || (node && node_is(node, NODE_PRIMARY)));
}

/* Behind the exclusive gate. */
static void carry_out(const Order *order, Reply *reply) {
    Membership *self = bus_lock();
    const View *view = &self->view;
    if (order->from_primary ? suits_replica(order, view) : is_possible(order, view, reply)) {
        Node *node = view_find(view, order->node);
        if (order->action == NODE) {
            ownership_hand_slot(self, order->slot, node);
        } else {
            ownership_set_transit(self, order->slot,
                                  (Transit){order->action == MIGRATING ? node : NULL,
                                            order->action == IMPORTING ? node : NULL});
        }
        reply_ok(reply);
    }
    bus_unlock();
    effects_apply();
}

/* Waiting for the replicas. */

typedef struct Wait {
    Parking parking;
    Timer look;
    Order order;
    int64_t offset;
    bool answered;
} Wait;

static bool takes_part(const Replica *replica) {
    return replica->knows_setslot && replica_is_online(replica);
}

static bool any_replica_is_before(int64_t offset) {
    FOR_EACH_REPLICA (replica) {
        if (takes_part(replica) && PEEK(replica->applied) < offset) return true;
    }
    return false;
}

static bool withdraw(Parking *parking) {
    Wait *wait = (Wait *)parking;
    bool claimed = !wait->answered;
    wait->answered = true;
    return claimed;
}

static void reply_timed_out(const Parking *parking, Reply *reply) {
    reply_error(reply, "NOREPLICAS Not enough good replicas to write.");
}

static void free_wait(Parking *parking) {
    timer_stop(&((Wait *)parking)->look);
    mem_free(parking);
}

static const ParkingKind kind = {withdraw, reply_timed_out, free_wait};

static void look_at_replicas(Timer *timer) {
    Wait *wait = CONTAINER_OF(timer, Wait, look);
    if (any_replica_is_before(wait->offset)) {
        timer_start(timer, 0, look_at_replicas);
        return;
    }
    uint64_t id = wait->parking.client->address.id;
    executor_enter_exclusive();
    const Client *client = client_of_this_worker(id);
    if (!client || !client->parking || client->parking->kind != &kind || !withdraw(client->parking))
        return;
    wait = (Wait *)client->parking;
    Reply answer = {.protocol = 2};
    Buffer spill = {0};
    carry_out(&wait->order, &answer);
    parking_answer(&wait->parking, reply_flatten(&answer, &spill));
    reply_clear(&answer);
    buffer_free(&spill);
}

static void wait_for_replicas(Call *call, const Order *order) {
    batch_commit(&call->scope->batch, FOR_ALL);
    Wait *wait = NEW(Wait);
    parking_start(call, &wait->parking, &kind, order->timeout_ms);
    wait->order = *order;
    if (order->action != STABLE) wait->order.node = wait->parking.argv[4];
    wait->offset = history_offset();
    replicas_ask_for_offsets();
    timer_start(&wait->look, 0, look_at_replicas);
}

/* CLUSTER SETSLOT slot <IMPORTING source|MIGRATING target|NODE owner|STABLE> [TIMEOUT ms] */
static void setslot(Call *call) {
    Order order;
    if (!call_is_in_cluster(call) || !parse_order(call, &order)) return;
    if (!order.from_primary) {
        bool possible = is_possible(&order, &bus_lock()->view, call->reply);
        bus_unlock();
        if (!possible) return;
        if (any_replica_is_before(INT64_MAX)) {
            call_record(call, call->scope->db, FOR_REPLICAS);
            if (call_may_block(call)) {
                wait_for_replicas(call, &order);
                return;
            }
        }
    }
    carry_out(&order, call->reply);
}

/* clang-format off */
static Command rows[] = {
    {.name = "cluster|setslot", .run = setslot, .arity = -4, .since = "3.0.0",
     .flags = CHANGES_CLUSTER | CMD_MAY_REPLICATE,
     .syntax = "slot <IMPORTING source|MIGRATING target|NODE owner|STABLE> [TIMEOUT milliseconds]",
     .summary = "Opens a slot for moving, gives it to a node, or closes it."},
};
/* clang-format on */
COMMAND_FAMILY("cluster", rows);
