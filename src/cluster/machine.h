/* The state of one member of a cluster, and what all parts of its state machine share. The machine
 * has no I/O, clock or globals: its host brings messages and time (cluster/membership.h), and
 * carries out what it asks through a MembershipHost. */
#pragma once

#include "base/blob.h"
#include "base/log.h"
#include "cluster/view.h"
#include "cluster/wire.h"

typedef struct Membership Membership;

/* None of these may call back into the machine. */
typedef struct MembershipHost {
    /* Returns a zeroed link that takes messages at once, or NULL. */
    BusLink *(*dial)(Membership *self, const char *ip, unsigned port);
    /* If `holder` is not NULL the bytes lie in it, and it may be pinned instead of copied. */
    void (*send)(Membership *self, BusLink *link, Slice bytes, Blob *holder);
    /* The machine is done with it, and must hear no more of it. */
    void (*close)(Membership *self, BusLink *link);
    /* The IP address of this end, or of the other. */
    const char *(*ip_of)(Membership *self, const BusLink *link, bool local);
    /* Makes the view durable before it returns true. */
    bool (*save)(Membership *self);
    /* Another node's client has published this. */
    void (*deliver)(Membership *self, BusLink *link, const Message *message);
    void (*log)(Membership *self, LogLevel level, const char *text); /* may be NULL */
} MembershipHost;

/* The host may change these at any time. Times are milliseconds, and at most INT32_MAX. */
typedef struct MembershipSettings {
    int64_t node_timeout;
    int64_t ping_interval; /* zero for half the node timeout */
    int64_t manual_failover_timeout;
    int64_t ban_seconds;
    int64_t oldest_data; /* with which a replica stands for election; zero for any */
    size_t gossip_percent, migration_barrier;
    bool tls, migrates_replicas, needs_full_coverage;
} MembershipSettings;

/* What the host has to act on. */
enum MembershipChanges {
    CHANGED_FILE = 1 << 0,   /* the machine's own: the view is to be saved */
    CHANGED_HEALTH = 1 << 1, /* the machine's own: `is_down` is to be worked out */
    CHANGED_ROUTES = 1 << 2, /* an owner, a transit, an address, this node's role or `is_down` */
    CHANGED_SHARD = 1 << 3,  /* it follows a primary whose data it has never had */
    CHANGED_PAUSE = 1 << 4,  /* see Handover */

    CHANGED_LAYOUT = CHANGED_FILE | CHANGED_HEALTH | CHANGED_ROUTES,
};

#define NEVER_SYNCED INT64_MAX

/* A replica's bid for its primary's slots. */
typedef struct Election {
    int64_t starts_at; /* zero while none is planned */
    size_t rank;
    uint64_t epoch; /* zero until the votes are asked for */
    size_t votes;
    bool is_retry, has_abstained;
} Election;

/* A manual failover, on either side. */
typedef struct Handover {
    int64_t deadline; /* zero while there is none */
    /* On the primary. While there is a successor, the host is to hold writes back. */
    Node *successor;
    bool is_paused;
    /* On the replica. */
    int64_t final_offset; /* -1 until the primary has paused */
    bool may_start;
} Handover;

typedef struct Ban {
    NodeId id;
    int64_t until;
} Ban;

typedef struct Traffic {
    uint64_t messages[MESSAGE_TYPES], bytes[MESSAGE_TYPES];
} Traffic;

struct Membership {
    const MembershipHost *host;
    MembershipSettings settings;

    /* The host keeps these up to date: how far its data has come, and on a replica how long ago it
     * last heard from its shard's primary, or NEVER_SYNCED. */
    int64_t offset, data_age;

    /* The host clears these as it acts on them. */
    unsigned changes;
    SlotSet lost_slots; /* taken from this node by others, so that their keys must go */

    bool is_down;
    Traffic sent, received;

    int64_t now; /* milliseconds; positive, and never decreasing */
    int64_t host_time, unix_lead;
    int64_t serves_from; /* a primary that was away waits to hear whether it has been replaced */
    int64_t next_random_ping, next_save;
    int64_t slot_handed_at; /* a replica was told of a slot that its primary has yet to claim */
    uint64_t random;
    bool announces_ip, owes_announcement;
    bool has_suspects; /* or had at the last tick */
    size_t quorum;
    Election election;
    Handover handover;
    Ban *bans;
    size_t ban_count;
    SlotSet disclaimed; /* their owners have stopped claiming them, so any claim will do */
    Buffer draft;
    View view;
};

/* Below `bound`, which is positive. */
uint64_t machine_random(Membership *self, uint64_t bound);
NodeId machine_random_id(Membership *self);

PRINTF_LIKE(3) void machine_log(Membership *self, LogLevel level, const char *format, ...);

/* For what must be durable before anybody hears of it. */
bool machine_save(Membership *self);

/* `link` may be NULL. The first only unties it from its node. */
void machine_release_link(Membership *self, BusLink *link);
void machine_close_link(Membership *self, BusLink *link);

WireAddress machine_address_to_wire(const Membership *self, const NodeAddress *address);
NodeAddress machine_address_from_wire(const Membership *self, const WireAddress *address);
