#include "notify/tracking.h"

#include <stdlib.h>

#include "base/random.h"
#include "client/push.h"
#include "config/general.h"

enum { MOST_EVICTIONS_A_CALL = 20000 };

/* A key or a prefix, and the trackers that care about it. */
typedef struct Interest {
    MapEntry entry;
    Table trackers;
} Interest;

static Map read_keys[MOST_PARTITIONS];
static Map prefixes;
static ListNode active;

/* A tracker is its own key: the bytes of its owner's id. */
static Slice tracker_key(const void *tracker) {
    return (Slice){(const char *)&((const Tracker *)tracker)->owner.id, sizeof(uint64_t)};
}

static void release(void *item) {
    Tracker *tracker = item;
    if (--tracker->references == 0) mem_free(tracker);
}

/* Returns whether the interest has one more tracker than before. */
static bool add_tracker(Interest *interest, Tracker *tracker) {
    uint64_t hash = hash_bytes(tracker_key(tracker));
    Tracker *present = table_find(&interest->trackers, hash, tracker_key(tracker), tracker_key);
    if (present == tracker) return false;
    tracker->references++;
    if (!present) {
        table_insert(&interest->trackers, hash, tracker, tracker_key);
        return true;
    }
    table_replace(&interest->trackers, hash, present, tracker);
    release(present);
    return false;
}

void tracking_start(Client *client, TrackingOptions options) {
    if (!client->tracker) {
        client->tracker = NEW(Tracker);
        client->tracker->references = 1;
        client->tracker->owner = client->address;
        list_append(&active, &client->tracker->node);
        client_set(client, CLIENT_TRACKING);
        keyspace_listeners++;
    }
    client->tracker->options = options;
    client->tracker->target_lost = false;
}

void tracking_add_prefix(Client *client, Slice prefix) {
    map_obtain(&client->tracker->prefixes, prefix, sizeof(MapEntry));
    add_tracker(map_obtain(&prefixes, prefix, sizeof(Interest)), client->tracker);
    gauge_set(GAUGE_TRACKED_PREFIXES, (int64_t)map_count(&prefixes));
}

static void free_interest(void *record) {
    Interest *interest = record;
    gauge_add(GAUGE_TRACKED_KEYS, -1);
    gauge_add(GAUGE_TRACKED_ITEMS, -(int64_t)interest->trackers.count);
    table_free(&interest->trackers, release);
}

static void forget_all_keys(void) {
    for (size_t i = 0; gauge_value(GAUGE_TRACKED_KEYS) && i < partition_count; i++) {
        map_free(&read_keys[i], free_interest);
    }
}

void tracking_stop(Client *client) {
    Tracker *tracker = client->tracker;
    if (!tracker) return;
    TableWalk walk = map_walk(&tracker->prefixes);
    for (const MapEntry *prefix; (prefix = table_next(&walk));) {
        Interest *interest = map_find(&prefixes, prefix->name);
        table_remove(&interest->trackers, hash_bytes(tracker_key(tracker)), tracker, tracker_key);
        tracker->references--;
        if (!interest->trackers.count) map_delete(&prefixes, interest);
    }
    gauge_set(GAUGE_TRACKED_PREFIXES, (int64_t)map_count(&prefixes));
    map_free(&tracker->prefixes, NULL);
    list_remove(&tracker->node);
    release(tracker);
    client->tracker = NULL;
    client_clear(client, CLIENT_TRACKING);
    keyspace_listeners--;
    if (list_is_empty(&active)) forget_all_keys();
}

void tracking_lose_target(uint64_t id) {
    LIST_FOR_EACH (node, &active) {
        Tracker *tracker = CONTAINER_OF(node, Tracker, node);
        if (tracker->options.redirect.id == id) tracker->target_lost = true;
    }
}

int64_t tracking_redirect_of(const Client *client) {
    return client->tracker ? (int64_t)client->tracker->options.redirect.id : -1;
}

/* Writes an invalidation up to its keys. A RESP2 client can take one only as a subscriber. */
static Reply *start_invalidation(Client *client) {
    if (!client) return NULL;
    if (reply_is_resp3(&client->reply)) {
        reply_raw(&client->reply, S(">2\r\n$10\r\ninvalidate\r\n"));
    } else if (client_is(client, CLIENT_SUBSCRIBED) && (client->traits & CLIENT_REDIRECT_TARGET)) {
        reply_raw(&client->reply, S("*3\r\n$7\r\nmessage\r\n$20\r\n__redis__:invalidate\r\n"));
    } else {
        return NULL;
    }
    return &client->reply;
}

static void read_invalidation(uint64_t id, Slice key) {
    Reply *reply = start_invalidation(push_recipient(read_invalidation, id, key));
    if (!reply) return;
    reply_array(reply, 1);
    reply_bulk(reply, key);
}

static void read_flush(uint64_t id, Slice content) {
    Reply *reply = start_invalidation(push_recipient(read_flush, id, content));
    if (reply) reply_null(reply);
}

static void read_target_lost(uint64_t id, Slice target) {
    Client *client = push_recipient(read_target_lost, id, target);
    if (!client || !reply_is_resp3(&client->reply)) return;
    reply_push(&client->reply, 2);
    reply_text(&client->reply, "tracking-redir-broken");
    reply_integer(&client->reply, (int64_t)load64(target.data));
}

/* Broadcasts. A worker gathers those for its clients through a turn, and then sends one message for
 * each tracker and prefix. */

/* In a letter, its key follows. */
typedef struct Broadcast {
    uint64_t recipient, tracker;
    size_t prefix_length, key_length;
} Broadcast;

static _Thread_local SliceList gathered; /* each a Broadcast in a block of its own */

static Slice key_of_broadcast(const Broadcast *broadcast) {
    return (Slice){(const char *)(broadcast + 1), broadcast->key_length};
}

static void read_broadcast(uint64_t id, Slice content) {
    Broadcast *copy = memcpy(mem_alloc(content.length), content.data, content.length);
    copy->recipient = id;
    slice_list_append(&gathered, (Slice){(const char *)copy, content.length});
}

static const Broadcast *gathered_at(size_t index) {
    return (const Broadcast *)gathered.items[index].data;
}

static bool share_a_message(const Broadcast *a, const Broadcast *b) {
    return a->recipient == b->recipient && a->tracker == b->tracker &&
           slice_equal(slice_head(key_of_broadcast(a), a->prefix_length),
                       slice_head(key_of_broadcast(b), b->prefix_length));
}

/* A tracker's prefixes don't overlap, so the order of the keys keeps each one's together. */
static int by_message_and_key(const void *first, const void *second) {
    const Broadcast *a = (const Broadcast *)((const Slice *)first)->data;
    const Broadcast *b = (const Broadcast *)((const Slice *)second)->data;
    if (a->recipient != b->recipient) return a->recipient < b->recipient ? -1 : 1;
    if (a->tracker != b->tracker) return a->tracker < b->tracker ? -1 : 1;
    return slice_compare(key_of_broadcast(a), key_of_broadcast(b));
}

static void send_message(size_t first, size_t end) {
    Client *client = NULL;
    /* A client that is in the middle of a reply has each one posted to it again. */
    for (size_t i = first; i < end && !client; i++) {
        client = push_recipient(read_broadcast, gathered_at(i)->recipient, gathered.items[i]);
    }
    if (client && client->address.id == gathered_at(first)->tracker && !client->tracker) return;
    Reply *reply = start_invalidation(client);
    if (!reply) return;
    ReplyGap gap = reply_leave_gap(reply);
    size_t count = 0;
    for (size_t i = first; i < end; i++) {
        Slice key = key_of_broadcast(gathered_at(i));
        if (i > first && slice_equal(key, key_of_broadcast(gathered_at(i - 1)))) continue;
        reply_bulk(reply, key);
        count++;
    }
    reply_fill_gap(reply, gap, '*', count);
}

void tracking_send_broadcasts(void) {
    if (LIKELY(!gathered.count)) return;
    executor_enter_to_serve();
    /* Whoever is in the middle of a command's invalidations holds this lock. */
    Scope passing = {.exclusive = this_executor->scope->exclusive};
    push_lock_order(&passing);
    mailbox_read(&this_executor->letters);
    push_unlock_order(&passing);
    qsort(gathered.items, gathered.count, sizeof(Slice), by_message_and_key);
    for (size_t first = 0, end = 1; first < gathered.count; first = end++) {
        while (end < gathered.count && share_a_message(gathered_at(first), gathered_at(end))) end++;
        send_message(first, end);
    }
    for (size_t i = 0; i < gathered.count; i++) mem_free((char *)gathered.items[i].data);
    slice_list_free(&gathered);
    executor_leave();
}

/* Telling. */

static void tell(const Tracker *tracker, LetterReader reader, Slice key) {
    const ClientAddress *redirect = &tracker->options.redirect;
    ClientAddress to = redirect->id && !tracker->target_lost ? *redirect : tracker->owner;
    if (tracker->target_lost) {
        reader = read_target_lost;
        key = (Slice){(const char *)&redirect->id, sizeof redirect->id};
    }
    push_post(to, reader, key);
}

/* `writer` is the id of the client that made the change, or zero. */
static bool wants_to_hear(const Tracker *tracker, uint64_t writer) {
    return list_is_linked(&tracker->node) &&
           (!tracker->options.no_loop || tracker->owner.id != writer);
}

static void broadcast(const Interest *prefix, Slice key, uint64_t writer) {
    size_t size = sizeof(Broadcast) + key.length;
    Broadcast *letter = mem_alloc(size);
    slice_copy((char *)(letter + 1), key);
    TableWalk walk = {.table = &prefix->trackers};
    for (const Tracker *tracker; (tracker = table_next(&walk));) {
        if (!wants_to_hear(tracker, writer)) continue;
        *letter = (Broadcast){.tracker = tracker->owner.id,
                              .prefix_length = prefix->entry.name.length,
                              .key_length = key.length};
        tell(tracker, read_broadcast, (Slice){(const char *)letter, size});
    }
    mem_free(letter);
}

static void invalidate_and_forget(Map *keys, Interest *interest, uint64_t writer) {
    TableWalk walk = {.table = &interest->trackers};
    for (const Tracker *tracker; (tracker = table_next(&walk));) {
        if (wants_to_hear(tracker, writer)) tell(tracker, read_invalidation, interest->entry.name);
    }
    free_interest(interest);
    map_delete(keys, interest);
}

void tracking_key_changed(const Key *key) {
    if (list_is_empty(&active)) return;
    const Call *call = this_executor->call;
    uint64_t writer = call && key->intent & KEY_WRITABLE ? call->client->address.id : 0;
    TableWalk walk = map_walk(&prefixes);
    /* Holding the order of pushes keeps an invalidation from leaving before its write is in the
     * journal. */
    for (const Interest *prefix; (prefix = table_next(&walk));) {
        if (!slice_has_prefix(key->name, prefix->entry.name)) continue;
        push_lock_order(key->scope);
        broadcast(prefix, key->name, writer);
    }
    Map *keys = &read_keys[partition_of(key->hash)];
    Interest *interest = map_find(keys, key->name);
    if (!interest) return;
    push_lock_order(key->scope);
    invalidate_and_forget(keys, interest, writer);
}

static bool is_over_limit(void) {
    int64_t limit = general_settings.tracking_max_keys;
    return limit && gauge_value(GAUGE_TRACKED_KEYS) > limit;
}

static void evict_from(Map *keys) {
    if (map_count(keys)) invalidate_and_forget(keys, table_random(&keys->table), 0);
}

static void remember_key(Slice key, unsigned use, void *tracker) {
    Map *keys = &read_keys[partition_of(key_hash(key))];
    Interest *interest = map_find(keys, key);
    if (!interest) {
        if (is_over_limit()) evict_from(keys);
        interest = map_add(keys, key, sizeof *interest);
        gauge_add(GAUGE_TRACKED_KEYS, 1);
    }
    if (add_tracker(interest, tracker)) gauge_add(GAUGE_TRACKED_ITEMS, 1);
}

void tracking_remember(const Call *call) {
    Tracker *tracker = call->client->tracker;
    const Command *command = call->command;
    const TrackingOptions *options = &tracker->options;
    if (!command_reads_keys(command) || options->broadcast) return;
    if (tracker->caching ? options->opt_out : options->opt_in) return;
    command_visit_keys(command, call->argv, call->argc, remember_key, tracker);
}

void tracking_flush(void) {
    LIST_FOR_EACH (node, &active) tell(CONTAINER_OF(node, Tracker, node), read_flush, S(""));
    forget_all_keys();
}

void tracking_enforce_limit(Scope *scope) {
    for (size_t tries = 0; tries < MOST_EVICTIONS_A_CALL && is_over_limit(); tries++) {
        unsigned partition = (unsigned)random_below(partition_count);
        if (!scope_lock_or_skip(scope, partition)) continue;
        evict_from(&read_keys[partition]);
        scope_unlock(scope);
    }
}
