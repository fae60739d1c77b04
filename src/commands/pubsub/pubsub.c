/* Publishing, subscribing, and asking who listens. */
#include "notify/pubsub.h"

#include "base/glob.h"
#include "client/push.h"
#include "cluster/relay.h"
#include "commands/common/arguments.h"
#include "config/cluster.h"
#include "dispatch/dispatch.h"

/* A confirmation is a push, so it is sent even to a client whose replies are off. It is named
 * after the command, and `name` is NULL when there was nothing to leave. */
static void confirm(Call *call, TopicKind kind, const Slice *name) {
    Client *client = call->client;
    Reply *reply = call->flags & CALL_IN_TRANSACTION ? call->reply : &client->reply;
    size_t count = kind == TOPIC_SHARD ? pubsub_count_of(client, TOPIC_SHARD)
                                       : pubsub_count_of(client, TOPIC_CHANNEL) +
                                             pubsub_count_of(client, TOPIC_PATTERN);
    reply_push(reply, 3);
    reply_bulk(reply, call->command->word);
    if (name) {
        reply_bulk(reply, *name);
    } else {
        reply_null(reply);
    }
    reply_integer(reply, (int64_t)count);
}

/* What was published before must reach the client ahead of its confirmation. A transaction, whose
 * reply that would interrupt, runs these commands behind the exclusive gate. */
static bool take_place_among_messages(Call *call) {
    if (call->scope->exclusive) return true;
    if (!push_lock_order_to_subscribe(call->scope)) return call_abandon(call);
    mailbox_read(&this_executor->letters);
    return true;
}

static void join(Call *call, TopicKind kind) {
    if (kind == TOPIC_SHARD && (call->flags & CALL_IN_TRANSACTION)) {
        reply_error(call->reply, "ERR SSUBSCRIBE isn't allowed for a DENY BLOCKING client");
        return;
    }
    if (!take_place_among_messages(call)) return;
    for (size_t i = 1; i < call->argc; i++) {
        pubsub_subscribe(call->client, kind, call->argv[i]);
        confirm(call, kind, &call->argv[i]);
    }
}

static void leave_each(Call *call, TopicKind kind, const Slice *names, size_t count) {
    for (size_t i = 0; i < count; i++) {
        pubsub_unsubscribe(call->client, kind, names[i]);
        confirm(call, kind, &names[i]);
    }
}

static void leave(Call *call, TopicKind kind) {
    if (!take_place_among_messages(call)) return;
    if (call->argc > 1) {
        leave_each(call, kind, call->argv + 1, call->argc - 1);
    } else if (!pubsub_count_of(call->client, kind)) {
        confirm(call, kind, NULL);
    } else {
        SliceList names = {0};
        TableWalk walk = map_walk(pubsub_subscriptions(call->client, kind));
        for (const MapEntry *each; (each = table_next(&walk));)
            slice_list_append(&names, each->name);
        Slice *copies = mem_copy_slices(names.items, names.count);
        leave_each(call, kind, copies, names.count);
        mem_free(copies);
        slice_list_free(&names);
    }
}

static void subscribe(Call *call) {
    join(call, TOPIC_CHANNEL);
}

static void psubscribe(Call *call) {
    join(call, TOPIC_PATTERN);
}

static void ssubscribe(Call *call) {
    join(call, TOPIC_SHARD);
}

static void unsubscribe(Call *call) {
    leave(call, TOPIC_CHANNEL);
}

static void punsubscribe(Call *call) {
    leave(call, TOPIC_PATTERN);
}

static void sunsubscribe(Call *call) {
    leave(call, TOPIC_SHARD);
}

static void publish_to(Call *call, TopicKind kind) {
    reply_integer(call->reply,
                  (int64_t)pubsub_publish(call->scope, kind, call->argv[1], call->argv[2]));
    if (cluster_settings.enabled) {
        if (!client_is(call->client, CLIENT_PRIMARY))
            relay_send(kind, call->argv[1], call->argv[2]);
    } else if (call_replicates()) {
        call_record(call, call->scope->db, FOR_REPLICAS);
    }
}

static void publish(Call *call) {
    publish_to(call, TOPIC_CHANNEL);
}

static void spublish(Call *call) {
    publish_to(call, TOPIC_SHARD);
}

static const Map *topics_of(Call *call, TopicKind kind) {
    push_lock_order(call->scope);
    return pubsub_topics(kind);
}

static void list_topics(Call *call, TopicKind kind) {
    if (call->argc > 3) {
        call_fail_subcommand(call);
        return;
    }
    ReplyGap header = reply_leave_gap(call->reply);
    size_t count = 0;
    TableWalk walk = map_walk(topics_of(call, kind));
    for (const Topic *topic; (topic = table_next(&walk));) {
        if (call->argc == 3 && !glob_match(call->argv[2], topic->entry.name)) continue;
        reply_bulk(call->reply, topic->entry.name);
        count++;
    }
    reply_fill_array(call->reply, header, count);
}

static void count_subscribers(Call *call, TopicKind kind) {
    reply_array(call->reply, 2 * (call->argc - 2));
    for (size_t i = 2; i < call->argc; i++) {
        const Topic *topic = map_find(topics_of(call, kind), call->argv[i]);
        reply_bulk(call->reply, call->argv[i]);
        reply_integer(call->reply, topic ? (int64_t)topic->count : 0);
    }
}

static void channels(Call *call) {
    list_topics(call, TOPIC_CHANNEL);
}

static void shardchannels(Call *call) {
    list_topics(call, TOPIC_SHARD);
}

static void numsub(Call *call) {
    count_subscribers(call, TOPIC_CHANNEL);
}

static void shardnumsub(Call *call) {
    count_subscribers(call, TOPIC_SHARD);
}

static void numpat(Call *call) {
    reply_integer(call->reply, (int64_t)map_count(topics_of(call, TOPIC_PATTERN)));
}

/* clang-format off */
static Command rows[] = {
    {.name = "publish", .run = publish, .arity = 3, .since = "2.0.0", .syntax = "channel message",
     .flags = CMD_PUBSUB | CMD_ANYTIME | CMD_FAST | CMD_MAY_REPLICATE,
     .reach = REACH_CHANNEL_IN_FIRST,
     .timing = ALWAYS_TIMED,
     .summary = "Sends a message to whoever listens on a channel."},
    {.name = "spublish", .run = spublish, .arity = 3, .since = "7.0.0",
     .syntax = "shardchannel message",
     .flags = CMD_PUBSUB | CMD_ANYTIME | CMD_FAST | CMD_MAY_REPLICATE,
     .keys = {KEY_AT(1, USE_NOT_KEY)},
     .reach = REACH_CHANNEL_IN_FIRST,
     .timing = ALWAYS_TIMED,
     .summary = "Sends a message to whoever listens on a shard channel."},
    {.name = "subscribe", .run = subscribe, .arity = -2, .since = "2.0.0", .syntax = "channel ...",
     .flags = CMD_PUBSUB | CMD_ANYTIME | CMD_NOSCRIPT | CMD_ALLOW_SUBSCRIBER | CMD_LOCKS_ITSELF,
     .reach = REACH_CHANNELS,
     .summary = "Listens on channels."},
    {.name = "psubscribe", .run = psubscribe, .arity = -2, .since = "2.0.0",
     .syntax = "pattern ...",
     .flags = CMD_PUBSUB | CMD_ANYTIME | CMD_NOSCRIPT | CMD_ALLOW_SUBSCRIBER | CMD_LOCKS_ITSELF,
     .reach = REACH_PATTERNS,
     .summary = "Listens on every channel that matches."},
    {.name = "ssubscribe", .run = ssubscribe, .arity = -2, .since = "7.0.0",
     .syntax = "shardchannel ...",
     .flags = CMD_PUBSUB | CMD_ANYTIME | CMD_NOSCRIPT | CMD_ALLOW_SUBSCRIBER | CMD_LOCKS_ITSELF,
     .keys = {KEYS_FROM(1, -1, 1, USE_NOT_KEY)},
     .reach = REACH_CHANNELS,
     .summary = "Listens on shard channels."},
    {.name = "unsubscribe", .run = unsubscribe, .arity = -1, .since = "2.0.0",
     .syntax = "[channel ...]",
     .flags = CMD_PUBSUB | CMD_ANYTIME | CMD_NOSCRIPT | CMD_ALLOW_SUBSCRIBER | CMD_LOCKS_ITSELF,
     .summary = "Leaves these channels, or all."},
    {.name = "punsubscribe", .run = punsubscribe, .arity = -1, .since = "2.0.0",
     .syntax = "[pattern ...]",
     .flags = CMD_PUBSUB | CMD_ANYTIME | CMD_NOSCRIPT | CMD_ALLOW_SUBSCRIBER | CMD_LOCKS_ITSELF,
     .summary = "Leaves these patterns, or all."},
    {.name = "sunsubscribe", .run = sunsubscribe, .arity = -1, .since = "7.0.0",
     .syntax = "[shardchannel ...]",
     .flags = CMD_PUBSUB | CMD_ANYTIME | CMD_NOSCRIPT | CMD_ALLOW_SUBSCRIBER | CMD_LOCKS_ITSELF,
     .keys = {KEYS_FROM(1, -1, 1, USE_NOT_KEY)},
     .summary = "Leaves these shard channels, or all."},
    CONTAINER_ROW("pubsub", "2.8.0", "Tells what is being listened to."),
    {.name = "pubsub|channels", .run = channels, .arity = -2, .since = "2.8.0",
     .syntax = "[pattern]",
     .flags = CMD_PUBSUB | CMD_ANYTIME,
     .summary = "Lists the channels that have subscribers."},
    {.name = "pubsub|shardchannels", .run = shardchannels, .arity = -2, .since = "7.0.0",
     .syntax = "[pattern]",
     .flags = CMD_PUBSUB | CMD_ANYTIME,
     .summary = "Lists the shard channels that have subscribers."},
    {.name = "pubsub|numsub", .run = numsub, .arity = -2, .since = "2.8.0",
     .syntax = "[channel ...]",
     .flags = CMD_PUBSUB | CMD_ANYTIME,
     .summary = "Counts each channel's subscribers."},
    {.name = "pubsub|shardnumsub", .run = shardnumsub, .arity = -2, .since = "7.0.0",
     .syntax = "[shardchannel ...]",
     .flags = CMD_PUBSUB | CMD_ANYTIME,
     .summary = "Counts each shard channel's subscribers."},
    {.name = "pubsub|numpat", .run = numpat, .arity = 2, .since = "2.8.0",
     .flags = CMD_PUBSUB | CMD_ANYTIME,
     .summary = "Counts the patterns in use."},
    HELP_ROW("pubsub", 0, "6.2.0"),
};
/* clang-format on */
COMMAND_FAMILY("pubsub", rows);
