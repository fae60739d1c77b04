/* Calling a handler: every call is counted, and some are timed. */
#pragma once

#include "client/client.h"
#include "stats/commands.h"

void invoke_timed(Call *call, size_t reply_start);
void invoke_note_heavy_reply(const Call *call, size_t reply_start);

/* Returns whether it was timed. */
static ALWAYS_INLINE bool invoke(Call *call, const Command *command, Client *client) {
    CommandStats *stats = stats_of(command);
    Reply *reply = call->reply;
    size_t reply_start = reply->command_start = reply_position(reply);
    if (UNLIKELY(stats->calls >= stats->next_timed || call->raw.length >= heavy_sizes.request)) {
        invoke_timed(call, reply_start);
        return true;
    }
    command->run(call);
    BUMP(stats->calls, 1);
    client->command_count++;
    if (UNLIKELY(reply_position(reply) - reply_start >= heavy_sizes.reply)) {
        invoke_note_heavy_reply(call, reply_start);
    }
    return false;
}
