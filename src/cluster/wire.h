/* The messages of Valkey's and Redis's cluster bus, to and from bytes. It has no state. */
#pragma once

#include "base/buffer.h"
#include "cluster/node.h"

typedef enum MessageType {
    MESSAGE_PING,
    MESSAGE_PONG,
    MESSAGE_MEET,
    MESSAGE_FAIL,
    MESSAGE_PUBLISH,
    MESSAGE_VOTE_REQUEST,
    MESSAGE_VOTE,
    MESSAGE_UPDATE,
    MESSAGE_MANUAL_FAILOVER,
    MESSAGE_MODULE,
    MESSAGE_SHARD_PUBLISH,
    MESSAGE_TYPES /* a later one is read as this, and has no body */
} MessageType;

enum MessageFlags {
    MESSAGE_PAUSED = 1 << 0,      /* the sender takes no writes, so its offset is final */
    MESSAGE_FORCES_VOTE = 1 << 1, /* although the voter may not think the primary failed */
    MESSAGE_READS_EXTENSIONS = 1 << 2,
};

enum {
    WIRE_PREFIX_BYTES = 16,
    LONGEST_CONTROL_MESSAGE = 4 * MIB, /* anything but what is published */
    LONGEST_MESSAGE = GIB + 4 * KIB,   /* a channel and a payload of 512 MiB each */
};

/* On the wire `port` is of the bus's own kind, plain or TLS, and `other_port` of the other. */
typedef struct WireAddress {
    char ip[NODE_IP_SIZE];
    uint16_t port, other_port, bus_port;
} WireAddress;

/* What the sender of a ping knows of a third node. Times are Unix seconds. */
typedef struct Gossip {
    NodeId id;
    WireAddress address;
    unsigned flags;
    uint32_t awaited_since, pong_at;
} Gossip;

typedef struct Forgotten {
    NodeId id;
    uint64_t seconds_left;
} Forgotten;

/* Its slices point into the bytes that it was read from. */
typedef struct Message {
    MessageType type;
    bool light; /* it has nothing but its type and its body */

    /* The sender. A replica gives its primary's config epoch and slots. */
    NodeId sender, primary;
    WireAddress address; /* an empty IP stands for the connection's */
    unsigned node_flags, flags;
    uint64_t current_epoch, config_epoch;
    int64_t offset;
    bool is_down;

    /* PING, PONG and MEET, once read: */
    size_t gossip_count;
    Slice gossip, extensions;
    NodeId shard;
    NodeProfile profile;

    /* FAIL and UPDATE: */
    NodeId subject;
    uint64_t subject_epoch;

    Slice channel, payload;
    const char *slots, *subject_slots; /* the bytes of a SlotSet, in any alignment */
} Message;

static inline bool message_is_ping(MessageType type) {
    return type <= MESSAGE_MEET;
}

static inline bool message_is_published(MessageType type) {
    return type == MESSAGE_PUBLISH || type == MESSAGE_SHARD_PUBLISH;
}

/* Reading. The first two return NULL, or what is wrong. */

/* From the first WIRE_PREFIX_BYTES: the length of the whole message. */
const char *wire_measure(Slice prefix, size_t *length);

/* Takes any bytes, and checks every part, so that the next two can't fail. */
const char *wire_read(Slice bytes, Message *message);

Gossip wire_gossip(const Message *message, size_t index);

/* Start with the message's extensions. False when none is left. */
bool wire_next_forgotten(Slice *extensions, Forgotten *forgotten);

/* Writing. The first replaces the buffer's content. The others add to a PING, PONG or MEET, all its
 * gossip before anything else. After each, the buffer holds a whole message. */

void wire_write(Buffer *out, const Message *message);
void wire_add_gossip(Buffer *out, const Gossip *gossip);
void wire_add_profile(Buffer *out, const NodeId *shard, const NodeProfile *profile);
void wire_add_forgotten(Buffer *out, const Forgotten *forgotten);
