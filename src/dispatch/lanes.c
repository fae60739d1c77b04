#include "dispatch/lanes.h"

#include <stdatomic.h>

#include "base/lock.h"
#include "client/share.h"
#include "config/memory.h"
#include "dispatch/dispatch.h"
#include "dispatch/stretch.h"
#include "stats/commands.h"

enum { LONGEST_REST = 16 }; /* turns */

/* The link's worker sets it up, and then opens the lanes by zeroing `next_lane`. */
static struct {
    Stretch stretch;
    const Client *primary;
    _Atomic bool has_failed;
    Buffer failed_name, failure;
    CACHE_ALIGNED _Atomic uint32_t next_lane;
    _Atomic uint32_t unfinished;
    _Atomic bool invited[MOST_WORKERS];
} shared = {.next_lane = LANES};

static unsigned turns_to_rest, latest_rest;
static size_t input_tried_in_vain;

/* Stands for the primary's own client, to which only its worker may write. */
static _Thread_local const Client *running_as;

/* Running lanes, on any worker. */

static void run_lane(size_t lane, Client *client, Window *window) {
    const Stretch *stretch = &shared.stretch;
    const char *end = stretch->requests.data + stretch->requests.length;
    for (size_t i = stretch->lane_starts[lane]; i < stretch->lane_starts[lane + 1];) {
        const char *request = stretch->requests.data + stretch->offsets[i];
        /* A lane's requests lie far apart, and most likely in another core's cache. */
        const char *coming = stretch->requests.data + stretch->offsets[i + LANE_LOOKAHEAD];
        PREFETCH(coming);
        PREFETCH(coming + CACHE_LINE - 1);
        Slice *argv = window->arguments + window->arguments_used;
        size_t argc, room = WINDOW_ARGUMENTS - window->arguments_used;
        const char *next = request_parse_quick(request, end, argv, room, &argc);
        if (next) {
            call_prepare(&window->calls[window->count++], this_executor->scope, client, argv, argc,
                         (Slice){request, (size_t)(next - request)}, 0);
            window->arguments_used += argc;
            i++;
        }
        if (next && window->count < WINDOW_CALLS && i < stretch->lane_starts[lane + 1]) continue;
        dispatch_lane(window);
        reply_advance(&client->reply, reply_unsent(&client->reply));
    }
}

static bool take_lane(uint32_t *lane) {
    *lane = shared.next_lane;
    while (*lane < LANES && !atomic_compare_exchange_weak(&shared.next_lane, lane, *lane + 1))
        continue;
    return *lane < LANES;
}

/* Returns how many it ran. They count as unfinished until the caller says otherwise, so the stretch
 * stays the same one. */
static uint32_t run_free_lanes(void) {
    uint32_t lane, count = 0;
    if (!take_lane(&lane)) return 0;
    const Client *primary = shared.primary;
    Client client = {.states = CLIENT_PRIMARY,
                     .db = primary->db,
                     .reply.protocol = primary->reply.protocol,
                     .address = primary->address,
                     .slot = NO_SLOT,
                     .name = primary->name,
                     .peer_name = primary->peer_name,
                     .user = primary->user};
    Window window;
    window.count = window.arguments_used = 0;
    running_as = &client;
    locks_join(primary->address.executor->index);
    do {
        chaos_stumble();
        run_lane(lane, &client, &window);
        count++;
    } while (take_lane(&lane));
    locks_join(this_executor->index);
    running_as = NULL;
    reply_clear(&client.reply);
    return count;
}

static void help(uint64_t unused, Slice content) {
    shared.invited[this_executor->index] = false;
    uint32_t count = run_free_lanes();
    if (count && atomic_fetch_sub(&shared.unfinished, count) == count)
        futex_wake(&shared.unfinished, 1);
}

bool lanes_note_error(const Call *call, Slice message) {
    if (call->client != running_as) return false;
    if (atomic_exchange(&shared.has_failed, true)) return true;
    buffer_append(&shared.failed_name, call->argv[0]);
    buffer_append(&shared.failure, message);
    return true;
}

/* The link's worker. */

static void run_all_lanes(void) {
    shared.unfinished = LANES;
    shared.next_lane = 0;
    for (size_t step = 1; step < MIN(executor_count(), LANES); step++) {
        Executor *other = executor_at((this_executor->index + step) % executor_count());
        if (!atomic_exchange(&shared.invited[other->index], true))
            executor_post_task(other, help, 0, (Slice){0});
    }
    shared.unfinished -= run_free_lanes();
    for (int spin = 0; spin < SPIN_LIMIT && shared.unfinished; spin++) spin_pause();
    for (uint32_t left; (left = shared.unfinished);) futex_wait(&shared.unfinished, left);
}

static COLD void report_failure(Client *primary) {
    Slice name = buffer_slice(&shared.failed_name);
    replication_hooks.failed(&(Call){.argv = &name, .argc = 1, .client = primary},
                             buffer_slice(&shared.failure));
    buffer_free(&shared.failed_name);
    buffer_free(&shared.failure);
    shared.has_failed = false;
}

static void count_stretch(const Stretch *stretch, Client *primary) {
    size_t commands = stretch->lane_starts[LANES] + 2 * stretch->transactions;
    primary->command_count += commands;
    counter_add(COUNT_REPLICATED_IN_LANES, commands);
    if (!stretch->transactions) return;
    BUMP(stats_of(stretch->opening)->calls, stretch->transactions);
    BUMP(stats_of(stretch->closing)->calls, stretch->transactions);
}

/* Could anything tell in which order the writes ran, or want to come between them? */
static bool order_matters(void) {
    enum {
        OF_NO_WRITE = EVENT_EXPIRED | EVENT_EVICTED | EVENT_MISS | EVENT_BY_KEY | EVENT_BY_NAME
    };
    return server_states || capture_is_running || keyspace_has_listeners() ||
           (data_settings.events & ~(unsigned)OF_NO_WRITE) ||
           (memory_settings.limit && !memory_settings.replica_ignores_limit);
}

/* Inside the gate. The file gets the stretch in the stream's order, and not in the lanes'. */
static bool apply_stretch(Stretch *stretch, Client *primary) {
    bool locked = chaos_removes(CHAOS_STRETCH_LOCKS) || lockplan_lock(&stretch->plan, TO_WRITE);
    if (!locked) return false;
    bool applies = !keyspace_has_listeners();
    if (applies) {
        shared.primary = primary;
        run_all_lanes();
        journal_append(&(Records){stretch->requests, primary->db, primary->db, FOR_FILE});
    }
    partitions_unlock();
    if (!applies) return false;
    primary->input.cursor += stretch->requests.length;
    count_stretch(stretch, primary);
    if (UNLIKELY(shared.has_failed)) report_failure(primary);
    replication_hooks.consumed(primary, stretch->requests);
    return true;
}

static bool apply_some(Client *primary) {
    Slice argv[WINDOW_ARGUMENTS];
    int64_t started = clock_monotonic_ns();
    executor_enter_to_serve();
    mailbox_read(&this_executor->letters);
    bool applied = !client_is(primary, ~(unsigned)CLIENT_PRIMARY) && !order_matters() &&
                   stretch_measure(&shared.stretch, primary, argv) &&
                   apply_stretch(&shared.stretch, primary);
    stretch_free(&shared.stretch);
    executor_leave();
    if (applied) share_charge(primary, clock_monotonic_ns() - started);
    return applied;
}

void lanes_apply(Client *primary) {
    bool any = false;
    while (apply_some(primary)) any = true;
    input_tried_in_vain = input_pending(&primary->input).length;
    turns_to_rest = latest_rest = any ? 0 : MIN(2 * latest_rest + 1, LONGEST_REST);
}

/* Not for the source of an import: nothing would pass its writes on to this node's replicas. */
bool lanes_are_due(const Client *primary) {
    if (executor_count() == 1 || !replication_hooks.consumed || !client_is_obeyed(primary))
        return false;
    if (!turns_to_rest || input_pending(&primary->input).length / 4 > input_tried_in_vain)
        return true;
    turns_to_rest--;
    return false;
}
