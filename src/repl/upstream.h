/* A replica's link to its primary. After the handshake it is a client of worker 0, whose commands
 * are applied and then passed on, byte for byte, as this server's own stream. */
#pragma once

#include "call/call.h"
#include "repl/handshake.h"

/* Read inside the gate. Worker 0 changes it, or anybody behind the exclusive gate. */
typedef struct Upstream {
    Handshake *handshake; /* the attempt that is under way, or whose snapshot is being loaded */
    Client *client;
    int db;      /* the one that the stream had selected when there last was a client */
    char *error; /* why the link is down, or NULL */
    bool halted; /* a command could not be applied, so only REPLICAOF tries again */
    bool paused; /* the append-only file can't be written, so the server reads no more */
    /* Monotonic milliseconds. The first is zero if the link has never been up. */
    int64_t down_since, heard_at, next_attempt;
    uint64_t heard_bytes;
} Upstream;

extern Upstream upstream;

/* How the link calls up into the server. */
typedef struct UpstreamHooks {
    /* On worker 0, inside the gate: makes a trusted client of the stream's socket, or closes it and
     * returns NULL. */
    Client *(*adopt)(const Stream *stream);
} UpstreamHooks;

extern UpstreamHooks upstream_hooks;

/* Inside the gate: */

static inline bool upstream_is_up(void) {
    return upstream.client != NULL;
}

/* The database that the stream has selected. */
int upstream_db(void);

/* For the link's client. REPLCONF GETACK: sends the offset once this command is counted. */
void upstream_owe_acknowledgement(void);

/* On worker 0, after the append-only file has been synced: tells the primary if that is news. */
void upstream_report_sync(void);

/* On worker 0, on every tick: acknowledges if that is due. False if upstream_review() has work. */
bool upstream_keep_alive(int64_t now_ms);

/* For any client with CLIENT_PRIMARY; see ReplicationHooks. */
void upstream_note_error(const Call *call, Slice message);
void upstream_pass_on(Client *client, Slice requests);

/* Behind the exclusive gate: */

/* Starts afresh with the primary that the settings name, if any. While a failover is handing over,
 * the first handshake asks the other end to become the primary. */
void upstream_restart(void);

/* Where a dump that starts now stands, on a primary too. */
ReplicationPoint upstream_locate(void);

void upstream_forget(const Client *client);

/* On worker 0, after upstream_keep_alive(): reconnects, pauses, and ends a silent link. */
void upstream_review(int64_t now_ms);
