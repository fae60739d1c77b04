/* A client whose command waits for something. Its later commands stay unread until it resumes.
 *
 * Being served, timing out, CLIENT UNBLOCK and disconnecting compete for one claim. Whoever wins
 * it answers the client, and the others do nothing. */
#pragma once

#include "call/call.h"
#include "client/client.h"

static inline bool call_may_block(const Call *call) {
    return !(call->flags & (CALL_IN_TRANSACTION | CALL_IN_SCRIPT)) &&
           !client_is(call->client, CLIENT_PRIMARY);
}

typedef struct Parking Parking;

typedef struct ParkingKind {
    /* Takes the claim and stops the waiting, or returns false if it was taken. Called inside the
     * gate, holding no partition, by the owner or from behind the exclusive gate. */
    bool (*withdraw)(Parking *parking);
    void (*reply_timed_out)(const Parking *parking, Reply *reply);
    void (*free)(Parking *parking);
} ParkingKind;

/* The first member of whatever describes the wait. */
struct Parking {
    const ParkingKind *kind;
    Client *client;
    Timer timer;
    /* The command, which is counted and logged when it is answered. */
    const Command *command;
    Slice *argv;
    size_t argc, request_bytes;
    int64_t spent_ns; /* in its handler; whoever retries it adds to this */
    bool unheard;     /* after CLIENT REPLY OFF or SKIP */
};

/* A timeout of zero is none. The handler then returns without a reply. */
void parking_start(Call *call, Parking *parking, const ParkingKind *kind, int64_t timeout_ms);

/* For the winner of the claim, on any worker: sends the answer, which is RESP, and resumes the
 * client. The parking must not be touched afterwards. */
void parking_answer(Parking *parking, Slice answer);

/* Behind the exclusive gate: ends a client's wait with an error, or as a timeout if that is NULL.
 * Returns false if it was not waiting. */
bool parking_interrupt(Client *client, const char *error);

/* The bytes of the arguments of the command that it waits in. */
size_t parking_argument_bytes(const Client *client);

/* The client is closing. */
void parking_abandon(Client *client);
