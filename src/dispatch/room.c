#include "dispatch/room.h"

#include "base/background.h"
#include "client/share.h"
#include "dispatch/reject.h"
#include "executor/executor.h"
#include "keyspace/compaction.h"
#include "keyspace/evict.h"
#include "stats/latency.h"

enum {
    /* Free pages are kept for reuse only while they add less than this to the limit. */
    SPARE_SHARE = 64,
    LEAST_SPARE = 24 * 1024 * 1024,
    PURGE_CHECK_MS = 10,
    /* A write may only replace a value, so no more than this of the limit is evicted on a guess. */
    FORESIGHT_SHARE = 512,
};

static _Thread_local int64_t next_purge_check;
static _Atomic bool purging;

/* Giving memory back. */

static void purge(void *unused) {
    mem_purge(true);
    purging = false;
}

/* Small and large blocks can't use each other's pages, so when sizes shift, the usual second or two
 * before free pages are returned would be too long. */
static void purge_if_over(size_t limit, int64_t now_ms) {
    if (now_ms < next_purge_check) return;
    next_purge_check = now_ms + PURGE_CHECK_MS;
    size_t active = mem_allocator_use().active;
    if (mem_resident() <= MAX(limit, active) + MAX(limit / SPARE_SHARE, LEAST_SPARE)) return;
    if (!atomic_exchange(&purging, true)) background_run(purge, NULL);
}

/* Making room. */

static bool limit_applies(void) {
    unsigned holds = expiry_holds;
    if (!memory_settings.replica_ignores_limit) holds &= ~(unsigned)HOLD_REPLICA;
    return memory_settings.limit && !holds && !server_is_busy();
}

static void note_excess(bool exceeded) {
    if (exceeded == (gauge_value(GAUGE_EVICTION_EXCEEDED_SINCE_MS) != 0)) return;
    int64_t now = clock_monotonic_ms();
    int64_t since = gauge_exchange(GAUGE_EVICTION_EXCEEDED_SINCE_MS, exceeded ? now : 0);
    if (since) counter_add(COUNT_EVICTION_EXCEEDED_MS, (uint64_t)MAX(now - since, 0));
}

/* The deletions are the server's own, whichever client's command is waiting for them. */
static EvictionResult evict_as_server(size_t wanted, EvictionCause cause) {
    Scope *scope = this_executor->scope;
    Call *waiting = this_executor->call;
    int64_t started = clock_monotonic_ns();
    this_executor->call = NULL;
    EvictionResult result = evict(scope, wanted, cause);
    this_executor->call = waiting;
    latency_record_job("eviction-cycle", started);
    purge_if_over((size_t)memory_settings.limit, started / NS_PER_MS);
    return result;
}

static NOINLINE EvictionResult make_room(size_t wanted, EvictionCause cause) {
    if (!limit_applies()) return EVICTION_DONE;
    bool keeps_all = memory_settings.policy == POLICY_NO_EVICTION || data_settings.import_mode;
    EvictionResult result = keeps_all ? EVICTION_IMPOSSIBLE : evict_as_server(wanted, cause);
    note_excess(result != EVICTION_DONE && evict_is_needed(0));
    return result;
}

/* The time goes on the share of the window's last client, which is the one that has more to run. */
static NOINLINE void work_for(const Call *last, size_t wanted, bool grows) {
    int64_t started = clock_monotonic_ns();
    if (evict_is_needed(wanted)) make_room(wanted, grows ? EVICT_FOR_WRITES : EVICT_FOR_READS);
    if (grows && !server_is_busy() && compaction_is_behind()) compaction_catch_up(last->scope);
    share_charge_ahead(last->client, clock_monotonic_ns() - started);
}

void room_prepare(const Call *first, const Call *end) {
    size_t expected = 0;
    for (const Call *call = first; call < end; call++) {
        if (call->command->flags & CMD_MAY_GROW) expected += call->raw.length;
    }
    bool grows = expected > 0;
    size_t wanted = MIN(expected, (size_t)memory_settings.limit / FORESIGHT_SHARE);
    if ((grows && compaction_is_behind()) || evict_is_needed(wanted))
        work_for(end - 1, wanted, grows);
}

size_t room_ceiling(void) {
    this_executor->scope->began_full = false;
    return limit_applies() ? (size_t)memory_settings.limit + evict_uncounted_bytes() : SIZE_MAX;
}

bool room_admit(Call *call, unsigned flags) {
    EvictionCause cause = flags & CMD_MAY_GROW ? EVICT_FOR_WRITES : EVICT_FOR_READS;
    call->scope->began_full =
        memory_settings.limit && evict_is_needed(0) && make_room(0, cause) == EVICTION_IMPOSSIBLE;
    return room_admit_nested(call, flags);
}

bool room_admit_nested(Call *call, unsigned flags) {
    return LIKELY(!call->scope->began_full) || !(flags & CMD_DENYOOM) || !memory_settings.limit ||
           call_reject(call, "OOM command not allowed when used memory > 'maxmemory'.");
}

bool room_tend(void) {
    if (memory_settings.limit) purge_if_over((size_t)memory_settings.limit, clock_monotonic_ms());
    bool exceeded = limit_applies() && evict_is_needed(0);
    if (!exceeded) note_excess(false);
    return exceeded && make_room(0, EVICT_BETWEEN_COMMANDS) == EVICTION_UNFINISHED;
}
