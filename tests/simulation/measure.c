#include "measure.h"

#include "base/clock.h"
#include "operator.h"

enum { PATIENCE_IN_TIMEOUTS = 10 };

World *measure_new_world(uint64_t seed, size_t count) {
    return world_new(seed, count, DEFAULT_NODE_TIMEOUT_MS);
}

static bool all_send_clients_to(const Member *owner, unsigned slot) {
    FOR_EACH_MEMBER (member, owner->world) {
        if (!member->is_up) continue;
        const Node *believed = member->machine.view.owners[slot];
        if (member->machine.is_down || believed != member_view_of(member, owner)) return false;
    }
    return true;
}

/* Of the first shard. */
static double seconds_until_in_charge(const Member *heir) {
    World *world = heir->world;
    int64_t start = world->now;
    while (!world->violation.length && !all_send_clients_to(heir, 0)) {
        if (world->now - start > PATIENCE_IN_TIMEOUTS * world_timeout(world))
            world_fail(world, "node %zu has not taken over", heir->index);
        world_run(world, US_PER_MS);
    }
    return (double)(world->now - start) / US_PER_SECOND;
}

Measures measure(World *world) {
    size_t primaries = (world->count + 1) / 2;
    int64_t timeout = world_timeout(world);
    operator_install(world, primaries);
    if (!operator_await_order(world, "before any fault")) return (Measures){0};
    world_run(world, timeout);

    world->sent_messages = world->sent_bytes = 0;
    world_run(world, timeout);
    double node_seconds = (double)world->count * (double)timeout / US_PER_SECOND;
    Measures measures = {(double)world->sent_messages / node_seconds,
                         (double)world->sent_bytes / node_seconds};

    Member *first = world->members, *second = &world->members[primaries];
    operator_fail_over(second, FAILOVER_IN_STEP);
    measures.manual_failover = seconds_until_in_charge(second);
    if (primaries < 3) return measures;
    world_run(world, US_PER_SECOND + world_draw(world, 0, US_PER_SECOND));
    member_kill(second, DEATH_OF_PROCESS, 2 * PATIENCE_IN_TIMEOUTS * timeout);
    measures.failover = seconds_until_in_charge(first);
    return measures;
}
