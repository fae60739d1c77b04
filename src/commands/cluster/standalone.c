/* CLUSTER and its kin outside cluster mode. Clients match the refusal to learn of the mode. */
#include "commands/common/arguments.h"

enum { SLOTS = 16384 };

static void refuse(Call *call) {
    reply_error(call->reply, "ERR This instance has cluster support disabled");
}

/* CRC-16/XMODEM. */
static uint16_t checksum(Slice bytes) {
    enum { POLYNOMIAL = 0x1021, TOP_BIT = 0x8000 };
    unsigned sum = 0;
    for (size_t i = 0; i < bytes.length; i++) {
        sum ^= (unsigned)(uint8_t)bytes.data[i] << 8;
        for (int bit = 0; bit < 8; bit++) sum = sum << 1 ^ (sum & TOP_BIT ? POLYNOMIAL : 0);
    }
    return (uint16_t)sum;
}

/* What stands in the first braces, unless that is nothing; otherwise the whole key. */
static Slice hashed_part(Slice key) {
    const char *open = memchr(key.data, '{', key.length);
    if (!open) return key;
    Slice rest = slice_from(key, (size_t)(open + 1 - key.data));
    const char *close = memchr(rest.data, '}', rest.length);
    return close && close != rest.data ? slice_head(rest, (size_t)(close - rest.data)) : key;
}

/* CLUSTER KEYSLOT key */
static void keyslot(Call *call) {
    reply_integer(call->reply, checksum(hashed_part(call->argv[2])) % SLOTS);
}

#define CHANGES (CMD_ADMIN | CMD_STALE | CMD_NO_ASYNC_LOADING)
#define IN_CLUSTER(does) "Refused. In a cluster, it " does

/* clang-format off */
static Command rows[] = {
    {.name = "asking", .run = refuse, .arity = 1, .since = "3.0.0",
     .flags = CMD_FAST, .categories = ACL_CONNECTION,
     .summary = IN_CLUSTER("follows an ASK redirect.")},
    {.name = "clusterscan", .run = refuse, .arity = -2, .since = "9.1.0",
     .flags = CMD_READONLY, .categories = ACL_KEYSPACE, .keys = {KEY_AT(1, USE_NOT_KEY)},
     .tips = TIP_VARIES " " TIP_ROUTE("special", "special"),
     .syntax = "cursor [MATCH pattern] [COUNT count] [TYPE type] [SLOT slot]",
     .summary = IN_CLUSTER("walks the keys of all nodes.")},
    CONTAINER_ROW("cluster", "3.0.0", "Brisk has no cluster mode, so all but KEYSLOT are refused."),
    {.name = "cluster|keyslot", .run = keyslot, .arity = 3, .since = "3.0.0",
     .flags = CMD_STALE, .syntax = "key", .summary = "Gives the slot that a key has in a cluster."},
    {.name = "cluster|addslots", .run = refuse, .arity = -3, .since = "3.0.0",
     .flags = CHANGES, .syntax = "slot ...", .summary = IN_CLUSTER("takes on these slots.")},
    {.name = "cluster|addslotsrange", .run = refuse, .arity = -4, .since = "7.0.0",
     .flags = CHANGES, .syntax = "<start-slot end-slot> ...",
     .summary = IN_CLUSTER("takes on these ranges of slots.")},
    {.name = "cluster|bumpepoch", .run = refuse, .arity = 2, .since = "3.0.0",
     .flags = CHANGES, .tips = TIP_VARIES,
     .summary = IN_CLUSTER("takes a new configuration epoch.")},
    {.name = "cluster|cancelslotmigrations", .run = refuse, .arity = 2, .since = "9.0.0",
     .reach = REACH_EVERY_DB,
     .flags = CHANGES, .summary = IN_CLUSTER("stops the slot migrations under way.")},
    {.name = "cluster|count-failure-reports", .run = refuse, .arity = 3, .since = "3.0.0",
     .flags = CMD_ADMIN | CMD_STALE, .tips = TIP_VARIES, .syntax = "node-id",
     .summary = IN_CLUSTER("counts the nodes that think this one down.")},
    {.name = "cluster|countkeysinslot", .run = refuse, .arity = 3, .since = "3.0.0",
     .flags = CMD_STALE, .syntax = "slot", .summary = IN_CLUSTER("counts a slot's keys.")},
    {.name = "cluster|delslots", .run = refuse, .arity = -3, .since = "3.0.0",
     .flags = CHANGES, .syntax = "slot ...", .summary = IN_CLUSTER("gives up these slots.")},
    {.name = "cluster|delslotsrange", .run = refuse, .arity = -4, .since = "7.0.0",
     .flags = CHANGES, .syntax = "<start-slot end-slot> ...",
     .summary = IN_CLUSTER("gives up these ranges of slots.")},
    {.name = "cluster|failover", .run = refuse, .arity = -2, .since = "3.0.0",
     .flags = CHANGES, .syntax = "[FORCE|TAKEOVER]",
     .summary = IN_CLUSTER("has a replica take its primary's place.")},
    {.name = "cluster|flushslot", .run = refuse, .arity = -3, .since = "9.0.0",
     .flags = CMD_WRITE | CMD_ADMIN | CMD_NO_ASYNC_LOADING, .categories = ACL_KEYSPACE,
     .syntax = "slot [ASYNC|SYNC]", .summary = IN_CLUSTER("deletes a slot's keys.")},
    {.name = "cluster|flushslots", .run = refuse, .arity = 2, .since = "3.0.0",
     .flags = CHANGES, .summary = IN_CLUSTER("gives up every slot.")},
    {.name = "cluster|forget", .run = refuse, .arity = 3, .since = "3.0.0",
     .flags = CHANGES, .syntax = "node-id",
     .summary = IN_CLUSTER("drops a node from those known.")},
    {.name = "cluster|getkeysinslot", .run = refuse, .arity = 4, .since = "3.0.0",
     .flags = CMD_STALE, .tips = TIP_VARIES, .syntax = "slot count",
     .summary = IN_CLUSTER("lists a slot's keys.")},
    {.name = "cluster|getslotmigrations", .run = refuse, .arity = 2, .since = "9.0.0",
     .flags = CHANGES, .summary = IN_CLUSTER("lists slot migrations.")},
    {.name = "cluster|help", .run = refuse, .arity = 2, .since = "5.0.0",
     .flags = CMD_ANYTIME, .summary = IN_CLUSTER("lists these subcommands.")},
    {.name = "cluster|info", .run = refuse, .arity = 2, .since = "3.0.0",
     .flags = CMD_ANYTIME, .tips = TIP_VARIES,
     .summary = IN_CLUSTER("reports the cluster's state.")},
    {.name = "cluster|links", .run = refuse, .arity = 2, .since = "7.0.0",
     .flags = CMD_STALE, .tips = TIP_VARIES,
     .summary = IN_CLUSTER("lists the links to other nodes.")},
    {.name = "cluster|meet", .run = refuse, .arity = -4, .since = "3.0.0",
     .flags = CHANGES, .syntax = "ip port [bus-port]", .summary = IN_CLUSTER("introduces a node.")},
    {.name = "cluster|migrateslots", .run = refuse, .arity = -4, .since = "9.0.0",
     .reach = REACH_EVERY_DB,
     .flags = CHANGES, .syntax = "SLOTSRANGE <start-slot end-slot> ... NODE node-id",
     .summary = IN_CLUSTER("moves slots to another node.")},
    {.name = "cluster|myid", .run = refuse, .arity = 2, .since = "3.0.0",
     .flags = CMD_ANYTIME, .summary = IN_CLUSTER("gives this node's id.")},
    {.name = "cluster|myshardid", .run = refuse, .arity = 2, .since = "7.2.0",
     .flags = CMD_ANYTIME, .tips = TIP_VARIES, .summary = IN_CLUSTER("gives this shard's id.")},
    {.name = "cluster|nodes", .run = refuse, .arity = 2, .since = "3.0.0",
     .flags = CMD_ANYTIME, .tips = TIP_VARIES, .summary = IN_CLUSTER("lists the nodes.")},
    {.name = "cluster|replicas", .run = refuse, .arity = 3, .since = "5.0.0",
     .flags = CMD_ADMIN | CMD_STALE, .tips = TIP_VARIES, .syntax = "node-id",
     .summary = IN_CLUSTER("lists a node's replicas.")},
    {.name = "cluster|replicate", .run = refuse, .arity = -3, .since = "3.0.0",
     .flags = CHANGES, .syntax = "node-id", .summary = IN_CLUSTER("follows that node.")},
    {.name = "cluster|reset", .run = refuse, .arity = -2, .since = "3.0.0",
     .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_STALE, .syntax = "[HARD|SOFT]",
     .summary = IN_CLUSTER("leaves the cluster.")},
    {.name = "cluster|saveconfig", .run = refuse, .arity = 2, .since = "3.0.0",
     .flags = CHANGES, .summary = IN_CLUSTER("writes the node's view to disk.")},
    {.name = "cluster|set-config-epoch", .run = refuse, .arity = 3, .since = "3.0.0",
     .flags = CHANGES, .syntax = "epoch", .summary = IN_CLUSTER("sets a new node's epoch.")},
    {.name = "cluster|setslot", .run = refuse, .arity = -4, .since = "3.0.0",
     .flags = CHANGES, .syntax = "slot <IMPORTING source|MIGRATING target|NODE owner|STABLE>",
     .summary = IN_CLUSTER("changes a slot's state.")},
    {.name = "cluster|shards", .run = refuse, .arity = 2, .since = "7.0.0",
     .flags = CMD_ANYTIME, .tips = TIP_VARIES, .summary = IN_CLUSTER("lists the shards.")},
    {.name = "cluster|slaves", .run = refuse, .arity = 3, .since = "3.0.0",
     .flags = CMD_ADMIN | CMD_STALE, .deprecated = true, .tips = TIP_VARIES, .syntax = "node-id",
     .summary = IN_CLUSTER("does as REPLICAS does.")},
    {.name = "cluster|slot-stats", .run = refuse, .arity = -4, .since = "8.0.0",
     .flags = CMD_ANYTIME, .tips = TIP_VARIES " request_policy:all_shards",
     .syntax = "<SLOTSRANGE start-slot end-slot|ORDERBY metric>",
     .summary = IN_CLUSTER("reports the use of slots.")},
    {.name = "cluster|slots", .run = refuse, .arity = 2, .since = "3.0.0",
     .flags = CMD_ANYTIME, .tips = TIP_VARIES,
     .summary = IN_CLUSTER("lists the nodes of each range of slots.")},
    {.name = "cluster|syncslots", .run = refuse, .arity = -3, .since = "9.0.0",
     .flags = CHANGES, .syntax = "step ...",
     .summary = IN_CLUSTER("carries a slot migration between nodes.")},
};
/* clang-format on */
COMMAND_FAMILY("cluster", rows);
