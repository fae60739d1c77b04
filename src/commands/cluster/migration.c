/* The subcommands of CLUSTER for atomic slot migration, which this server takes no part in. */
#include "client/client.h"
#include "commands/common/arguments.h"

static void refuse(Call *call) {
    if (call_is_in_cluster(call))
        reply_error(call->reply,
                    "ERR Atomic slot migration is not supported; move slots key by key");
}

/* CLUSTER SYNCSLOTS step ... A Redis primary sends its replicas hints that they can do without. */
static void sync_slots(Call *call) {
    if (client_is(call->client, CLIENT_PRIMARY) && slice_is(call->argv[2], "conf")) {
        reply_ok(call->reply);
    } else {
        refuse(call);
    }
}

#define CHANGES (CMD_ADMIN | CMD_STALE | CMD_NO_ASYNC_LOADING)

/* clang-format off */
static Command rows[] = {
    {.name = "cluster|migrateslots", .run = refuse, .arity = -4, .since = "9.0.0",
     .reach = REACH_EVERY_DB,
     .flags = CHANGES, .syntax = "SLOTSRANGE <start-slot end-slot> ... NODE node-id",
     .summary = "Refused. It would move slots to another node."},
    {.name = "cluster|getslotmigrations", .run = refuse, .arity = 2, .since = "9.0.0",
     .flags = CHANGES, .summary = "Refused. It would list slot migrations."},
    {.name = "cluster|cancelslotmigrations", .run = refuse, .arity = 2, .since = "9.0.0",
     .reach = REACH_EVERY_DB,
     .flags = CHANGES, .summary = "Refused. It would stop the slot migrations under way."},
    {.name = "cluster|syncslots", .run = sync_slots, .arity = -3, .since = "9.0.0",
     .flags = CHANGES, .syntax = "step ...",
     .summary = "Refused. It would carry a slot migration between nodes."},
};
/* clang-format on */
COMMAND_FAMILY("cluster", rows);
