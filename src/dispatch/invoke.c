#include "dispatch/invoke.h"

#include "client/parking.h"
#include "client/share.h"

NOINLINE void invoke_timed(Call *call, size_t reply_start) {
    int64_t started = clock_monotonic_ns();
    call->command->run(call);
    int64_t duration = clock_monotonic_ns() - started;
    Client *client = call->client;
    if (UNLIKELY(call->flags & CALL_WAITING)) {
        client->parking->spent_ns = duration;
        return;
    }
    const CommandStats *stats = stats_of(call->command);
    uint64_t earlier_ns = stats->sampled_ns;
    stats_add_timed(call->command, duration);
    client->command_count++;
    if (!(call->flags & CALL_NESTED))
        share_charge(client, (int64_t)(stats->sampled_ns - earlier_ns));
    commandlog_consider(call, client_as_caller(client), duration,
                        reply_position(call->reply) - reply_start);
    if (UNLIKELY(duration >= NS_PER_MS / 4)) clock_advance();
}

/* An untimed command wrote a lot. The reply writer knows since when, if that took any copying. */
NOINLINE void invoke_note_heavy_reply(const Call *call, size_t reply_start) {
    const Reply *reply = call->reply;
    bool copied = reply->large_for == reply_start && reply->large_since_ns;
    commandlog_consider(call, client_as_caller(call->client),
                        copied ? clock_monotonic_ns() - reply->large_since_ns : 0,
                        reply_position(reply) - reply_start);
}
