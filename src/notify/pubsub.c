#include "notify/pubsub.h"

#include "base/glob.h"
#include "client/push.h"
#include "stats/slots.h"

typedef struct Subscription {
    MapEntry entry;
    Topic *topic;
    size_t place; /* among its subscribers */
} Subscription;

typedef struct Subscriber {
    Client *client;
    Subscription *subscription;
} Subscriber;

typedef struct Subscriptions {
    Map of_kind[TOPIC_KINDS];
} Subscriptions;

static Map topics[TOPIC_KINDS];
static _Atomic size_t topics_in_all;

const Map *pubsub_subscriptions(const Client *client, TopicKind kind) {
    return client->subscriptions ? &client->subscriptions->of_kind[kind] : NULL;
}

size_t pubsub_count_of(const Client *client, TopicKind kind) {
    return client->subscriptions ? map_count(pubsub_subscriptions(client, kind)) : 0;
}

const Map *pubsub_topics(TopicKind kind) {
    return &topics[kind];
}

size_t pubsub_topic_count(TopicKind kind) {
    return PEEK(topics[kind].table.count);
}

static void set_room(Topic *topic, uint32_t room) {
    topic->subscribers = mem_resize(topic->subscribers, room * sizeof(Subscriber));
    topic->room = room;
}

void pubsub_subscribe(Client *client, TopicKind kind, Slice name) {
    if (!client->subscriptions) client->subscriptions = NEW(Subscriptions);
    client_set(client, CLIENT_SUBSCRIBED);
    Subscription *subscription =
        map_obtain(&client->subscriptions->of_kind[kind], name, sizeof *subscription);
    if (subscription->topic) return;
    Topic *topic = subscription->topic = map_obtain(&topics[kind], name, sizeof *topic);
    if (!topic->count) topics_in_all++;
    if (topic->count == topic->room) set_room(topic, MAX(2 * topic->room, 1));
    subscription->place = topic->count;
    topic->subscribers[topic->count++] = (Subscriber){client, subscription};
}

static void leave_topic(Subscription *subscription, TopicKind kind) {
    Topic *topic = subscription->topic;
    Subscriber last = topic->subscribers[--topic->count];
    last.subscription->place = subscription->place;
    topic->subscribers[subscription->place] = last;
    if (topic->count == 0) {
        mem_free(topic->subscribers);
        map_delete(&topics[kind], topic);
        topics_in_all--;
    } else if (topic->count <= topic->room / 4) {
        set_room(topic, topic->room / 2);
    }
}

static void leave_all(Client *client) {
    for (TopicKind kind = 0; kind < TOPIC_KINDS; kind++) {
        Map *own = &client->subscriptions->of_kind[kind];
        TableWalk walk = map_walk(own);
        for (Subscription *each; (each = table_next(&walk));) leave_topic(each, kind);
        map_free(own, NULL);
    }
    mem_free(client->subscriptions);
    client->subscriptions = NULL;
    client_clear(client, CLIENT_SUBSCRIBED);
    client_renew_limit(client);
}

void pubsub_unsubscribe(Client *client, TopicKind kind, Slice name) {
    if (!client->subscriptions) return;
    Map *own = &client->subscriptions->of_kind[kind];
    Subscription *subscription = map_find(own, name);
    if (!subscription) return;
    leave_topic(subscription, kind);
    map_delete(own, subscription);
    size_t left = 0;
    for (TopicKind any = 0; any < TOPIC_KINDS; any++) left += pubsub_count_of(client, any);
    if (!left) leave_all(client);
}

void pubsub_forget(Client *client) {
    if (!client->subscriptions) return;
    Scope passing = {.exclusive = this_executor->scope->exclusive};
    push_lock_order(&passing);
    leave_all(client);
    push_unlock_order(&passing);
}

static size_t deliver(const Topic *topic, int slot, const Slice *parts, size_t count) {
    Buffer bytes = {0};
    request_write(&bytes, parts, count);
    bytes.data[0] = '>';
    Push push = {buffer_slice(&bytes)};
    for (size_t i = 0; i < topic->count; i++) push_send(&push, topic->subscribers[i].client);
    push_done(&push);
    slot_stats_add(slot, 0, bytes.length * topic->count, 0);
    buffer_free(&bytes);
    return topic->count;
}

/* Takes the order of pushes, unless nobody is subscribed at all. Then the whole command counts as
 * having come before the next subscriber, which a transaction or a script might live to see. */
static bool has_audience(Scope *scope) {
    if (scope->effects & EFFECT_UNHEARD) return false;
    const Call *call = this_executor->call;
    if (scope->exclusive || topics_in_all || (call && (call->flags & CALL_NESTED))) {
        push_lock_order(scope);
        return topics_in_all;
    }
    scope->effects |= EFFECT_UNHEARD;
    return false;
}

size_t pubsub_publish(Scope *scope, TopicKind kind, Slice channel, Slice message) {
    if (!has_audience(scope)) return 0;
    size_t receivers = 0;
    const Topic *topic = map_find(&topics[kind], channel);
    Slice label = kind == TOPIC_SHARD ? S("smessage") : S("message");
    int slot = topic && kind == TOPIC_SHARD ? (int)key_slot(channel) : NO_SLOT;
    if (topic) receivers += deliver(topic, slot, (Slice[]){label, channel, message}, 3);
    if (kind == TOPIC_SHARD || !map_count(&topics[TOPIC_PATTERN])) return receivers;
    TableWalk walk = map_walk(&topics[TOPIC_PATTERN]);
    while ((topic = table_next(&walk))) {
        Slice pattern = topic->entry.name;
        if (!glob_match(pattern, channel)) continue;
        receivers +=
            deliver(topic, NO_SLOT, (Slice[]){S("pmessage"), pattern, channel, message}, 4);
    }
    return receivers;
}

static void publish_event(const Key *key, Slice family, Slice subject, Slice message) {
    Buffer channel = {0};
    buffer_append(&channel, family);
    buffer_append(&channel, INTEGER_TEXT(key->db));
    buffer_append(&channel, S("__:"));
    buffer_append(&channel, subject);
    pubsub_publish(key->scope, TOPIC_CHANNEL, buffer_slice(&channel), message);
    buffer_free(&channel);
}

void pubsub_announce(const Key *key, EventClass class, const char *event) {
    if (!has_audience(key->scope)) return;
    unsigned wanted = data_settings.events;
    if (wanted & EVENT_BY_KEY) publish_event(key, S("__keyspace@"), key->name, slice_of(event));
    if (wanted & EVENT_BY_NAME) publish_event(key, S("__keyevent@"), slice_of(event), key->name);
}
