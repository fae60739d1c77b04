/* READONLY and READWRITE, which tools such as `valkey-cli --bigkeys` send before they read. A
 * replica serves reads to any client that has not asked for redirects; one that has needs READONLY.
 */
#include "call/call.h"
#include "client/client.h"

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
    {.name = "readonly", .run = readonly, .arity = 1, .since = "3.0.0",
     .flags = CMD_ANYTIME | CMD_FAST, .categories = ACL_CONNECTION,
     .summary = "Has a replica serve this client's reads, not redirect them."},
    {.name = "readwrite", .run = readwrite, .arity = 1, .since = "3.0.0",
     .flags = CMD_ANYTIME | CMD_FAST, .categories = ACL_CONNECTION,
     .summary = "Takes back READONLY."},
};
/* clang-format on */
COMMAND_FAMILY("cluster", rows);
