#include "notify/waiters.h"

#include "client/parking.h"

enum { LOSSES_BEFORE_TOKEN = 3 };

typedef struct Queue {
    MapEntry entry;
    ListNode places;
    ListNode parties;
    ListNode in_search; /* of a Widening */
    uint64_t hash;
    size_t waking_on_loss;
    size_t pins;   /* entries of a ready list, which keep it alive */
    bool is_ready; /* it is on a ready list for `ready_db`, and has yet to be served */
    int ready_db;
} Queue;

/* The waiters in a queue that need the same further keys. A writer locks for one of each party, so
 * that a thousand workers on the same queues cost it no more than one. */
typedef struct Party {
    ListNode node;
    ListNode places;
    uint64_t signature;
} Party;

typedef struct Waiter Waiter;

typedef struct Place {
    ListNode node, in_party;
    Waiter *waiter;
    Queue *queue;
    Party *party; /* or NULL */
    unsigned partition;
} Place;

struct Waiter {
    Parking parking;
    Slice *argv; /* to retry with, or NULL for its own */
    size_t argc;
    int db;
    ObjectType type;
    bool wakes_on_loss, claimed;
    size_t destination; /* its index among the arguments, or zero */
    size_t place_count;
    Place places[];
};

typedef struct ReadyKey {
    Queue *queue;
    int db;
} ReadyKey;

static Map queues[MOST_PARTITIONS];

static void drop_if_unused(Queue *queue) {
    if (!list_is_empty(&queue->places) || queue->pins) return;
    map_delete(&queues[partition_of(queue->hash)], queue);
    gauge_add(GAUGE_BLOCKING_KEYS, -1);
}

static void join_queue(Waiter *waiter, Slice key) {
    uint64_t hash = key_hash(key);
    unsigned partition = partition_of(hash);
    Queue *queue = map_find(&queues[partition], key);
    if (!queue) {
        queue = map_add(&queues[partition], key, sizeof *queue);
        queue->hash = hash;
        gauge_add(GAUGE_BLOCKING_KEYS, 1);
    } else if (!list_is_empty(&queue->places) &&
               CONTAINER_OF(queue->places.previous, Place, node)->waiter == waiter) {
        return; /* it named the key twice */
    }
    Place *place = &waiter->places[waiter->place_count++];
    *place = (Place){.waiter = waiter, .queue = queue, .partition = partition};
    list_append(&queue->places, &place->node);
    if (waiter->wakes_on_loss && !queue->waking_on_loss++)
        gauge_add(GAUGE_BLOCKING_KEYS_ON_LOSS, 1);
}

static void join_party(Place *place, uint64_t signature) {
    LIST_FOR_EACH (node, &place->queue->parties) {
        Party *party = CONTAINER_OF(node, Party, node);
        if (party->signature == signature) place->party = party;
    }
    if (!place->party) {
        place->party = NEW(Party);
        place->party->signature = signature;
        list_append(&place->queue->parties, &place->party->node);
    }
    list_append(&place->party->places, &place->in_party);
}

static void leave_party(Place *place) {
    list_remove(&place->in_party);
    if (!list_is_empty(&place->party->places)) return;
    list_remove(&place->party->node);
    mem_free(place->party);
}

/* The signature stands for its keys in any order. Should two collide, serving finds that out. */
static void join_parties(Waiter *waiter, const Slice *destination) {
    Place *end = waiter->places + waiter->place_count;
    uint64_t signature = destination ? ~key_hash(*destination) : 0;
    bool wide = destination;
    for (const Place *place = waiter->places; place < end; place++) {
        signature += place->queue->hash;
        wide |= place->partition != waiter->places->partition;
    }
    for (Place *place = waiter->places; wide && place < end; place++) join_party(place, signature);
}

/* With all its partitions held. */
static bool claim(Waiter *waiter) {
    if (waiter->claimed) return false;
    waiter->claimed = true;
    keyspace_listeners--;
    for (Place *place = waiter->places; place < waiter->places + waiter->place_count; place++) {
        list_remove(&place->node);
        if (waiter->wakes_on_loss && !--place->queue->waking_on_loss) {
            gauge_add(GAUGE_BLOCKING_KEYS_ON_LOSS, -1);
        }
        if (place->party) leave_party(place);
        drop_if_unused(place->queue);
    }
    return true;
}

static bool withdraw(Parking *parking) {
    Waiter *waiter = (Waiter *)parking;
    const Scope *scope = this_executor->scope;
    if (scope->exclusive) return claim(waiter);
    LockPlan plan = {0};
    for (size_t i = 0; i < waiter->place_count; i++) {
        lockplan_add_partition(&plan, waiter->places[i].partition);
    }
    while (!scope->exclusive && !lockplan_lock(&plan, TO_WRITE)) executor_make_way();
    bool won = claim(waiter);
    scope_unlock(scope);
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

void call_wait(Call *call, const Wait *wait) {
    if (call->flags & CALL_RETRY) {
        call->flags |= CALL_WAITING;
        return;
    }
    if (!call_may_block(call)) {
        (wait->null_string ? reply_null : reply_null_array)(call->reply);
        return;
    }
    Waiter *waiter = mem_alloc(sizeof *waiter + wait->key_count * sizeof(Place));
    *waiter = (Waiter){
        .argv = wait->argv ? mem_copy_slices(wait->argv, wait->argc) : NULL,
        .argc = wait->argc,
        .db = call->scope->db,
        .type = wait->type,
        .wakes_on_loss = wait->wakes_on_loss,
        .destination = wait->destination ? (size_t)(wait->destination - call->argv) : 0,
    };
    for (size_t i = 0; i < wait->key_count; i++) join_queue(waiter, wait->keys[i]);
    if (executor_count() > 1) join_parties(waiter, wait->destination);
    keyspace_listeners++;
    parking_start(call, &waiter->parking, &waiting_for_keys, wait->timeout_ms);
}

/* Locking for a write. */

bool waiters_are_in(unsigned partition) {
    return map_count(&queues[partition]);
}

static Queue *find_queue(Slice name, uint64_t hash) {
    unsigned partition = partition_of(hash);
    return waiters_are_in(partition) ? map_find(&queues[partition], name) : NULL;
}

bool waiters_reach_beyond(Slice name, uint64_t hash) {
    const Queue *queue = find_queue(name, hash);
    return queue && !list_is_empty(&queue->parties);
}

static bool take(Widening *widening, unsigned partition) {
    widening->refused = (Claim)partition;
    return widening->take((Claim)partition);
}

static bool take_keys_of(Widening *widening, const Waiter *waiter) {
    for (size_t i = 0; i < waiter->place_count; i++) {
        if (!take(widening, waiter->places[i].partition)) return false;
    }
    return !waiter->destination ||
           take(widening, partition_of(key_hash(waiter->parking.argv[waiter->destination])));
}

/* Adds the queues of its waiters' destinations to the search. */
static bool take_for_parties(Widening *widening, const Queue *queue, ListNode *search) {
    LIST_FOR_EACH (node, &queue->parties) {
        const Party *party = CONTAINER_OF(node, Party, node);
        if (party->signature == widening->secured) continue;
        const Waiter *waiter = CONTAINER_OF(party->places.next, Place, in_party)->waiter;
        if (!take_keys_of(widening, waiter)) return false;
        widening->secured = party->signature;
        if (!waiter->destination) continue;
        Slice name = waiter->parking.argv[waiter->destination];
        Queue *next = find_queue(name, key_hash(name));
        if (next && !list_is_linked(&next->in_search)) list_append(search, &next->in_search);
    }
    return true;
}

static bool widen_for_queue(Widening *widening, Queue *queue) {
    if (!queue || chaos_removes(CHAOS_WAITER_LOCKS)) return true;
    ListNode search = {0};
    list_append(&search, &queue->in_search);
    ListNode *node = &queue->in_search;
    while (node && take_for_parties(widening, CONTAINER_OF(node, Queue, in_search), &search)) {
        node = list_after(&search, node);
    }
    while (list_pop(&search)) continue;
    return !node;
}

bool waiters_widen_for_key(Widening *widening, Slice name) {
    return widen_for_queue(widening, find_queue(name, key_hash(name)));
}

bool waiters_widen_for_partition(Widening *widening, unsigned partition) {
    TableWalk walk = map_walk(&queues[partition]);
    for (Queue *queue; (queue = table_next(&walk));) {
        if (!widen_for_queue(widening, queue)) return false;
    }
    return true;
}

static bool widen_for_keys(Widening *widening, const Slice *names, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!waiters_widen_for_key(widening, names[i])) return false;
    }
    return true;
}

bool waiters_widen_plan(LockPlan *plan, const Slice *names, size_t count) {
    for (unsigned losses = 1;; losses++) {
        Widening widening = {partition_try_lock};
        if (LIKELY(widen_for_keys(&widening, names, count))) return true;
        partitions_unlock();
        if (losses == LOSSES_BEFORE_TOKEN) break;
        lockplan_add_partition(plan, widening.refused);
        if (!lockplan_lock(plan, TO_WRITE)) return false;
    }
    bool held = partitions_lock_with_token(lockplan_claims(plan), lockplan_count(plan)) &&
                widen_for_keys(&(Widening){partition_lock}, names, count);
    if (!held) partitions_unlock();
    return held;
}

/* Serving. */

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
    Queue *queue = find_queue(key->name, key->hash);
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

/* A chore for a key that was lost to expiry or eviction, which lock for no waiter. */
static void serve_later(uint64_t db, Slice name) {
    executor_enter();
    Scope *scope = this_executor->scope;
    uint64_t hash = key_hash(name);
    LockPlan plan = {0};
    lockplan_add_partition(&plan, partition_of(hash));
    if (lockplan_lock(&plan, TO_WRITE) && waiters_widen_plan(&plan, &name, 1)) {
        scope_catch_up(scope);
        waiters_key_changed(&(Key){{{.hash = hash}}, name, scope, (int)db});
        keyspace_hooks.finish(scope);
        partitions_unlock();
    } else {
        executor_post_chore(this_executor, serve_later, db, name);
    }
    lockplan_free(&plan);
    executor_leave();
}

/* What a client on its way out were given would be lost. */
static bool can_be_answered(const Client *client) {
    return !client->doomed && !client_is(client, CLIENT_DROPPED);
}

static void serve_queue(Scope *scope, Queue *queue, int db, WaiterRun run) {
    Slice name = queue->entry.name;
    LIST_FOR_EACH (node, &queue->places) {
        const Place *place = CONTAINER_OF(node, Place, node);
        Waiter *waiter = place->waiter;
        if (waiter->db != db || !can_be_answered(waiter->parking.client)) continue;
        Key key;
        key_open(&key, scope, db, name, KEY_QUIET);
        if (!key.object && !queue->waking_on_loss) return;
        if (!waiter->wakes_on_loss && (!key.object || key.object->type != waiter->type)) continue;
        if (place->party && !scope->exclusive &&
            !take_keys_of(&(Widening){partition_try_lock}, waiter)) {
            executor_post_chore(this_executor, serve_later, (uint64_t)db, name);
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
