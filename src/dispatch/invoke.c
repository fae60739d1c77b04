#include "dispatch/invoke.h"

NOINLINE void invoke_timed(Call *call, size_t reply_start) {
    int64_t started = clock_monotonic_ns();
    call->command->run(call);
    int64_t duration = clock_monotonic_ns() - started;
    stats_add_timed(call->command, duration);
    commandlog_consider(call, duration, reply_position(call->reply) - reply_start);
    if (UNLIKELY(duration >= NS_PER_MS / 4)) clock_advance();
}

/* An untimed command wrote a lot. The reply writer knows since when, if that took any copying. */
NOINLINE void invoke_note_heavy_reply(const Call *call, size_t reply_start) {
    const Reply *reply = call->reply;
    bool copied = reply->large_for == reply_start && reply->large_since_ns;
    commandlog_consider(call, copied ? clock_monotonic_ns() - reply->large_since_ns : 0,
                        reply_position(reply) - reply_start);
}
