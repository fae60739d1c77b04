#include "dispatch/invoke.h"

#include "client/parking.h"
#include "client/share.h"
#include "dispatch/key_sampling.h"
#include "stats/key_profile.h"
#include "stats/slots.h"
#include "stats/stalls.h"

/* A write that takes this long may have made a key much bigger. */
enum { UNUSUAL_NS = 20 * NS_PER_US };

/* `charged_ns` includes the untimed calls that this one stands for. */
static void account(const Call *call, int64_t duration_ns, int64_t charged_ns, size_t reply_start) {
    if (!(call->flags & CALL_NESTED)) {
        share_charge(call->client, charged_ns);
        slot_stats_add(call->client->slot, 0, 0, charged_ns);
    }
    commandlog_consider(call, client_as_caller(call->client), duration_ns,
                        reply_position(call->reply) - reply_start);
    if (UNLIKELY(duration_ns >= SUSPECT_NS)) {
        stalls_suspect_command(call, call->client->peer_name, call->client->name, duration_ns);
        clock_advance();
    }
}

NOINLINE void invoke_timed(Call *call, size_t reply_start) {
    int64_t started = clock_monotonic_ns();
    call->command->run(call);
    if (UNLIKELY(call->flags & CALL_ABANDONED)) return;
    int64_t duration = clock_monotonic_ns() - started;
    if (UNLIKELY(key_profile_state == PROFILE_RUNNING)) {
        key_profile_charge(call, duration, reply_position(call->reply) - reply_start);
    }
    if (UNLIKELY(call->flags & CALL_WAITING)) {
        call->client->parking->spent_ns = duration;
        key_sampling_timed(call, 1, false);
        return;
    }
    const CommandStats *stats = stats_of(call->command);
    uint64_t earlier_ns = stats->sampled_ns;
    if (UNLIKELY(call->raw.length >= heavy_sizes.request)) {
        stats_add_out_of_turn(call->command, duration);
        key_sampling_timed(call, 1, true);
    } else {
        key_sampling_timed(call, stats_add_timed(call->command, duration), duration >= UNUSUAL_NS);
    }
    call->client->command_count++;
    account(call, duration, (int64_t)(stats->sampled_ns - earlier_ns), reply_start);
}

NOINLINE void invoke_review(const Call *call, size_t reply_start) {
    int64_t duration = strained_since_ns ? clock_monotonic_ns() - strained_since_ns : 0;
    key_sampling_unusual(call);
    account(call, duration, duration, reply_start);
}
