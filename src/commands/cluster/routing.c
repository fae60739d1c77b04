/* How a client asks to be routed. Tools such as `valkey-cli --bigkeys` send READONLY before they
 * read, in any mode. Outside a cluster, a replica serves reads to any client that has not asked for
 * redirects; one that has needs READONLY. */
#include "client/client.h"
#include "commands/common/arguments.h"

static void asking(Call *call) {
    if (!call_is_in_cluster(call)) return;
    client_set(call->client, CLIENT_ASKING);
    reply_ok(call->reply);
}

static void readonly(Call *call) {
    call->client->traits |= CLIENT_READS_REPLICA;
    reply_ok(call->reply);
}

static void readwrite(Call *call) {
    call->client->traits &= ~(unsigned)CLIENT_READS_REPLICA;
    reply_ok(call->reply);
}

/* clang-format off */
static Command rows[] = {
    {.name = "asking", .run = asking, .arity = 1, .since = "3.0.0",
     .flags = CMD_FAST, .categories = ACL_CONNECTION,
     .summary = "Lets the next command or transaction follow an ASK redirect."},
    {.name = "readonly", .run = readonly, .arity = 1, .since = "3.0.0",
     .flags = CMD_ANYTIME | CMD_FAST, .categories = ACL_CONNECTION,
     .summary = "Has a replica serve this client's reads, not redirect them."},
    {.name = "readwrite", .run = readwrite, .arity = 1, .since = "3.0.0",
     .flags = CMD_ANYTIME | CMD_FAST, .categories = ACL_CONNECTION,
     .summary = "Takes back READONLY."},
};
/* clang-format on */
COMMAND_FAMILY("cluster", rows);
