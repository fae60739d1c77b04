/* Client-side caching: remembers who has read which key, and tells them when it changes. Trackers
 * start and stop behind the exclusive gate; a key's readers are filed under its partition. */
#pragma once

#include "call/call.h"
#include "client/client.h"

typedef struct TrackingOptions {
    bool broadcast, opt_in, opt_out, no_loop;
    ClientAddress redirect; /* its id is zero for none */
} TrackingOptions;

/* It outlives its client for as long as keys remember it. */
typedef struct Tracker {
    ListNode node; /* among the active ones */
    _Atomic size_t references;
    ClientAddress owner;
    TrackingOptions options;
    bool target_lost;
    bool caching; /* CLIENT CACHING has marked the next command */
    Map prefixes; /* records that start with their names */
} Tracker;

/* Starts tracking, or changes its options. */
void tracking_start(Client *client, TrackingOptions options);
void tracking_add_prefix(Client *client, Slice prefix);
void tracking_stop(Client *client);

/* The client that others were redirecting to has gone. */
void tracking_lose_target(uint64_t id);

/* As CLIENT GETREDIR gives it. */
int64_t tracking_redirect_of(const Client *client);

/* After a tracking client's command, while its locks are held. */
void tracking_remember(const Call *call);

void tracking_key_changed(const Key *key);

/* Outside the gate, after a worker's turn of commands: writes out what its broadcast trackers have
 * been told.
 */
void tracking_send_broadcasts(void);

/* Behind the exclusive gate: tells every tracker to forget everything. */
void tracking_flush(void);

/* Inside the gate: invalidates some keys if there are more than tracking-table-max-keys. */
void tracking_enforce_limit(Scope *scope);
