#include "repl/waiting.h"

#include "client/parking.h"
#include "client/pause.h"
#include "config/replication.h"
#include "persist/aof_tail.h"
#include "repl/history.h"
#include "repl/replicas.h"

typedef struct Waiter {
    Parking parking;
    ListNode node; /* unlinking it is the claim */
    Demand demand;
    int64_t stream_offset;
    uint64_t file_offset;
} Waiter;

static struct {
    Lock lock;
    ListNode list;
    _Atomic size_t count;
    int64_t asked_at; /* the offset at which replicas were last asked for theirs */
} CACHE_ALIGNED waiters = {.asked_at = -1};

static int64_t replica_copies(const Waiter *waiter) {
    int64_t count = 0;
    FOR_EACH_REPLICA (replica) {
        int64_t reached = waiter->demand.on_disk ? PEEK(replica->synced) : PEEK(replica->applied);
        count += replica_is_online(replica) && reached >= waiter->stream_offset;
    }
    return count;
}

static int64_t local_copies(const Waiter *waiter) {
    return aof_is_complete() && aof_synced_offset() >= waiter->file_offset;
}

static bool is_satisfied(const Waiter *waiter) {
    return replica_copies(waiter) >= waiter->demand.replica_copies &&
           local_copies(waiter) >= waiter->demand.local_copies;
}

static void reply_copies(const Parking *parking, Reply *reply) {
    const Waiter *waiter = (const Waiter *)parking;
    if (waiter->demand.on_disk) {
        reply_array(reply, 2);
        reply_integer(reply, local_copies(waiter));
    }
    reply_integer(reply, replica_copies(waiter));
}

static void unlink_waiter(Waiter *waiter) {
    list_remove(&waiter->node);
    waiters.count--;
}

static bool withdraw(Parking *parking) {
    Waiter *waiter = (Waiter *)parking;
    lock_acquire(&waiters.lock);
    bool claimed = list_is_linked(&waiter->node);
    if (claimed) unlink_waiter(waiter);
    lock_release(&waiters.lock);
    return claimed;
}

static void free_waiter(Parking *parking) {
    mem_free(parking);
}

static const ParkingKind kind = {withdraw, reply_copies, free_waiter};

void waiting_start(Call *call, Demand demand, int64_t timeout_ms) {
    const Client *client = call->client;
    /* A full sync may have set the offset back since the client wrote. */
    Waiter asked = {.demand = demand,
                    .stream_offset = MIN((int64_t)client->wrote_to_stream, history_offset()),
                    .file_offset = client->wrote_to_file};
    if (is_satisfied(&asked) || !call_may_block(call)) {
        reply_copies(&asked.parking, call->reply);
        return;
    }
    Waiter *waiter = NEW(Waiter);
    *waiter = asked;
    parking_start(call, &waiter->parking, &kind, timeout_ms);
    lock_acquire(&waiters.lock);
    list_append(&waiters.list, &waiter->node);
    waiters.count++;
    /* A failover has asked already, and needs the offset to stand still. */
    if (demand.replica_copies && waiters.asked_at < asked.stream_offset &&
        !pause_reach(PAUSE_FAILOVER)) {
        waiters.asked_at = history_offset();
        replicas_ask_for_offsets();
    }
    lock_release(&waiters.lock);
    waiting_review(); /* for an acknowledgement that came before it was listed */
}

void waiting_review(void) {
    lock_acquire(&waiters.lock);
    if (waiters.asked_at > history_offset()) waiters.asked_at = -1;
    LIST_FOR_EACH (node, &waiters.list) {
        Waiter *waiter = CONTAINER_OF(node, Waiter, node);
        if (!is_satisfied(waiter)) continue;
        unlink_waiter(waiter);
        Reply answer = {.protocol = 2};
        reply_copies(&waiter->parking, &answer);
        parking_answer(&waiter->parking, reply_flatten(&answer, &(Buffer){0}));
        reply_clear(&answer);
    }
    lock_release(&waiters.lock);
}

static void hang_up(uint64_t id, Slice unused) {
    Client *client = client_of_this_worker(id);
    if (!client) return;
    client_set(client, CLIENT_LEAVING);
    client_touch(client);
}

static void turn_away(Client *client, void *redirect) {
    if (!client->parking || !(client->last_command->flags & CMD_BLOCKING)) return;
    if ((client->traits & CLIENT_REDIRECTABLE) && client->parking->kind != &kind) {
        bool reads_here =
            (client->traits & CLIENT_READS_REPLICA) && !(client->last_command->flags & CMD_WRITE);
        if (!reads_here) parking_interrupt(client, buffer_text(redirect));
    } else if (parking_interrupt(client, "UNBLOCKED force unblock from blocking operation, "
                                         "instance state changed (master -> replica?)")) {
        executor_post_letter(client->address.executor, hang_up, client->address.id, S(""));
    }
}

void waiting_turn_all_away(void) {
    Buffer redirect = {0};
    buffer_printf(&redirect, "REDIRECT %s:%d", replication_settings.primary_host,
                  replication_settings.primary_port);
    clients_visit(turn_away, &redirect);
    buffer_free(&redirect);
}

bool waiting_has_clients(void) {
    return waiters.count != 0;
}
