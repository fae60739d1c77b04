/* WAIT and WAITAOF: clients that wait until their writes have reached replicas or disks. */
#pragma once

#include "call/call.h"

typedef struct Demand {
    bool on_disk; /* WAITAOF: only what is synced to an append-only file counts */
    int64_t local_copies, replica_copies;
} Demand;

/* Inside the gate. Replies, now or once the demand is met or the time is up; zero is no limit. */
void waiting_start(Call *call, Demand demand, int64_t timeout_ms);

/* Inside the gate, after a replica or the file has moved on: answers those who are satisfied. */
void waiting_review(void);

/* Behind the exclusive gate, when the server has a new primary: ends the wait of these clients and
 * of those that wait for keys. One that takes redirects is sent there, and any other is
 * disconnected. */
void waiting_turn_all_away(void);

/* For any thread. */
bool waiting_has_clients(void);
