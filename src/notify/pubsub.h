/* Publish and subscribe, and the keyspace events that travel on it. The order of pushes
 * (client/push.h) guards the topics, so subscribing has its place among the messages. */
#pragma once

#include "client/client.h"
#include "keyspace/key.h"

typedef enum TopicKind { TOPIC_CHANNEL, TOPIC_PATTERN, TOPIC_SHARD, TOPIC_KINDS } TopicKind;

/* A channel or pattern that has subscribers. */
typedef struct Topic {
    MapEntry entry;
    struct Subscriber *subscribers; /* an array, so that a publisher chases no pointers */
    uint32_t count, room;
} Topic;

/* With the order of pushes held. Either does nothing if it is so already. */
void pubsub_subscribe(Client *client, TopicKind kind, Slice name);
void pubsub_unsubscribe(Client *client, TopicKind kind, Slice name);

/* Inside the gate, in no command or an exclusive one. */
void pubsub_forget(Client *client);

/* A client's subscriptions, as records that start with their names; NULL if it has none at all. */
const Map *pubsub_subscriptions(const Client *client, TopicKind kind);
size_t pubsub_count_of(const Client *client, TopicKind kind);

/* The Topic records, with the order of pushes held; and for anybody, how many there are. */
const Map *pubsub_topics(TopicKind kind);
size_t pubsub_topic_count(TopicKind kind);

/* To a channel, with the patterns that match it, or to a shard channel. Returns the receivers. */
size_t pubsub_publish(Scope *scope, TopicKind kind, Slice channel, Slice message);

/* As the keyspace's hook for events. */
void pubsub_announce(const Key *key, EventClass class, const char *event);
