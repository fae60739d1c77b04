/* A client, as the engine sees it. Only its own worker writes to it or closes it; others post
 * letters to its address. From behind the exclusive gate they may also read it: fields that the
 * owner writes outside the gate are marked "gauge", and are read with PEEK. */
#pragma once

#include "call/call.h"
#include "config/network.h"
#include "config/replication.h"
#include "executor/executor.h"
#include "resp/input.h"
#include "resp/reply.h"
#include "stats/commandlog.h"

/* What sets a client apart. Any of these but CLIENT_RESTRICTED has its commands judged in full. */
enum ClientStates {
    CLIENT_PARKED = 1 << 0,    /* in a blocking command */
    CLIENT_POSTPONED = 1 << 1, /* its next command waits for a pause to end */
    CLIENT_HELD = 1 << 2,      /* its command is running, further up the stack */
    CLIENT_LEAVING = 1 << 3,   /* to be closed once its replies are sent */
    CLIENT_DROPPED = 1 << 4,   /* to be closed at once */
    CLIENT_IN_MULTI = 1 << 5,
    CLIENT_SUBSCRIBED = 1 << 6,
    CLIENT_TRACKING = 1 << 7,
    CLIENT_MONITOR = 1 << 8,
    CLIENT_REPLY_OFF = 1 << 9,
    CLIENT_REPLY_SKIP = 1 << 10,
    CLIENT_NO_TOUCH = 1 << 11,
    CLIENT_IMPORT_SOURCE = 1 << 12,
    CLIENT_UNAUTHENTICATED = 1 << 13,
    CLIENT_RESTRICTED = 1 << 14, /* its user may not do everything */
    CLIENT_REPLICA = 1 << 15,    /* it gets the journal, and no replies */
    CLIENT_PRIMARY = 1 << 16,    /* its writes are replayed unquestioned, and get no replies */
    CLIENT_RESUMING = 1 << 17,   /* answered, but what it sent next must be parsed afresh */
    CLIENT_YIELDING = 1 << 18,   /* it has used up its share of this turn */
    CLIENT_THROTTLED = 1 << 19,  /* it waits for another worker to deliver what it has published */
    CLIENT_DEFERRED = 1 << 20,   /* postponed, but for a snapshot and not by a pause */
    CLIENT_ASKING = 1 << 21,     /* its next command, or transaction, may enter an importing slot */

    CLIENT_CLOSING = CLIENT_LEAVING | CLIENT_DROPPED,
    CLIENT_STALLED = CLIENT_PARKED | CLIENT_POSTPONED | CLIENT_RESUMING | CLIENT_YIELDING |
                     CLIENT_THROTTLED | CLIENT_HELD | CLIENT_CLOSING,
};

/* What sets it apart at no cost to its commands. */
enum ClientTraits {
    CLIENT_LOCAL = 1 << 0,
    CLIENT_UNIX_SOCKET = 1 << 1,
    CLIENT_NO_EVICT = 1 << 2,
    CLIENT_REDIRECTABLE = 1 << 3,    /* CLIENT CAPA REDIRECT */
    CLIENT_REDIRECT_TARGET = 1 << 4, /* it receives another's invalidations */
    CLIENT_READS_REPLICA = 1 << 5,   /* READONLY */
    CLIENT_TLS = 1 << 6,
    CLIENT_IPV6 = 1 << 7,
    /* It brings slots from another node. It is a CLIENT_PRIMARY, but one that may be refused. */
    CLIENT_BRINGS_SLOTS = 1 << 8,
};

typedef struct ClientAddress {
    Executor *executor;
    uint64_t id;
} ClientAddress;

struct Client {
    unsigned states; /* gauge; see client_set() */
    int db;
    const Command *last_command;
    uint64_t command_count;
    Reply reply;
    Input input;
    ListNode runnable, touched, postponed;
    uint64_t wrote_to_stream, wrote_to_file; /* the journal's offsets after its last write */

    ClientAddress address;
    int64_t share_ns; /* what is left of its share of this turn; see client/share.h */
    int64_t spent_ns; /* in its commands, as its shares were charged */
    unsigned traits;
    int fd;
    int slot;          /* in cluster mode, of the keys of its latest command, or NO_SLOT */
    bool doomed;       /* another client has killed it, and the letter is on its way */
    bool watch_broken; /* written, with POKE, by whoever changes a watched key */
    char *name, *library_name, *library_version; /* NULL if unset */
    char *peer_name, *local_name;
    struct User *user;
    struct Transaction *transaction;
    struct Watcher *watchers; /* gauge */
    struct Subscriptions *subscriptions;
    struct Tracker *tracker;
    struct Parking *parking;
    struct Replica *replica; /* what it has said of itself as one, or NULL */
    ListNode monitoring;
    _Atomic size_t posted_bytes; /* of messages on their way to it */
    bool flooded;                /* they passed its limit; guarded by the order of pushes */

    /* Gauges. Times are monotonic milliseconds. */
    int64_t created_at, active_at;
    size_t input_bytes, input_capacity, output_bytes, queued_bytes;
    bool times_out; /* it is parked, and not for ever */
    uint64_t total_input, total_output;
};

/* How the engine calls up into replication. All are NULL until that has started. */
typedef struct ReplicationHooks {
    /* For a client with CLIENT_PRIMARY or a `replica`. If it has that state or CLIENT_REPLICA, this
     * runs behind the exclusive gate. */
    void (*closing)(Client *client);
    /* For a client with CLIENT_PRIMARY: a command of its, perhaps inside EXEC, gave an error. */
    void (*failed)(const Call *call, Slice message);
    /* The same, after some have been run, queued or refused. No partition is held. */
    void (*consumed)(Client *client, Slice requests);
} ReplicationHooks;

extern ReplicationHooks replication_hooks;

/* For the owner. */
static inline void client_set(Client *client, unsigned states) {
    POKE(client->states, client->states | states);
}

static inline void client_clear(Client *client, unsigned states) {
    POKE(client->states, client->states & ~states);
}

/* For anybody. */
static inline bool client_is(const Client *client, unsigned states) {
    return PEEK(client->states) & states;
}

/* Is it this server's primary, or a file? Then neither rights nor guards apply to it. */
static inline bool client_is_obeyed(const Client *client) {
    return client_is(client, CLIENT_PRIMARY) && !(client->traits & CLIENT_BRINGS_SLOTS);
}

/* For the owner: has it commands that wait only for the server? */
static inline bool client_is_behind(const Client *client) {
    return list_is_linked(&client->runnable) ||
           client_is(client, CLIENT_THROTTLED | CLIENT_DEFERRED);
}

/* Is it from a primary, rather than from a file? */
static inline bool call_is_replicated(const Call *call) {
    return client_is(call->client, CLIENT_PRIMARY) && replication_hooks.consumed;
}

static inline Caller client_as_caller(const Client *client) {
    return (Caller){client->peer_name, client->name};
}

static inline ClientClass client_class(const Client *client) {
    if (client_is(client, CLIENT_REPLICA)) return CLASS_REPLICA;
    return client_is(client, CLIENT_SUBSCRIBED) ? CLASS_PUBSUB : CLASS_NORMAL;
}

/* The hard limit on unsent bytes; zero for none. A replica that the backlog could still serve would
 * gain nothing by being dropped, and would free nothing. */
static inline size_t client_class_limit(ClientClass class) {
    int64_t limit = PEEK(network_settings.output_limits[class].hard);
    if (class == CLASS_REPLICA && limit)
        limit = MAX(limit, PEEK(replication_settings.backlog_size));
    return (size_t)limit;
}

/* For the owner, before writing to it: its class or the setting may have changed. */
static inline void client_renew_limit(Client *client) {
    client->reply.limit = client_class_limit(client_class(client));
}

uint64_t client_next_id(void);

/* Inside the gate: adds it to this worker's clients, or takes it out. See session/session.h. */
void client_register(Client *client, uint64_t id);
void client_unregister(Client *client);

/* Inside the gate, for a client to which no letter is on its way or can be sent but from behind the
 * exclusive gate. The old owner calls the first, and before it leaves the gate posts a letter
 * whose reader calls the second. */
void client_leave_for(Client *client, Executor *destination);
Client *client_arrive(uint64_t id);

/* Has the worker look at its output and its closing before the turn ends. */
static inline void client_touch(Client *client) {
    if (!list_is_linked(&client->touched)) list_append(&this_executor->touched, &client->touched);
}

/* The same, after running whatever commands it has. */
static inline void client_schedule(Client *client) {
    if (!list_is_linked(&client->runnable))
        list_append(&this_executor->runnable, &client->runnable);
    client_touch(client);
}

/* For the owner: closes it before the turn ends, without sending what it is owed. */
void client_drop(Client *client);

/* One of this worker's clients, or NULL if it has gone. */
Client *client_of_this_worker(uint64_t id);

/* These need the exclusive gate. */
Client *client_find(uint64_t id);
typedef void (*ClientVisit)(Client *client, void *context);
void clients_visit(ClientVisit visit, void *context);
void clients_visit_even_closing(ClientVisit visit, void *context);

/* As clients_visit(), inside the shared gate, for a `visit` that reads only gauges and what changes
 * behind the exclusive gate. No client comes or goes meanwhile. */
void clients_inspect(ClientVisit visit, void *context);

/* No further command of its runs. One that kills itself still gets its reply. */
void client_kill(Client *client);

/* Sets one of its names; an empty text unsets it. */
void client_set_label(char **label, Slice text);
