#include "client/parking.h"

static void release(Client *client) {
    Parking *parking = client->parking;
    timer_stop(&parking->timer);
    parking->kind->free(parking);
    client->parking = NULL;
    client_clear(client, CLIENT_PARKED);
}

static void read_answer(uint64_t id, Slice answer) {
    Client *client = client_of_this_worker(id);
    if (!client) return;
    client_renew_limit(client);
    if (!client_is(client, CLIENT_REPLY_OFF)) reply_raw(&client->reply, answer);
    release(client);
    client_set(client, CLIENT_RESUMING);
    POKE(client->active_at, clock_monotonic_ms());
    client_schedule(client);
}

void parking_answer(Parking *parking, Slice answer) {
    ClientAddress to = parking->client->address;
    executor_post_letter(to.executor, read_answer, to.id, answer);
}

bool parking_interrupt(Client *client, const char *error) {
    Parking *parking = client->parking;
    if (!parking || !parking->kind->withdraw(parking)) return false;
    Reply answer = {.protocol = client->reply.protocol};
    Buffer spill = {0};
    if (error) {
        reply_error(&answer, error);
    } else {
        parking->kind->reply_timed_out(parking, &answer);
    }
    parking_answer(parking, reply_flatten(&answer, &spill));
    reply_clear(&answer);
    buffer_free(&spill);
    return true;
}

static void time_out(Timer *timer) {
    parking_interrupt(CONTAINER_OF(timer, Parking, timer)->client, NULL);
}

void parking_start(Call *call, Parking *parking, const ParkingKind *kind, int64_t timeout_ms) {
    *parking = (Parking){.kind = kind, .client = call->client};
    if (timeout_ms) timer_start(&parking->timer, timeout_ms, time_out);
    call->client->parking = parking;
    call->flags |= CALL_WAITING;
    client_set(call->client, CLIENT_PARKED);
}

void parking_abandon(Client *client) {
    if (!client->parking) return;
    client->parking->kind->withdraw(client->parking);
    release(client);
}
