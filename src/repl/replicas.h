/* The replicas that this server feeds: first a snapshot, unless they can do without, and then the
 * journal, all through their client's reply.
 *
 * A Replica is changed by its client's worker inside the gate, or by anyone behind the exclusive
 * gate. Only that worker writes to the reply, so others leave it `words` to send. */
#pragma once

#include "client/client.h"
#include "persist/snapshot.h"
#include "repl/tap.h"

typedef enum ReplicaState {
    REPLICA_INTRODUCED,   /* it has sent REPLCONF, and is an ordinary client so far */
    REPLICA_WAITING,      /* for a snapshot to start */
    REPLICA_SAVING,       /* its snapshot is being written to a file */
    REPLICA_TRANSFERRING, /* its snapshot is being sent */
    REPLICA_LOADING,      /* it finds its snapshot's end by a mark, so nothing may follow yet */
    REPLICA_ONLINE,
    REPLICA_DISMISSED,
} ReplicaState;

typedef struct Replica {
    Client *client;
    ListNode node;
    ReplicaState state; /* gauge */

    /* What it has said of itself: */
    char *ip;
    int64_t port;
    bool reads_marks, follows_branches, reads_valkey_format, knows_setslot;
    char node_id[REPLICATION_ID_LENGTH + 1]; /* in a cluster; empty if it has not said */
    bool snapshot_only;
    SnapshotExtent wants;
    bool uses_psync; /* otherwise it is told no offset, and acknowledges none */

    Buffer words;
    JournalCursor cursor;
    Tap *tap;         /* where its snapshot comes from, if diskless */
    int source;       /* otherwise the file with it, or -1 */
    off_t source_at;  /* the place in that file */
    bool in_snapshot; /* the one that is being taken is for it */

    /* Gauges: the offsets that it has applied, and has synced to its own file; -1 for none. */
    int64_t applied, synced;
    /* Monotonic milliseconds. The first two are gauges. */
    int64_t acknowledged_at, heard_at, attached_at;
    uint64_t heard_bytes;
} Replica;

/* Those that have asked for the stream, oldest first. It changes behind the exclusive gate. */
extern ListNode replicas;

// NOLINTBEGIN(bugprone-macro-parentheses)
#define FOR_EACH_REPLICA(each)                                                                     \
    for (Replica *each = replica_after(&replicas); (each); (each) = replica_after(&(each)->node))
// NOLINTEND(bugprone-macro-parentheses)

static inline Replica *replica_after(const ListNode *node) {
    ListNode *next = list_after(&replicas, node);
    return next ? CONTAINER_OF(next, Replica, node) : NULL;
}

/* For anybody, at any time. */
size_t replica_count(void);

/* Inside the gate: */

/* The client's record, made if need be. */
Replica *replica_of(Client *client);

static inline bool replica_is_online(const Replica *replica) {
    ReplicaState state = PEEK(replica->state);
    return state == REPLICA_LOADING || state == REPLICA_ONLINE;
}

/* Whole seconds since it last acknowledged. */
int64_t replica_lag(const Replica *replica);

/* How many are online, and lag by no more than min-replicas-max-lag. */
int64_t replicas_keeping_up(void);

/* For its worker. */
void replica_acknowledged(Replica *replica, int64_t applied, int64_t synced);

/* Puts a request for their offsets into the stream. */
void replicas_ask_for_offsets(void);

/* Are all being sent the stream, and none too silent? Then worker 0 may call replicas_review() for
 * the same moment without closing the gate. */
bool replicas_are_steady(int64_t now_ms);

/* Behind the exclusive gate: */

/* For its worker: makes its client a replica that waits for a snapshot. */
void replica_attach(Replica *replica);

/* Makes it one that is sent the stream from `offset` on. False if the backlog is too short. */
bool replica_resume(Replica *replica, int64_t offset);

/* Has its worker look at it soon. */
void replica_nudge(const Replica *replica);

/* Sends it nothing more, and closes its connection. */
void replica_dismiss(Replica *replica, const char *reason);
void replicas_dismiss_all(const char *reason);

/* Have all that are online acknowledged the whole stream? */
bool replicas_have_caught_up(void);

/* Once a second: keeps links alive, and ends those that are silent or too far behind. */
void replicas_review(int64_t now_ms);

/* Its client is closing. For one that is only introduced, the shared gate will do. */
void replica_forget(Replica *replica);

/* On every worker, outside the gate, before replies leave. */
void replicas_feed(void);
