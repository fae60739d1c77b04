/* READONLY and READWRITE, which tools such as `valkey-cli --bigkeys` send before they read. A
 * replica serves reads to any client that has not asked for redirects; one that has needs READONLY.
 */
#include "engine/call.h"

static void readonly(Call *call) {
    call->client->traits |= CLIENT_READS_REPLICA;
    reply_ok(call->reply);
}

static void readwrite(Call *call) {
    call->client->traits &= ~(unsigned)CLIENT_READS_REPLICA;
    reply_ok(call->reply);
}

/* clang-format off */
#define CHOOSES 1, CMD_ANYTIME | CMD_FAST, ACL_CONNECTION, NO_KEYS, "3.0.0", ""

static Command rows[] = {
    {"readonly", readonly, CHOOSES, "Has a replica serve this client's reads, not redirect them."},
    {"readwrite", readwrite, CHOOSES, "Takes back READONLY."},
};
/* clang-format on */
COMMAND_FAMILY("cluster", rows);
