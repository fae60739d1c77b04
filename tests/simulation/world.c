#include "world.h"

#include <stdio.h>

#include "base/check.h"
#include "base/clock.h"
#include "base/random.h"
#include "cluster/election.h"
#include "cluster/nodes_file.h"
#include "network.h"
#include "referee.h"

enum { TICK = MEMBERSHIP_TICK_MS * US_PER_MS, VALIDITY_FACTOR = 10, LONGEST_LINE = 512 };

#define FIRST_UNIX_MS INT64_C(1800000000000)

int64_t world_draw(World *world, int64_t least, int64_t most) {
    return least + (int64_t)random_scale(random_step(&world->random), (uint64_t)(most - least + 1));
}

Member *world_member_at(const World *world, unsigned bus_port) {
    size_t index = bus_port - (FIRST_PORT + BUS_PORT_DISTANCE);
    return index < world->count ? &world->members[index] : NULL;
}

void world_fail(World *world, const char *format, ...) {
    char text[LONGEST_LINE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (!world->violation.length) buffer_append(&world->violation, slice_of(text));
}

void member_trace(const Member *member, const char *format, ...) {
    if (!member->world->is_traced) return;
    printf("%9.3f node %zu %.6s: ", (double)member->world->now / US_PER_SECOND, member->index,
           member->is_up ? member_node(member)->id.text : "------");
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
}

NodeAddress member_address(const Member *member) {
    uint16_t port = (uint16_t)(FIRST_PORT + member->index);
    return (NodeAddress){HOST_IP, port, 0, (uint16_t)(port + BUS_PORT_DISTANCE)};
}

Node *member_view_of(const Member *member, const Member *other) {
    return view_find(&member->machine.view, node_id_slice(&member_node(other)->id));
}

Member *member_upstream(const Member *member) {
    const Node *node = member_node(member)->primary;
    Member *primary = node ? world_member_at(member->world, node->address.bus_port) : NULL;
    bool works = primary && member_is_running(primary) &&
                 node_is(member_node(primary), NODE_PRIMARY) && network_passes(member, primary) &&
                 network_passes(primary, member);
    return works ? primary : NULL;
}

/* The host. */

static const char *ip_of(Membership *machine, const BusLink *link, bool local) {
    return HOST_IP;
}

static bool save(Membership *machine) {
    Member *member = member_of(machine);
    if (member->is_dying) return false;
    /* Just before the file is replaced, or just after. */
    member->is_dying = member->dies_at_save;
    if (member->is_dying && world_draw(member->world, 0, 1)) return false;

    uint64_t vote = machine->view.last_vote_epoch;
    if (member->world->plant == PLANT_UNSAVED_VOTE) machine->view.last_vote_epoch = 0;
    member->disk.length = 0;
    nodes_file_print(&member->disk, &machine->view, machine->unix_lead);
    machine->view.last_vote_epoch = vote;
    return true;
}

static void deliver(Membership *machine, BusLink *link, const Message *message) {
    world_fail(member_of(machine)->world, "a message arrived that nobody had published");
}

static void write_log(Membership *machine, LogLevel level, const char *text) {
    member_trace(member_of(machine), "%s", text);
}

static const MembershipHost host = {network_dial, network_send, network_close, ip_of,
                                    save,         deliver,      write_log};

static HostTime time_of(const Member *member) {
    int64_t ms = member->world->now / US_PER_MS;
    return (HostTime){ms + member->skew.monotonic_ms, FIRST_UNIX_MS + ms + member->skew.unix_ms};
}

static void describe_data(Member *member) {
    Membership *machine = &member->machine;
    machine->offset = member->in_touch_at ? member->offset : 0;
    machine->data_age = member->in_touch_at && member->world->plant != PLANT_NO_CANDIDATE
                            ? (member->world->now - member->in_touch_at) / US_PER_MS
                            : NEVER_SYNCED;
}

Membership *member_begin_turn(Member *member) {
    Membership *machine = &member->machine;
    machine->settings = member->world->settings;
    membership_set_time(machine, time_of(member));
    describe_data(member);
    if (member->world->plant == PLANT_FORGOTTEN_VOTE) machine->view.last_vote_epoch = 0;
    if (member->world->plant == PLANT_FORGED_VOTES && machine->election.epoch)
        machine->election.votes = member->world->count;
    return machine;
}

void member_end_turn(Member *member) {
    Membership *machine = &member->machine;
    membership_settle(machine);
    if (machine->changes & CHANGED_SHARD) member->in_touch_at = 0;
    if (machine->changes & CHANGED_PAUSE) election_note_paused(machine);
    machine->changes &= ~(unsigned)(CHANGED_ROUTES | CHANGED_SHARD | CHANGED_PAUSE);
    membership_announce(machine);
    if (member->is_dying) {
        member_kill(member, DEATH_OF_MACHINE,
                    world_draw(member->world, 0, world_timeout(member->world)));
    } else {
        referee_watch_role(member);
    }
}

/* Lives. */

static void schedule_tick(Member *member, int64_t delay) {
    heap_remove(&member->world->ticks, &member->tick);
    heap_insert(&member->world->ticks, &member->tick, member->world->now + delay);
}

void member_start(Member *member, int64_t delay) {
    World *world = member->world;
    Membership *machine = &member->machine;
    machine->host = &host;
    machine->settings = world->settings;
    Buffer error = {0};
    if (member->disk.length &&
        !nodes_file_parse(buffer_slice(&member->disk), false, &machine->view, &error)) {
        world_fail(world, "node %zu can't read what it saved: %.*s", member->index,
                   SLICE_PRINT(buffer_slice(&error)));
    }
    buffer_free(&error);
    membership_start(machine, random_step(&world->random), time_of(member));
    member->is_up = member->has_power = true;
    member->was_replica = false;
    member_trace(member, "Starts");
    NodeAddress address = member_address(member);
    membership_describe_myself(machine, &address, *node_profile(member_node(member)), true);
    membership_join(machine);
    member_end_turn(member);
    schedule_tick(member, delay);
}

void member_kill(Member *member, Death death, int64_t downtime) {
    if (!member->is_up) return;
    member_trace(member, "Its %s dies", death == DEATH_OF_PROCESS ? "process" : "machine");
    member->has_power = death == DEATH_OF_PROCESS;
    network_close_all(member);
    membership_free(&member->machine);
    memset(&member->machine, 0, sizeof member->machine);
    member->is_up = member->dies_at_save = member->is_dying = false;
    member->in_touch_at = member->frozen_until = 0;
    member->restarts_at = member->world->now + downtime;
    schedule_tick(member, MIN(downtime, TICK));
}

static void replicate(Member *member) {
    const Member *primary = member_upstream(member);
    if (primary) {
        member->offset = primary->offset;
    } else if (!node_is(member_node(member), NODE_PRIMARY)) {
        return;
    } else if (!member->machine.handover.successor) {
        member->offset += world_draw(member->world, 0, 1);
    }
    member->in_touch_at = member->world->now;
}

static void tick(Member *member) {
    schedule_tick(member, TICK + world_draw(member->world, 0, US_PER_MS));
    if (member_is_running(member)) {
        replicate(member);
        membership_tick(member_begin_turn(member));
        member_end_turn(member);
    } else if (!member->is_up && member->world->now >= member->restarts_at) {
        member_start(member, 0);
    }
}

/* The world. */

World *world_new(uint64_t seed, size_t count, int64_t node_timeout_ms) {
    World *world = NEW(World);
    *world = (World){
        .now = US_PER_SECOND,
        .random = random_step(&seed),
        .settings = {.node_timeout = node_timeout_ms,
                     .manual_failover_timeout = 5 * MS_PER_SECOND,
                     .ban_seconds = 60,
                     .oldest_data = node_timeout_ms * (VALIDITY_FACTOR + 1) + 10 * MS_PER_SECOND,
                     .gossip_percent = 10,
                     .migration_barrier = 1,
                     .migrates_replicas = true,
                     .needs_full_coverage = true},
        .members = mem_alloc_zeroed(count * sizeof(Member)),
        .count = count,
        .weather = CALM,
        .referee = referee_new(),
    };
    FOR_EACH_MEMBER (member, world) {
        member->world = world;
        member->index = (size_t)(member - world->members);
    }
    return world;
}

void world_free(World *world) {
    world->is_traced = false;
    FOR_EACH_MEMBER (member, world) {
        member_kill(member, DEATH_OF_MACHINE, 0);
        buffer_free(&member->disk);
    }
    network_collect(world);
    CHECK(!world->arrivals.count);
    heap_free(&world->ticks);
    heap_free(&world->arrivals);
    referee_free(world->referee);
    buffer_free(&world->violation);
    mem_free(world->members);
    mem_free(world);
}

void world_run(World *world, int64_t duration) {
    int64_t end = world->now + duration;
    while (!world->violation.length) {
        HeapNode *next_tick = heap_lowest(&world->ticks), *arrival = heap_lowest(&world->arrivals);
        CHECK(next_tick); /* a member that has once started always has one */
        HeapNode *next = arrival && arrival->priority < next_tick->priority ? arrival : next_tick;
        if (next->priority > end) break;
        world->now = next->priority;
        if (next == arrival) {
            network_arrive(arrival);
        } else {
            tick(CONTAINER_OF(next, Member, tick));
        }
        network_collect(world);
    }
    world->now = end;
}
