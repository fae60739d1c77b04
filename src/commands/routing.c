/* READONLY and READWRITE, which tools such as `valkey-cli --bigkeys` send before they read. A
 * replica serves reads to any client that has not asked for redirects, so they change nothing. */
#include "engine/call.h"

static void acknowledge(Call *call) {
    reply_ok(call->reply);
}

/* clang-format off */
#define CHOOSES 1, CMD_ANYTIME | CMD_FAST, ACL_CONNECTION, NO_KEYS, "3.0.0", ""

static Command rows[] = {
    {"readonly", acknowledge, CHOOSES, "Says that this client will read from a replica. Has no effect."},
    {"readwrite", acknowledge, CHOOSES, "Takes back READONLY. Has no effect."},
};
/* clang-format on */
COMMAND_FAMILY("cluster", rows);
