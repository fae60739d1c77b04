#include "notify/waiters.h"

#include "client/parking.h"
#include "call/lockplan.h"

typedef struct Queue {
    MapEntry entry;
    ListNode places;
    uint64_t hash;
    size_t waking_on_loss;
    size_t pins;   /* entries of a ready list, which keep it alive */
    bool is_ready; /* it is on a ready list for `ready_db`, and has yet to be served */
    int ready_db;
} Queue;

typedef struct Waiter Waiter;

typedef struct Place {
    ListNode node;
    Waiter *waiter;
    Queue *queue;
    unsigned partition;
} Place;

struct Waiter {
    Parking parking;
    Slice *argv; /* to retry with, or NULL for its own */
    size_t argc;
    int db;
    ObjectType type;
    bool wakes_on_loss, wide, claimed;
    size_t place_count;
    Place places[];
};

typedef struct ReadyKey {
    Queue *queue;
    int db;
} ReadyKey;

uint32_t wide_waiters[MOST_PARTITIONS];
static Map queues[MOST_PARTITIONS];

static void drop_if_unused(Queue *queue) {
    if (!list_is_empty(&queue->places) || queue->pins) return;
    map_delete(&queues[partition_of(queue->hash)], queue);
    gauge_add(GAUGE_BLOCKING_KEYS, -1);
    keyspace_listeners--;
}

static void join_queue(Waiter *waiter, Slice key) {
    uint64_t hash = key_hash(key);
    unsigned partition = partition_of(hash);
    Queue *queue = map_find(&queues[partition], key);
    if (!queue) {
        queue = map_add(&queues[partition], key, sizeof *queue);
        queue->hash = hash;
        gauge_add(GAUGE_BLOCKING_KEYS, 1);
        keyspace_listeners++;
    } else if (!list_is_empty(&queue->places) &&
               CONTAINER_OF(queue->places.previous, Place, node)->waiter == waiter) {
        return; /* it named the key twice */
    }
    Place *place = &waiter->places[waiter->place_count++];
    *place = (Place){.waiter = waiter, .queue = queue, .partition = partition};
    list_append(&queue->places, &place->node);
    if (waiter->wakes_on_loss && !queue->waking_on_loss++)
        gauge_add(GAUGE_BLOCKING_KEYS_ON_LOSS, 1);
    wide_waiters[partition] += waiter->wide;
}

/* With all its partitions held. */
static bool claim(Waiter *waiter) {
    if (waiter->claimed) return false;
    waiter->claimed = true;
    for (Place *place = waiter->places; place < waiter->places + waiter->place_count; place++) {
        list_remove(&place->node);
        if (waiter->wakes_on_loss && !--place->queue->waking_on_loss) {
            gauge_add(GAUGE_BLOCKING_KEYS_ON_LOSS, -1);
        }
        wide_waiters[place->partition] -= waiter->wide;
        drop_if_unused(place->queue);
    }
    return true;
}

static bool withdraw(Parking *parking) {
    Waiter *waiter = (Waiter *)parking;
    if (this_executor->scope->exclusive) return claim(waiter);
    LockPlan plan = {0};
    for (size_t i = 0; i < waiter->place_count; i++) {
        lockplan_add_partition(&plan, waiter->places[i].partition);
    }
    lockplan_lock(&plan, TO_WRITE);
    bool won = claim(waiter);
    partitions_unlock();
    lockplan_free(&plan);
    return won;
}

static void reply_timed_out(const Parking *parking, Reply *reply) {
    reply_null_array(reply);
}

static void free_waiter(Parking *parking) {
    mem_free(((Waiter *)parking)->argv);
    mem_free(parking);
}

static const ParkingKind waiting_for_keys = {withdraw, reply_timed_out, free_waiter};

static void count_key(Slice key, unsigned use, void *count) {
    ++*(size_t *)count;
}

void call_wait(Call *call, const Wait *wait) {
    if (call->flags & CALL_RETRY) {
        call->flags |= CALL_WAITING;
        return;
    }
    if (!call_may_block(call)) {
        (wait->null_string ? reply_null : reply_null_array)(call->reply);
        return;
    }
    size_t declared = 0;
    command_visit_keys(call->command, call->argv, call->argc, count_key, &declared);
    Waiter *waiter = mem_alloc(sizeof *waiter + wait->key_count * sizeof(Place));
    *waiter = (Waiter){
        .argv = wait->argv ? mem_copy_slices(wait->argv, wait->argc) : NULL,
        .argc = wait->argc,
        .db = call->scope->db,
        .type = wait->type,
        .wakes_on_loss = wait->wakes_on_loss,
        .wide = declared != 1,
    };
    for (size_t i = 0; i < wait->key_count; i++) join_queue(waiter, wait->keys[i]);
    parking_start(call, &waiter->parking, &waiting_for_keys, wait->timeout_ms);
}

static void mark_ready(Scope *scope, Queue *queue, int db) {
    if (queue->is_ready && queue->ready_db == db) return;
    queue->is_ready = true;
    queue->ready_db = db;
    Buffer *list = &this_executor->ready_keys;
    ReadyKey *next = (ReadyKey *)buffer_reserve(list, sizeof(ReadyKey));
    *next = (ReadyKey){queue, db};
    list->length += sizeof(ReadyKey);
    queue->pins++;
    scope->effects |= EFFECT_KEYS_READY;
}

void waiters_key_changed(const Key *key) {
    Queue *queue = map_find(&queues[partition_of(key->hash)], key->name);
    if (queue) mark_ready(key->scope, queue, key->db);
}

void waiters_database_replaced(Scope *scope, int db) {
    for (size_t i = 0; gauge_value(GAUGE_BLOCKING_KEYS) && i < partition_count; i++) {
        TableWalk walk = map_walk(&queues[i]);
        for (Queue *queue; (queue = table_next(&walk));) mark_ready(scope, queue, db);
    }
}

static void retry(Scope *scope, Waiter *waiter, WaiterRun run) {
    Parking *parking = &waiter->parking;
    Client *client = parking->client;
    Reply answer = {.protocol = client->reply.protocol};
    Call call = {.argv = waiter->argv ? waiter->argv : parking->argv,
                 .argc = waiter->argv ? waiter->argc : parking->argc,
                 .reply = &answer,
                 .scope = scope,
                 .client = client,
                 .command = parking->command,
                 .flags = CALL_RETRY};
    int64_t started = clock_monotonic_ns();
    run(&call);
    parking->spent_ns += clock_monotonic_ns() - started;
    if (!(call.flags & CALL_WAITING)) {
        Buffer spill = {0};
        claim(waiter);
        parking_answer(parking, reply_flatten(&answer, &spill));
        buffer_free(&spill);
    }
    reply_clear(&answer);
}

/* A chore for a key that was lost to expiry or eviction, which hold one partition only. */
static void serve_exclusively(uint64_t db, Slice name) {
    executor_enter_exclusive();
    Scope *scope = this_executor->scope;
    waiters_key_changed(&(Key){{{.hash = key_hash(name)}}, name, scope, (int)db});
    keyspace_hooks.finish(scope);
    executor_leave();
}

/* What a client on its way out were given would be lost. */
static bool can_be_answered(const Client *client) {
    return !client->doomed && !client_is(client, CLIENT_DROPPED);
}

static void serve_queue(Scope *scope, Queue *queue, int db, WaiterRun run) {
    Slice name = queue->entry.name;
    LIST_FOR_EACH (node, &queue->places) {
        Waiter *waiter = CONTAINER_OF(node, Place, node)->waiter;
        if (waiter->db != db || !can_be_answered(waiter->parking.client)) continue;
        Key key;
        key_open(&key, scope, db, name, KEY_QUIET);
        if (!key.object && !queue->waking_on_loss) return;
        if (!waiter->wakes_on_loss && (!key.object || key.object->type != waiter->type)) continue;
        if (waiter->wide && !scope->exclusive) {
            executor_post_chore(this_executor, serve_exclusively, (uint64_t)db, name);
            return;
        }
        retry(scope, waiter, run);
    }
}

/* Keys are served in the order they were written; serving may add more for the next call. */
bool waiters_serve(Scope *scope, WaiterRun run) {
    Buffer list = this_executor->ready_keys;
    if (!list.length) return false;
    this_executor->ready_keys = (Buffer){0};
    int own_db = scope->db;
    for (ReadyKey *ready = (ReadyKey *)list.data; (char *)ready < list.data + list.length;
         ready++) {
        scope->db = ready->db;
        ready->queue->is_ready = false;
        serve_queue(scope, ready->queue, ready->db, run);
        ready->queue->pins--;
        drop_if_unused(ready->queue);
    }
    scope->db = own_db;
    buffer_free(&list);
    return true;
}
