#include "faults.h"

#include "base/clock.h"
#include "network.h"
#include "operator.h"

enum {
    LARGEST_SMALL_CLUSTER = 12,
    LARGEST_CLUSTER_TO_MEET = 30,
    MOST_FINAL_DEATHS = 3,
    LONGEST_JUMP_MS = 24 * 3600 * 1000,
};

#define FOR_GOOD (INT64_MAX / 2)

typedef struct Story {
    World *world;
    bool has_takeovers; /* in few stories, since they void a guarantee */
    Move move;
    SlotSet moved;
} Story;

static Member *anybody(World *world) {
    return &world->members[world_draw(world, 0, (int64_t)world->count - 1)];
}

/* Short and long ones are about as likely. */
static int64_t a_while(World *world) {
    int64_t longest = 8 * world_timeout(world) >> world_draw(world, 0, 5);
    return world_draw(world, 0, longest);
}

/* Faults reach about as many nodes in a large cluster as in a small one. Split in halves, a
 * thousand nodes would have over ten gigabytes of messages on their way. */
static int64_t diluted(const World *world, int64_t amount) {
    int64_t count = MAX((int64_t)world->count, LARGEST_SMALL_CLUSTER);
    return (amount * LARGEST_SMALL_CLUSTER + count - 1) / count;
}

/* The faults. */

static void crash(Story *story) {
    Member *member = anybody(story->world);
    Death death = (Death)world_draw(story->world, DEATH_OF_PROCESS, DEATH_OF_MACHINE);
    member_kill(member, death, a_while(story->world));
}

static void crash_at_save(Story *story) {
    Member *member = anybody(story->world);
    member->dies_at_save = member->is_up;
}

static void freeze(Story *story) {
    Member *member = anybody(story->world);
    if (!member_is_running(member)) return;
    member->frozen_until = story->world->now + a_while(story->world);
    member_trace(member, "Freezes until %.3f", (double)member->frozen_until / US_PER_SECOND);
}

static void partition(Story *story) {
    World *world = story->world;
    size_t index = (size_t)world_draw(world, 0, MOST_CUTS - 1);
    Cut *cut = &world->cuts[index];
    cut->until = world->now + a_while(world);
    cut->is_mutual = world_draw(world, 0, 1);
    const Member *one = anybody(world);
    unsigned others = (unsigned)diluted(world, world_draw(world, 0, 2) * 250);
    unsigned bridges = (unsigned)world_draw(world, 0, 1) * 300;
    bool is_reversed = world_draw(world, 0, 1);
    FOR_EACH_MEMBER (member, world) {
        bool is_apart = member == one || world_chance(world, others);
        bool is_bridge = member != one && world_chance(world, bridges);
        member->is_inside[index] = !is_bridge && is_apart != is_reversed;
        member->is_outside[index] = !is_bridge && is_apart == is_reversed;
        if (!member->is_inside[index]) continue;
        member_trace(member, "Is inside %s cut %zu until %.3f",
                     cut->is_mutual ? "mutual" : "one-way", index,
                     (double)cut->until / US_PER_SECOND);
    }
}

static void jump_clock(Story *story) {
    World *world = story->world;
    Member *member = anybody(world);
    int64_t *skew = world_draw(world, 0, 1) ? &member->skew.monotonic_ms : &member->skew.unix_ms;
    int64_t jump = world_draw(world, 0, 1) ? LONGEST_JUMP_MS : a_while(world) / US_PER_MS;
    *skew += world_draw(world, -jump, jump);
    member_trace(member, "A clock jumps");
}

static void change_weather(Story *story) {
    World *world = story->world;
    world->weather.longest_delay = US_PER_MS + diluted(world, a_while(world) / 16);
    world->weather.stalls = (unsigned)diluted(world, world_draw(world, 0, 2) * 20);
    world->weather.breaks = (unsigned)diluted(world, world_draw(world, 0, 2) * 20);
    world->weather.deaths_after_vote = (unsigned)world_draw(world, 0, 2) * 400;
}

static void fail_over(Story *story) {
    Member *member = anybody(story->world);
    operator_fail_over(member,
                       (FailoverManner)world_draw(story->world, FAILOVER_IN_STEP, FAILOVER_FORCED));
}

static void stand_as_rivals(Story *story) {
    for (int i = 0; i < 4; i++) operator_fail_over(anybody(story->world), FAILOVER_FORCED);
}

static void take_over(Story *story) {
    if (story->has_takeovers) operator_fail_over(anybody(story->world), FAILOVER_TAKEOVER);
}

static void move_slot(Story *story) {
    World *world = story->world;
    Member *target = anybody(world);
    if (story->move.source || !target->is_up) return;
    unsigned slot = (unsigned)world_draw(world, 0, SLOT_COUNT - 1);
    const Node *owner = target->machine.view.owners[slot];
    if (!owner || owner == member_node(target)) return;
    story->move = (Move){world_member_at(world, owner->address.bus_port), target, slot};
    slot_set_add(&story->moved, slot);
}

static void migrate_slots(Story *story) {
    World *world = story->world;
    Member *source = anybody(world), *target = anybody(world);
    size_t most = world_chance(world, 100) ? SLOT_COUNT : (size_t)world_draw(world, 1, 100);
    operator_migrate(source, target, most, &story->moved);
}

static void (*const faults[])(Story *story) = {
    crash,     crash_at_save,   freeze,    partition, jump_clock,    change_weather,
    fail_over, stand_as_rivals, take_over, move_slot, migrate_slots,
};

/* The story. */

/* Each seed leaves out some kinds of fault, so that the others can go deep. */
static void suffer(Story *story) {
    World *world = story->world;
    bool is_small = world->count <= LARGEST_CLUSTER_TO_MEET;
    bool happens[COUNT_OF(faults)];
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        happens[i] = !is_small || world_chance(world, 650);
    int64_t end = world->now + (is_small ? 20 : 2) * world_timeout(world);
    int64_t longest_rest = world_timeout(world) >> (is_small ? world_draw(world, 0, 3) : 3);
    while (world->now < end && !world->violation.length) {
        size_t kind = (size_t)world_draw(world, 0, COUNT_OF(faults) - 1);
        if (happens[kind]) faults[kind](story);
        do {
            operator_advance_move(&story->move);
        } while (world_draw(world, 0, 1));
        world_run(world, world_draw(world, 0, longest_rest));
    }
}

/* The clocks stay as wrong as they are. */
static void heal(World *world) {
    world->weather = CALM;
    memset(world->cuts, 0, sizeof world->cuts);
    FOR_EACH_MEMBER (member, world) {
        member->dies_at_save = false;
        member->frozen_until = 0;
        member_trace(member, "The faults end");
        if (!member->is_up) member_start(member, 0);
    }
}

static void lose_minority(World *world) {
    size_t voters = 0;
    FOR_EACH_MEMBER (member, world) voters += node_is_voter(member_node(member));
    size_t deaths = MIN((voters - 1) / 2, MOST_FINAL_DEATHS);
    for (size_t tries = world->count; tries && deaths; tries--) {
        const Member *replica = anybody(world);
        Member *primary = replica->is_up && replica->in_touch_at ? member_upstream(replica) : NULL;
        if (!primary || !node_is_voter(member_node(primary))) continue;
        member_kill(primary, (Death)world_draw(world, DEATH_OF_PROCESS, DEATH_OF_MACHINE),
                    FOR_GOOD);
        deaths--;
    }
}

World *faults_new_world(uint64_t seed, size_t count) {
    int64_t short_timeout_ms = (MS_PER_SECOND / 2) << (seed / LARGEST_SMALL_CLUSTER % 3);
    World *world = world_new(
        seed, count ? count : FEWEST_MEMBERS + seed % (LARGEST_SMALL_CLUSTER - FEWEST_MEMBERS + 1),
        count > LARGEST_CLUSTER_TO_MEET ? DEFAULT_NODE_TIMEOUT_MS : short_timeout_ms);
    world->settings.migrates_replicas = world_chance(world, 750);
    return world;
}

bool faults_play(World *world) {
    int64_t count = (int64_t)world->count;
    if (count <= LARGEST_CLUSTER_TO_MEET) {
        operator_create(world, (size_t)world_draw(world, MAX(count / 4, 1), MAX(count / 2, 3)));
    } else {
        operator_install(world, (size_t)count / 3);
    }
    if (!operator_await_order(world, "before any fault")) return false;

    Story story = {world, .has_takeovers = world_chance(world, 300)};
    suffer(&story);
    if (world->violation.length) return false;
    heal(world);
    bool needed_fix = false;
    if (slot_set_next(&story.moved, 0) < SLOT_COUNT) {
        world_run(world, 2 * world_timeout(world));
        needed_fix = operator_fix(world, &story.moved);
    }
    if (!operator_await_order(world, "after the faults")) return needed_fix;

    /* What the faults have held up arrives, and each replica catches up. */
    world_run(world, count <= LARGEST_CLUSTER_TO_MEET ? 2 * world_timeout(world) : US_PER_SECOND);
    if (!operator_await_order(world, "long after the faults")) return needed_fix;
    lose_minority(world);
    operator_await_order(world, "after the loss of a minority");
    return needed_fix;
}
