#include "server/balance.h"

#include <stdlib.h>

#include "server/connection.h"

/* Shares of a worker's time are in thousandths. */
enum {
    WHOLE = 1000,
    QUARTER = WHOLE / 4,
    LEAST_BUSY_TO_SHED = WHOLE / 2,
    LEAST_GAP = QUARTER,
    LEAST_WORTH_MOVING = WHOLE / 50,
};

enum {
    PERIOD_NS = 1000 * NS_PER_MS,
    READ_NS = 3 * NS_PER_US, /* about what a read and its reply cost beside the commands */
    PATIENCE_MS = 100,       /* for a connection to come to rest */
};

/* How busy each worker was in the latest period, with what it has been handed since. */
static _Atomic int64_t loads[MOST_WORKERS];

static _Thread_local struct {
    int64_t started_ns;
    uint64_t busy_before_ns;
} period;

/* One connection at a time is on its way out. */
static _Thread_local struct {
    Timer timer;
    uint64_t id;
    Executor *destination;
    int64_t given_up_at;
} departure;

/* New connections. */

/* Its connections, each counted once more for every quarter of its time that it is busy. */
static size_t burden_of(size_t worker) {
    return (connections_of(worker) + 1) * (size_t)(1 + loads[worker] / QUARTER);
}

/* Equals take turns. */
Executor *balance_choose_worker(void) {
    static size_t next;
    size_t count = executor_count(), chosen = 0, least = SIZE_MAX;
    for (size_t i = 0; i < count; i++) {
        size_t worker = (next + i) % count, burden = burden_of(worker);
        if (burden >= least) continue;
        least = burden;
        chosen = worker;
    }
    next = chosen + 1;
    return executor_at(chosen);
}

/* Moving one. */

/* Other workers must not know its address, as they know a subscriber's or a waiter's. */
static bool may_move(const Connection *connection) {
    enum {
        PORTABLE = CLIENT_RESTRICTED | CLIENT_NO_TOUCH | CLIENT_IN_MULTI | CLIENT_ASKING |
                   CLIENT_REPLY_OFF | CLIENT_REPLY_SKIP | CLIENT_RESUMING | CLIENT_YIELDING
    };
    const Client *client = &connection->client;
    return !client_is(client, ~(unsigned)PORTABLE) && !(client->traits & CLIENT_REDIRECT_TARGET) &&
           !client->replica && !connection->speaks_http && !connection->ended &&
           !connection->failed;
}

/* A timer fires after the turn's events and before its commands, when the last replies have left
 * and the next are yet to come. */
static void try_to_depart(Timer *timer) {
    mailbox_read(&this_executor->letters);
    Client *client = client_of_this_worker(departure.id);
    if (!client) return;
    Connection *connection = CONTAINER_OF(client, Connection, client);
    bool goes_on = may_move(connection) && clock_monotonic_ms() < departure.given_up_at;
    if (goes_on && connection_hand_over(connection, departure.destination)) {
        counter_add(COUNT_MOVED_CONNECTIONS, 1);
        return;
    }
    connection_hold_back(client, goes_on);
    if (goes_on) timer_start(timer, 0, try_to_depart);
}

static int64_t weight_of(const Client *client) {
    return client->spent_ns + (int64_t)CONTAINER_OF(client, Connection, client)->reads * READ_NS;
}

static size_t least_busy_worker(void) {
    size_t chosen = 0;
    for (size_t i = 1; i < executor_count(); i++) {
        if (loads[i] < loads[chosen]) chosen = i;
    }
    return chosen;
}

/* The best is half the gap. One that is nearly all of it would only take the load along. */
static void shed_a_connection(int64_t busy) {
    size_t destination = least_busy_worker();
    int64_t gap = busy - loads[destination], total_weight = 1, chosen_share = 0;
    if (gap < LEAST_GAP) return;
    TableWalk walk = {.table = &this_executor->clients};
    for (const Client *client; (client = table_next(&walk));) total_weight += weight_of(client);
    walk = (TableWalk){.table = &this_executor->clients};
    for (const Client *client; (client = table_next(&walk));) {
        int64_t share = busy * weight_of(client) / total_weight;
        if (share < LEAST_WORTH_MOVING || share > gap * 3 / 4 ||
            llabs(share - gap / 2) >= llabs(chosen_share - gap / 2) ||
            client->created_at > period.started_ns / NS_PER_MS ||
            !may_move(CONTAINER_OF(client, Connection, client))) {
            continue;
        }
        chosen_share = share;
        departure.id = client->address.id;
    }
    if (!chosen_share) return;
    loads[destination] += chosen_share;
    departure.destination = executor_at(destination);
    departure.given_up_at = clock_monotonic_ms() + PATIENCE_MS;
    timer_start(&departure.timer, 0, try_to_depart);
}

static void start_period(int64_t now_ns) {
    period.started_ns = now_ns;
    period.busy_before_ns = thread_counters[COUNT_LOOP_BUSY_NS];
    TableWalk walk = {.table = &this_executor->clients};
    for (Client *client; (client = table_next(&walk));) {
        client->spent_ns = 0;
        CONTAINER_OF(client, Connection, client)->reads = 0;
    }
}

void balance_review(void) {
    if (executor_count() == 1) return;
    int64_t now_ns = clock_monotonic_ns(), elapsed_ns = now_ns - period.started_ns;
    if (elapsed_ns < PERIOD_NS) return;
    int64_t busy_ns = (int64_t)(thread_counters[COUNT_LOOP_BUSY_NS] - period.busy_before_ns);
    int64_t busy = MIN(busy_ns * WHOLE / elapsed_ns, WHOLE);
    loads[this_executor->index] = busy;
    if (busy >= LEAST_BUSY_TO_SHED && !departure.timer.node.position) shed_a_connection(busy);
    start_period(now_ns);
}
