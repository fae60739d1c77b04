/* The subcommands of CLUSTER that add and remove nodes, and change this one's role. */
#include "commands/cluster/nodes.h"

#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>

#include "cluster/election.h"
#include "cluster/ownership.h"
#include "cluster/roster.h"
#include "cluster/store.h"
#include "keyspace/replace.h"
#include "notify/tracking.h"
#include "repl/role.h"
#include "repl/upstream.h"

void call_with_membership(Call *call, NodeHandler handler) {
    if (!call_is_in_cluster(call)) return;
    handler(call, bus_lock());
    bus_unlock();
}

bool call_changing_membership(Call *call, NodeHandler handler) {
    if (!call_is_in_cluster(call)) return false;
    call_with_membership(call, handler);
    effects_apply();
    return true;
}

Node *arg_node(Call *call, const Membership *self, Slice id) {
    Node *node = view_find(&self->view, id);
    if (!node) reply_errorf(call->reply, "ERR Unknown node %.*s", SLICE_PRINT(id));
    return node;
}

/* Gives an IP address its usual spelling. */
static bool normalise_ip(Slice text, char ip[NODE_IP_SIZE]) {
    if (!node_ip_is_fit(text)) return false;
    *slice_copy(ip, text) = '\0';
    int family = slice_contains(text, ':') ? AF_INET6 : AF_INET;
    struct in6_addr address;
    return inet_pton(family, ip, &address) == 1 && inet_ntop(family, &address, ip, NODE_IP_SIZE);
}

/* CLUSTER MEET ip port [bus-port] */
static void meet(Call *call, Membership *self) {
    const Slice *argv = call->argv;
    int64_t port, bus_port = 0;
    WireAddress address = {0};
    if (call->argc > 5) {
        call_fail_subcommand(call);
    } else if (!parse_int64(argv[3], &port)) {
        reply_errorf(call->reply, "ERR Invalid base port specified: %.*s", SLICE_PRINT(argv[3]));
    } else if (port <= 0 || port > HIGHEST_PORT) {
        reply_error(call->reply, "ERR Port number is out of range");
    } else if (call->argc == 5 && !parse_int64(argv[4], &bus_port)) {
        reply_errorf(call->reply, "ERR Invalid bus port specified: %.*s", SLICE_PRINT(argv[4]));
    } else if (bus_port = call->argc == 5 ? bus_port : port + BUS_PORT_DISTANCE,
               bus_port <= 0 || bus_port > HIGHEST_PORT) {
        reply_error(call->reply, "ERR Cluster bus port number is out of range");
    } else if (!normalise_ip(argv[2], address.ip)) {
        reply_errorf(call->reply, "ERR Invalid node address specified: %.*s:%.*s",
                     SLICE_PRINT(argv[2]), SLICE_PRINT(argv[3]));
    } else {
        address.port = (uint16_t)port;
        address.bus_port = (uint16_t)bus_port;
        NodeAddress node_address = machine_address_from_wire(self, &address);
        if (roster_meet(self, &node_address, true)) {
            reply_ok(call->reply);
        } else {
            reply_errorf(call->reply, "ERR A cluster can have at most %d nodes", MOST_NODES);
        }
    }
}

/* CLUSTER FORGET node-id. The news of another's FORGET may have come first. */
static void forget(Call *call, Membership *self) {
    Slice id = call->argv[2];
    if (!view_find(&self->view, id) && roster_is_banned(self, id)) {
        reply_ok(call->reply);
        return;
    }
    Node *node = arg_node(call, self, id);
    if (!node) return;
    if (node == self->view.myself) {
        reply_error(call->reply, "ERR I tried hard but I can't forget myself...");
    } else if (node == self->view.myself->primary) {
        reply_error(call->reply, "ERR Can't forget my master!");
    } else {
        roster_forget(self, node);
        reply_ok(call->reply);
    }
}

/* For a handler by which a replica may leave its shard, and so must give up the shard's data. */
static void run_and_drop_copy(Call *call, NodeHandler handler) {
    bool was_replica = role_is_replica();
    if (!call_changing_membership(call, handler) || !was_replica || role_is_replica()) return;
    bool leads_shard = bus_lock()->view.myself->slot_count; /* it has been elected just now */
    bus_unlock();
    if (leads_shard) return;
    for (int db = 0; db < database_count(); db++) database_flush(call->scope, db, true);
    tracking_flush();
    REPLICATE_AS(call, S("FLUSHALL"));
}

/* CLUSTER RESET [HARD|SOFT] */
static void reset(Call *call, Membership *self) {
    bool hard = call->argc == 3 && slice_is(call->argv[2], "hard");
    if (call->argc > 3) {
        call_fail_subcommand(call);
    } else if (call->argc == 3 && !hard && !slice_is(call->argv[2], "soft")) {
        reply_error(call->reply, ERROR_SYNTAX);
    } else if (node_is(self->view.myself, NODE_PRIMARY) && databases_have_keys()) {
        reply_error(call->reply,
                    "ERR CLUSTER RESET can't be called with master nodes containing keys");
    } else {
        roster_reset(self, hard);
        reply_ok(call->reply);
    }
}

static void reset_command(Call *call) {
    run_and_drop_copy(call, reset);
}

static void follow(Call *call, Membership *self, Node *primary) {
    const Node *myself = self->view.myself;
    if (primary == myself) {
        reply_error(call->reply, "ERR Can't replicate myself");
    } else if (node_is(primary, NODE_REPLICA | NODE_HANDSHAKE)) {
        reply_error(call->reply, "ERR I can only replicate a master, not a replica.");
    } else if (node_is(myself, NODE_PRIMARY) && (myself->slot_count || databases_have_keys())) {
        reply_error(call->reply,
                    "ERR To set a master the node must be empty and without assigned slots.");
    } else {
        if (primary != myself->primary) {
            ownership_follow(self, primary);
        } else if (upstream.halted) {
            upstream_restart();
        }
        reply_ok(call->reply);
    }
}

/* CLUSTER REPLICATE <node-id|NO ONE> */
static void replicate(Call *call, Membership *self) {
    if (call->argc == 3) {
        Node *primary = arg_node(call, self, call->argv[2]);
        if (primary) follow(call, self, primary);
    } else if (call->argc == 4 && slice_is(call->argv[2], "no") && slice_is(call->argv[3], "one")) {
        if (node_is(self->view.myself, NODE_REPLICA)) ownership_leave_shard(self);
        reply_ok(call->reply);
    } else {
        call_fail_subcommand(call);
    }
}

static void replicate_command(Call *call) {
    run_and_drop_copy(call, replicate);
}

static const char *objection_to_failover(const Node *myself, FailoverManner manner) {
    if (node_is(myself, NODE_PRIMARY)) return "ERR You should send CLUSTER FAILOVER to a replica";
    if (!myself->primary) return "ERR I'm a replica but my master is unknown to me";
    if (manner == FAILOVER_IN_STEP &&
        (node_is(myself->primary, NODE_FAILED) || !myself->primary->link))
        return "ERR Master is down or failed, please use CLUSTER FAILOVER FORCE";
    return NULL;
}

/* CLUSTER FAILOVER [FORCE|TAKEOVER]. A primary that stops adds REPLICAID node-id. */
static void failover(Call *call, Membership *self) {
    const Node *myself = self->view.myself;
    bool from_primary = client_is(call->client, CLIENT_PRIMARY), is_for_me = true;
    FailoverManner manner = FAILOVER_IN_STEP;
    for (size_t i = 2; i < call->argc; i++) {
        if (slice_is(call->argv[i], "force")) {
            manner = MAX(manner, FAILOVER_FORCED);
        } else if (slice_is(call->argv[i], "takeover")) {
            manner = FAILOVER_TAKEOVER;
        } else if (from_primary && slice_is(call->argv[i], "replicaid") && i + 1 < call->argc) {
            is_for_me = slice_equal(call->argv[++i], node_id_slice(&myself->id));
        } else {
            reply_error(call->reply, ERROR_SYNTAX);
            return;
        }
    }
    const char *objection = objection_to_failover(myself, manner);
    if (!objection && is_for_me) election_start_manually(self, manner);
    if (objection && !from_primary) {
        reply_error(call->reply, objection);
    } else {
        reply_ok(call->reply);
    }
}

static void bump_epoch(Call *call, Membership *self) {
    Buffer text = {0};
    const char *outcome = ownership_bump_epoch(self) ? "BUMPED" : "STILL";
    buffer_printf(&text, "%s %" PRIu64, outcome, self->view.myself->config_epoch);
    reply_status_slice(call->reply, buffer_slice(&text));
    buffer_free(&text);
}

/* CLUSTER SET-CONFIG-EPOCH epoch */
static void set_config_epoch(Call *call, Membership *self) {
    View *view = &self->view;
    int64_t epoch;
    if (!arg_integer(call, call->argv[2], &epoch)) return;
    if (epoch < 0) {
        reply_errorf(call->reply, "ERR Invalid config epoch specified: %" PRId64, epoch);
    } else if (view->count > 1) {
        reply_error(call->reply, "ERR The user can assign a config epoch only when the node does "
                                 "not know any other node.");
    } else if (view->myself->config_epoch) {
        reply_error(call->reply, "ERR Node config epoch is already non-zero");
    } else {
        view->myself->config_epoch = (uint64_t)epoch;
        view->current_epoch = view_highest_epoch(view);
        self->changes |= CHANGED_FILE;
        reply_ok(call->reply);
    }
}

static void save_config(Call *call, Membership *self) {
    if (store_save(self)) {
        reply_ok(call->reply);
    } else {
        reply_errorf(call->reply, "ERR error saving the cluster node config: %s", strerror(errno));
    }
}

static void help(Call *call) {
    if (call_is_in_cluster(call)) command_help(call);
}

CHANGING_COMMAND(meet)
CHANGING_COMMAND(forget)
CHANGING_COMMAND(failover)
CHANGING_COMMAND(bump_epoch)
CHANGING_COMMAND(set_config_epoch)
CHANGING_COMMAND(save_config)

/* clang-format off */
static Command rows[] = {
    CONTAINER_ROW("cluster", "3.0.0", "Shows and changes the cluster that this node is in."),
    {.name = "cluster|help", .run = help, .arity = 2, .since = "5.0.0",
     .flags = CMD_ANYTIME, .summary = "Lists these subcommands."},
    {.name = "cluster|meet", .run = meet_command, .arity = -4, .since = "3.0.0",
     .flags = CHANGES_CLUSTER, .syntax = "ip port [bus-port]",
     .summary = "Joins this node's cluster with that of another."},
    {.name = "cluster|forget", .run = forget_command, .arity = 3, .since = "3.0.0",
     .flags = CHANGES_CLUSTER, .syntax = "node-id", .summary = "Drops a node from the cluster."},
    {.name = "cluster|reset", .run = reset_command, .arity = -2, .since = "3.0.0",
     .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_STALE | CMD_EXCLUSIVE, .syntax = "[HARD|SOFT]",
     .summary = "Forgets all other nodes and all slots; HARD also takes a new id."},
    {.name = "cluster|replicate", .run = replicate_command, .arity = -3, .since = "3.0.0",
     .flags = CHANGES_CLUSTER, .syntax = "<node-id|NO ONE>",
     .summary = "Makes this node a replica of another, or an empty primary."},
    {.name = "cluster|failover", .run = failover_command, .arity = -2, .since = "3.0.0",
     .flags = CHANGES_CLUSTER, .syntax = "[FORCE|TAKEOVER]",
     .summary = "Has this replica take its primary's place."},
    {.name = "cluster|bumpepoch", .run = bump_epoch_command, .arity = 2, .since = "3.0.0",
     .flags = CHANGES_CLUSTER, .tips = TIP_VARIES,
     .summary = "Takes a configuration epoch above all others."},
    {.name = "cluster|set-config-epoch", .run = set_config_epoch_command, .arity = 3,
     .since = "3.0.0", .flags = CHANGES_CLUSTER, .syntax = "epoch",
     .summary = "Sets a new node's configuration epoch."},
    {.name = "cluster|saveconfig", .run = save_config_command, .arity = 2, .since = "3.0.0",
     .flags = CHANGES_CLUSTER, .summary = "Writes this node's view of the cluster to disk."},
};
/* clang-format on */
COMMAND_FAMILY("cluster", rows);
