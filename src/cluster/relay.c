#include "cluster/relay.h"

#include "cluster/bus.h"
#include "cluster/outbox.h"
#include "dispatch/dispatch.h"

enum { MOST_UNDELIVERED = 16 * MIB };

typedef struct Publication {
    TopicKind kind;
    Slice *words; /* the channel and the payload */
} Publication;

static _Atomic size_t undelivered_bytes;

void relay_send(TopicKind kind, Slice channel, Slice payload) {
    MessageType type = kind == TOPIC_SHARD ? MESSAGE_SHARD_PUBLISH : MESSAGE_PUBLISH;
    outbox_publish(bus_lock(), type, channel, payload);
    bus_unlock();
}

static void publish_here(uint64_t unused, Slice content) {
    const Publication *publication = (const Publication *)content.data;
    executor_enter();
    Scope *scope = this_executor->scope;
    pubsub_publish(scope, publication->kind, publication->words[0], publication->words[1]);
    dispatch_finish(scope);
    executor_leave();
    undelivered_bytes -= mem_size(publication->words);
    mem_free(publication->words);
}

void relay_receive(const Message *message) {
    Publication publication = {message->type == MESSAGE_PUBLISH ? TOPIC_CHANNEL : TOPIC_SHARD,
                               mem_copy_slices((Slice[]){message->channel, message->payload}, 2)};
    undelivered_bytes += mem_size(publication.words);
    executor_post_chore(executor_at(0), publish_here, 0,
                        (Slice){(const char *)&publication, sizeof publication});
}

bool relay_is_congested(void) {
    return undelivered_bytes > MOST_UNDELIVERED;
}
