/* The command that rewrites the append-only file. */
#include "persist/aof.h"

#include "call/call.h"
#include "persist/aof_rewrite.h"

static void bgrewriteaof(Call *call) {
    if (rewrite_is_running()) {
        reply_error(call->reply, "ERR Background append only file rewriting already in progress");
        return;
    }
    switch (aof_rewrite()) {
    case REWRITE_STARTED:
        reply_status(call->reply, "Background append only file rewriting started");
        break;
    case REWRITE_SCHEDULED:
        reply_status(call->reply, "Background append only file rewriting scheduled");
        break;
    case REWRITE_FAILED:
        reply_error(call->reply, "ERR The rewrite could not start. The log has the reason.");
        break;
    }
}

/* clang-format off */
static Command rows[] = {
    {.name = "bgrewriteaof", .run = bgrewriteaof, .arity = 1, .since = "1.0.0",
     .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_NO_ASYNC_LOADING | CMD_EXCLUSIVE,
     .summary = "Replaces the append-only file with a shorter one, while the server goes on."},
};
/* clang-format on */
COMMAND_FAMILY("server", rows);
