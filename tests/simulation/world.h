/* A simulated cluster: the real state machine of src/cluster on imaginary hosts, with an imaginary
 * network between them. Everything in it follows from one seed. */
#pragma once

#include "base/list.h"
#include "cluster/membership.h"
#include "ds/heap.h"

#define HOST_IP "192.0.2.1" /* of every member; a port tells which */

enum { FEWEST_MEMBERS = 3, MOST_MEMBERS = 2000, DEFAULT_NODE_TIMEOUT_MS = 15000 };
enum { FIRST_PORT = 7000, US_PER_MS = 1000, MOST_CUTS = 3 };

/* A bug that is put in on purpose, to show that the checks find it. */
typedef enum Plant {
    PLANT_NOTHING,
    PLANT_UNSAVED_VOTE,   /* nodes.conf lacks the last vote */
    PLANT_FORGOTTEN_VOTE, /* and so does the voter's memory */
    PLANT_FORGED_VOTES,   /* a candidate counts votes that it never got */
    PLANT_NO_CANDIDATE,   /* no replica stands for election */
    PLANTS
} Plant;

typedef enum Death {
    DEATH_OF_PROCESS, /* its links are reset, and new ones refused */
    DEATH_OF_MACHINE, /* it falls silent, and what it had yet to send is lost */
} Death;

typedef struct World World;

/* A host and its server. Times are those of World.now. */
typedef struct Member {
    Membership machine; /* zeroed while it is down */
    World *world;
    size_t index;
    Buffer disk; /* nodes.conf: all that outlives a crash */
    HeapNode tick;
    ListNode sockets;
    bool is_up, has_power;
    bool dies_at_save, is_dying;
    int64_t restarts_at, frozen_until;
    HostTime skew;
    int64_t offset, in_touch_at; /* a stand-in for replication; zero for never */
    bool is_inside[MOST_CUTS], is_outside[MOST_CUTS];

    /* For the referee. */
    bool was_replica;
    uint64_t stood_in;
} Member;

/* Nothing gets from the members inside it to those outside. Some may be neither. */
typedef struct Cut {
    int64_t until;
    bool is_mutual;
} Cut;

/* How the network and the machines behave between faults. */
typedef struct Weather {
    int64_t longest_delay;
    unsigned stalls, breaks;    /* in a thousand messages */
    unsigned deaths_after_vote; /* in a thousand votes */
} Weather;

typedef struct Referee Referee;

struct World {
    int64_t now; /* microseconds */
    uint64_t random;
    uint64_t digest; /* of every delivery, to tell whether two runs were the same */
    MembershipSettings settings;
    Member *members;
    size_t count;
    Heap ticks, arrivals;
    ListNode ended_connections;
    Weather weather;
    Cut cuts[MOST_CUTS];
    uint64_t sent_messages, sent_bytes;
    Referee *referee;
    Plant plant;
    bool is_traced;
    Buffer violation; /* the first, which ends the run */
};

#define FOR_EACH_MEMBER(member, world)                                                             \
    for (Member * (member) = (world)->members; (member) < (world)->members + (world)->count;       \
         (member)++)

/* Its members are down, with empty disks. The settings are the server's defaults. */
World *world_new(uint64_t seed, size_t count, int64_t node_timeout_ms);
void world_free(World *world);

/* Lets so many microseconds pass. */
void world_run(World *world, int64_t duration);

/* From `least` to `most`, both included. */
int64_t world_draw(World *world, int64_t least, int64_t most);

static inline bool world_chance(World *world, unsigned in_a_thousand) {
    return in_a_thousand && world_draw(world, 1, 1000) <= in_a_thousand;
}

static inline int64_t world_timeout(const World *world) {
    return world->settings.node_timeout * US_PER_MS;
}

/* NULL if the node's address is no member's. */
Member *world_member_at(const World *world, unsigned bus_port);

PRINTF_LIKE(2) void world_fail(World *world, const char *format, ...);
PRINTF_LIKE(2) void member_trace(const Member *member, const char *format, ...);

static inline Member *member_of(Membership *machine) {
    return CONTAINER_OF(machine, Member, machine);
}

static inline Node *member_node(const Member *member) {
    return member->machine.view.myself;
}

static inline bool member_is_running(const Member *member) {
    return member->is_up && member->world->now >= member->frozen_until;
}

NodeAddress member_address(const Member *member);

/* `other`, as `member` knows it; or NULL. Both are up. */
Node *member_view_of(const Member *member, const Member *other);

/* Its primary, if it is a replica whose link to that works. */
Member *member_upstream(const Member *member);

/* From its disk. It answers at once, and first ticks after the delay. */
void member_start(Member *member, int64_t delay);
void member_kill(Member *member, Death death, int64_t downtime);

/* Every use of the machine stands between these two, which do what the server does around it. */
Membership *member_begin_turn(Member *member);
void member_end_turn(Member *member);
