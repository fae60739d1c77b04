/* The subcommands of CLUSTER that describe it. They leave the gate open. */
#include <stdlib.h>

#include "cluster/failure.h"
#include "cluster/nodes_file.h"
#include "cluster/routing_table.h"
#include "commands/cluster/nodes.h"
#include "config/cluster.h"
#include "config/textfile.h"
#include "report/info.h"

static void info_command(Call *call) {
    if (!call_is_in_cluster(call)) return;
    Buffer text = {0};
    info_write(&text, &S("cluster_info"), 1);
    Slice figures = buffer_slice(&text), title;
    textfile_next_line(&figures, &title);
    reply_verbatim(call->reply, figures);
    buffer_free(&text);
}

static void my_id(Call *call, Membership *self) {
    reply_text(call->reply, self->view.myself->id.text);
}

static void my_shard_id(Call *call, Membership *self) {
    reply_text(call->reply, self->view.myself->shard.text);
}

/* CLUSTER COUNT-FAILURE-REPORTS node-id */
static void count_failure_reports(Call *call, Membership *self) {
    Node *node = arg_node(call, self, call->argv[2]);
    if (node) reply_integer(call->reply, (int64_t)failure_count_reports(self, node));
}

static void describe(Buffer *out, const Call *call, const Membership *self, const Node *node) {
    Endpoint endpoint = node_endpoint(node);
    nodes_file_describe(out, &self->view, node, endpoint_ip(&endpoint, call->client),
                        endpoint_port(&endpoint, call->client), self->unix_lead);
}

static void nodes(Call *call, Membership *self) {
    Buffer text = {0};
    for (size_t i = 0; i < self->view.count; i++) {
        describe(&text, call, self, self->view.nodes[i]);
        buffer_append_byte(&text, '\n');
    }
    reply_verbatim(call->reply, buffer_slice(&text));
    buffer_free(&text);
}

/* CLUSTER REPLICAS node-id */
static void replicas_of(Call *call, Membership *self) {
    const Node *node = arg_node(call, self, call->argv[2]);
    if (!node) return;
    if (node_is(node, NODE_REPLICA)) {
        reply_error(call->reply, "ERR The specified node is not a master");
        return;
    }
    ReplyGap gap = reply_leave_gap(call->reply);
    size_t count = 0;
    FOR_EACH_REPLICA_OF (replica, node) {
        Buffer line = {0};
        describe(&line, call, self, replica);
        reply_bulk(call->reply, buffer_slice(&line));
        buffer_free(&line);
        count++;
    }
    reply_fill_array(call->reply, gap, count);
}

static int64_t offset_of(const Membership *self, const Node *node) {
    return node == self->view.myself ? self->offset : node->offset;
}

/* CLUSTER SLOTS. */

static void reply_server(Call *call, const Node *node) {
    Reply *reply = call->reply;
    Endpoint endpoint = node_endpoint(node);
    EndpointType type = (EndpointType)cluster_settings.endpoint_type;
    reply_array(reply, 4);
    if (type == ENDPOINT_UNKNOWN) {
        reply_null(reply);
    } else {
        reply_text(reply, endpoint_host(&endpoint, call->client));
    }
    reply_integer(reply, endpoint_port(&endpoint, call->client));
    reply_text(reply, node->id.text);

    const char *zone = node_profile(node)->labels[LABEL_ZONE].data;
    bool adds_ip = type != ENDPOINT_IP, adds_name = type != ENDPOINT_HOSTNAME && *endpoint.hostname;
    reply_map(reply, (size_t)adds_ip + adds_name + (*zone != 0));
    if (adds_ip) reply_text_field(reply, "ip", slice_of(endpoint_ip(&endpoint, call->client)));
    if (adds_name) reply_text_field(reply, "hostname", slice_of(endpoint.hostname));
    if (*zone) reply_text_field(reply, "availability-zone", slice_of(zone));
}

static bool serves_reads(const Membership *self, const Node *replica) {
    return !node_is(replica, NODE_FAILED) && offset_of(self, replica);
}

static void slots(Call *call, Membership *self) {
    ReplyGap gap = reply_leave_gap(call->reply);
    size_t runs = 0;
    for (unsigned first = 0, last; first < SLOT_COUNT; first = last + 1) {
        last = view_run_end(&self->view, first);
        const Node *owner = self->view.owners[first];
        if (!owner) continue;
        size_t servers = 1;
        FOR_EACH_REPLICA_OF (replica, owner) servers += serves_reads(self, replica);
        reply_array(call->reply, 2 + servers);
        reply_integer(call->reply, first);
        reply_integer(call->reply, last);
        reply_server(call, owner);
        FOR_EACH_REPLICA_OF (replica, owner) {
            if (serves_reads(self, replica)) reply_server(call, replica);
        }
        runs++;
    }
    reply_fill_array(call->reply, gap, runs);
}

/* CLUSTER SHARDS. */

static const char *health_of(const Membership *self, const Node *node) {
    if (node_is(node, NODE_FAILED)) return "fail";
    return node_is(node, NODE_REPLICA) && !offset_of(self, node) ? "loading" : "online";
}

static void reply_member(Call *call, const Membership *self, const Node *node) {
    enum { ALWAYS_GIVEN = 6 };
    Reply *reply = call->reply;
    Endpoint endpoint = node_endpoint(node);
    const char *zone = node_profile(node)->labels[LABEL_ZONE].data;
    reply_map(reply, (size_t)ALWAYS_GIVEN + (endpoint.port != 0) + (endpoint.tls_port != 0) +
                         (*endpoint.hostname != 0) + (*zone != 0));
    reply_text_field(reply, "id", slice_of(node->id.text));
    if (endpoint.port) reply_number_field(reply, "port", endpoint.port);
    if (endpoint.tls_port) reply_number_field(reply, "tls-port", endpoint.tls_port);
    reply_text_field(reply, "ip", slice_of(endpoint_ip(&endpoint, call->client)));
    reply_text_field(reply, "endpoint", slice_of(endpoint_host(&endpoint, call->client)));
    if (*endpoint.hostname) reply_text_field(reply, "hostname", slice_of(endpoint.hostname));
    reply_text_field(reply, "role", slice_of(node_is(node, NODE_REPLICA) ? "replica" : "master"));
    reply_number_field(reply, "replication-offset", offset_of(self, node));
    reply_text_field(reply, "health", slice_of(health_of(self, node)));
    if (*zone) reply_text_field(reply, "availability-zone", slice_of(zone));
}

static void reply_shard(Call *call, const Membership *self, Node *const *members, size_t count) {
    Reply *reply = call->reply;
    reply_map(reply, 3);
    reply_text(reply, "slots");
    ReplyGap gap = reply_leave_gap(reply);
    size_t ends = 0;
    for (size_t i = 0; i < count; i++) {
        SlotSet owned;
        node_slots(members[i], &owned);
        for (unsigned first = 0, last; (first = slot_set_next(&owned, first)) < SLOT_COUNT;
             first = last + 1, ends += 2) {
            last = view_run_end(&self->view, first);
            reply_integer(reply, first);
            reply_integer(reply, last);
        }
    }
    reply_fill_array(reply, gap, ends);
    reply_text(reply, "nodes");
    reply_array(reply, count);
    for (size_t i = 0; i < count; i++) reply_member(call, self, members[i]);
    reply_text_field(reply, "id", slice_of(members[0]->shard.text));
}

/* In each shard, whoever has its slots comes first. */
static int compare_by_shard(const void *left, const void *right) {
    const Node *a = *(Node *const *)left, *b = *(Node *const *)right;
    int order = node_id_compare(&a->shard, &b->shard);
    if (!order) order = b->slot_count - a->slot_count;
    return order ? order : node_id_compare(&a->id, &b->id);
}

static void shards(Call *call, Membership *self) {
    Node **members = mem_alloc(self->view.count * sizeof(Node *));
    size_t count = 0, shard_count = 0;
    FOR_EACH_NODE (node, &self->view) {
        if (!node_is(node, NODE_HANDSHAKE)) members[count++] = node;
    }
    qsort(members, count, sizeof(Node *), compare_by_shard);
    ReplyGap gap = reply_leave_gap(call->reply);
    for (size_t first = 0, end = 0; first < count; first = end, shard_count++) {
        while (end < count && nodes_share_shard(members[first], members[end])) end++;
        reply_shard(call, self, members + first, end - first);
    }
    reply_fill_array(call->reply, gap, shard_count);
    mem_free(members);
}

/* CLUSTER LINKS. */

static void reply_link(Reply *reply, const Membership *self, const BusLink *link) {
    size_t unsent = bus_unsent_bytes(link);
    reply_map(reply, 6);
    reply_text_field(reply, "direction", slice_of(link->inbound ? "from" : "to"));
    reply_text_field(reply, "node", slice_of(link->node->id.text));
    reply_number_field(reply, "create-time", link->created_at + self->unix_lead);
    reply_text_field(reply, "events", slice_of(unsent ? "rw" : "r"));
    reply_number_field(reply, "send-buffer-allocated", (int64_t)bus_queue_bytes(link));
    reply_number_field(reply, "send-buffer-used", (int64_t)unsent);
}

static void links(Call *call, Membership *self) {
    size_t count = 0;
    FOR_EACH_NODE (node, &self->view) count += (node->link != NULL) + (node->inbound_link != NULL);
    reply_array(call->reply, count);
    FOR_EACH_NODE (node, &self->view) {
        if (node->link) reply_link(call->reply, self, node->link);
        if (node->inbound_link) reply_link(call->reply, self, node->inbound_link);
    }
}

READING_COMMAND(my_id)
READING_COMMAND(my_shard_id)
READING_COMMAND(count_failure_reports)
READING_COMMAND(nodes)
READING_COMMAND(replicas_of)
READING_COMMAND(slots)
READING_COMMAND(shards)
READING_COMMAND(links)

/* clang-format off */
static Command rows[] = {
    {.name = "cluster|info", .run = info_command, .arity = 2, .since = "3.0.0",
     .flags = CMD_ANYTIME, .tips = TIP_VARIES, .summary = "Reports the cluster's state."},
    {.name = "cluster|myid", .run = my_id_command, .arity = 2, .since = "3.0.0",
     .flags = CMD_ANYTIME, .summary = "Gives this node's id."},
    {.name = "cluster|myshardid", .run = my_shard_id_command, .arity = 2, .since = "7.2.0",
     .flags = CMD_ANYTIME, .tips = TIP_VARIES, .summary = "Gives the id of this node's shard."},
    {.name = "cluster|count-failure-reports", .run = count_failure_reports_command, .arity = 3,
     .since = "3.0.0", .flags = CMD_ADMIN | CMD_STALE, .tips = TIP_VARIES, .syntax = "node-id",
     .summary = "Counts the other voters that think a node down."},
    {.name = "cluster|nodes", .run = nodes_command, .arity = 2, .since = "3.0.0",
     .flags = CMD_ANYTIME, .tips = TIP_VARIES, .summary = "Lists the nodes, one on each line."},
    {.name = "cluster|replicas", .run = replicas_of_command, .arity = 3, .since = "5.0.0",
     .flags = CMD_ADMIN | CMD_STALE, .tips = TIP_VARIES, .syntax = "node-id",
     .summary = "Lists a node's replicas."},
    {.name = "cluster|slaves", .run = replicas_of_command, .arity = 3, .since = "3.0.0",
     .flags = CMD_ADMIN | CMD_STALE, .deprecated = true, .tips = TIP_VARIES, .syntax = "node-id",
     .summary = "The older name of REPLICAS."},
    {.name = "cluster|slots", .run = slots_command, .arity = 2, .since = "3.0.0",
     .flags = CMD_ANYTIME, .tips = TIP_VARIES,
     .summary = "Lists the nodes that serve each range of slots."},
    {.name = "cluster|shards", .run = shards_command, .arity = 2, .since = "7.0.0",
     .flags = CMD_ANYTIME, .tips = TIP_VARIES,
     .summary = "Lists the shards, with their slots and nodes."},
    {.name = "cluster|links", .run = links_command, .arity = 2, .since = "7.0.0",
     .flags = CMD_STALE, .tips = TIP_VARIES, .summary = "Lists the links to other nodes."},
};
/* clang-format on */
COMMAND_FAMILY("cluster", rows);
