#include "client/parking.h"

#include "stats/commands.h"
#include "stats/slots.h"

static void release(Client *client) {
    Parking *parking = client->parking;
    timer_stop(&parking->timer);
    mem_free(parking->argv);
    parking->kind->free(parking);
    client->parking = NULL;
    POKE(client->times_out, false);
    client_clear(client, CLIENT_PARKED);
}

static void count(Client *client, size_t reply_size) {
    const Parking *parking = client->parking;
    Call call = {.argv = parking->argv,
                 .argc = parking->argc,
                 .command = parking->command,
                 .raw.length = parking->request_bytes};
    stats_add_timed(call.command, parking->spent_ns);
    commandlog_consider(&call, client_as_caller(client), parking->spent_ns, reply_size);
    slot_stats_add(client->slot, 0, reply_size, parking->spent_ns);
    client->command_count++;
}

static void read_answer(uint64_t id, Slice answer) {
    Client *client = client_of_this_worker(id);
    if (!client) return;
    client_renew_limit(client);
    if (!client->parking->unheard) reply_raw(&client->reply, answer);
    count(client, answer.length);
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
        stats_of(parking->command)->rejected++;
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
    *parking = (Parking){
        .kind = kind,
        .client = call->client,
        .command = call->command,
        .argv = mem_copy_slices(call->argv, call->argc),
        .argc = call->argc,
        .request_bytes = call->raw.length,
        .unheard = call->reply != &call->client->reply,
    };
    if (timeout_ms) timer_start(&parking->timer, timeout_ms, time_out);
    POKE(call->client->times_out, timeout_ms != 0);
    call->client->parking = parking;
    call->flags |= CALL_WAITING;
    client_set(call->client, CLIENT_PARKED);
}

size_t parking_argument_bytes(const Client *client) {
    size_t bytes = 0;
    for (size_t i = 0; client->parking && i < client->parking->argc; i++) {
        bytes += client->parking->argv[i].length;
    }
    return bytes;
}

void parking_abandon(Client *client) {
    if (!client->parking) return;
    client->parking->kind->withdraw(client->parking);
    release(client);
}
