/* Calling a handler: every call is counted, and some are timed. */
#pragma once

#include "base/strain.h"
#include "client/client.h"
#include "stats/commands.h"

void invoke_timed(Call *call, size_t reply_start);

/* After an untimed call that strained, or wrote a lot. */
void invoke_review(const Call *call, size_t reply_start);

/* Returns whether the clock may have been advanced. `all_stats` are this worker's. */
static ALWAYS_INLINE bool invoke(Call *call, const Command *command, CommandStats *all_stats,
                                 size_t *reply_size) {
    CommandStats *stats = &all_stats[command->id];
    size_t reply_start = reply_position(call->reply);
    if (UNLIKELY(stats->calls >= stats->next_timed || call->raw.length >= heavy_sizes.request)) {
        invoke_timed(call, reply_start);
        *reply_size = reply_position(call->reply) - reply_start;
        return true;
    }
    strained_since_ns = 0;
    command->run(call);
    BUMP(stats->calls, 1);
    call->client->command_count++;
    *reply_size = reply_position(call->reply) - reply_start;
    if (LIKELY(!strained_since_ns && *reply_size < heavy_sizes.reply)) return false;
    invoke_review(call, reply_start);
    return true;
}
