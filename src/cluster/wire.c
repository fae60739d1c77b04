#include "cluster/wire.h"

#define SIGNATURE "RCmb"

enum { VERSION = 1, LIGHT = 0x8000 };

enum HeaderLayout {
    AT_LENGTH = 4,
    AT_VERSION = 8,
    AT_PORT = 10,
    AT_TYPE = 12,
    AT_GOSSIP_COUNT = 14,
    AT_CURRENT_EPOCH = 16,
    AT_CONFIG_EPOCH = 24,
    AT_OFFSET = 32,
    AT_SENDER = 40,
    AT_SLOTS = 80,
    AT_PRIMARY = 2128,
    AT_IP = 2168,
    AT_EXTENSION_COUNT = 2214,
    AT_OTHER_PORT = 2246,
    AT_BUS_PORT = 2248,
    AT_NODE_FLAGS = 2250,
    AT_STATE = 2252,
    AT_FLAGS = 2253,
    HEADER_BYTES = 2256,
};

enum GossipLayout {
    GOSSIP_AWAITED = 40,
    GOSSIP_PONG = 44,
    GOSSIP_IP = 48,
    GOSSIP_PORT = 94,
    GOSSIP_BUS_PORT = 96,
    GOSSIP_FLAGS = 98,
    GOSSIP_OTHER_PORT = 100,
    GOSSIP_BYTES = 104,
};

enum BodyLayout {
    UPDATE_SUBJECT = 8,
    UPDATE_SLOTS = UPDATE_SUBJECT + NODE_ID_LENGTH,
    UPDATE_BYTES = UPDATE_SLOTS + sizeof(SlotSet),
    PUBLISH_PAYLOAD_LENGTH = 4,
    PUBLISH_CHANNEL = 8,
    EXTENSION_TYPE = 4,
    EXTENSION_DATA = 8,
    EXTENSION_ALIGNMENT = 8,
    FORGOTTEN_BYTES = NODE_ID_LENGTH + 8,
};

typedef enum ExtensionType {
    EXTENSION_HOSTNAME,
    EXTENSION_HUMAN_NAME,
    EXTENSION_FORGOTTEN,
    EXTENSION_SHARD,
    EXTENSION_CLIENT_IPV4, /* from Redis it is a secret, which makes no fit address */
    EXTENSION_CLIENT_IPV6,
    EXTENSION_CLIENT_PORT,
    EXTENSION_CLIENT_TLS_PORT,
    EXTENSION_ZONE,
} ExtensionType;

static const ExtensionType label_extensions[NODE_LABELS] = {
    [LABEL_HOSTNAME] = EXTENSION_HOSTNAME,
    [LABEL_HUMAN_NAME] = EXTENSION_HUMAN_NAME,
    [LABEL_CLIENT_IPV4] = EXTENSION_CLIENT_IPV4,
    [LABEL_CLIENT_IPV6] = EXTENSION_CLIENT_IPV6,
    [LABEL_ZONE] = EXTENSION_ZONE,
};

static uint16_t get16(const char *at) {
    return (uint16_t)((uint8_t)at[0] << 8 | (uint8_t)at[1]);
}

static uint32_t get32(const char *at) {
    return __builtin_bswap32(load32(at));
}

static uint64_t get64(const char *at) {
    return __builtin_bswap64(load64(at));
}

static void put(char *at, size_t bytes, uint64_t value) {
    for (; bytes--; value >>= 8) at[bytes] = (char)value;
}

/* Reading. */

static MessageType type_of(const char *prefix) {
    return (MessageType)MIN(get16(prefix + AT_TYPE) & ~LIGHT, MESSAGE_TYPES);
}

static size_t header_bytes(const char *prefix) {
    return get16(prefix + AT_TYPE) & LIGHT ? WIRE_PREFIX_BYTES : HEADER_BYTES;
}

const char *wire_measure(Slice prefix, size_t *length) {
    if (prefix.length < WIRE_PREFIX_BYTES || !slice_has_prefix(prefix, S(SIGNATURE)))
        return "it is no message of the bus";
    if (get16(prefix.data + AT_VERSION) != VERSION) return "its version is unknown";
    MessageType type = type_of(prefix.data);
    bool carries_data = message_is_published(type) || type == MESSAGE_MODULE;
    size_t header = header_bytes(prefix.data);
    if (header != HEADER_BYTES && !carries_data) return "its type needs the full header";
    *length = get32(prefix.data + AT_LENGTH);
    if (*length < header) return "it is shorter than its header";
    return *length > (carries_data ? LONGEST_MESSAGE : LONGEST_CONTROL_MESSAGE) ? "it is too long"
                                                                                : NULL;
}

static bool read_id(const char *at, NodeId *id) {
    return node_id_parse((Slice){at, NODE_ID_LENGTH}, id);
}

static Slice padded_text(const char *at, size_t room) {
    return (Slice){at, strnlen(at, room)};
}

static const char *read_header(const char *at, Message *message) {
    if (!read_id(at + AT_SENDER, &message->sender)) return "its sender's id is invalid";
    if (at[AT_PRIMARY] && (!read_id(at + AT_PRIMARY, &message->primary) ||
                           node_id_compare(&message->primary, &message->sender) == 0)) {
        return "its sender's primary is invalid";
    }
    Slice ip = padded_text(at + AT_IP, NODE_IP_SIZE);
    if (!node_ip_is_fit(ip)) return "its sender's address is invalid";
    message->address =
        (WireAddress){"", get16(at + AT_PORT), get16(at + AT_OTHER_PORT), get16(at + AT_BUS_PORT)};
    slice_copy(message->address.ip, ip);
    message->node_flags = get16(at + AT_NODE_FLAGS);
    message->flags = (uint8_t)at[AT_FLAGS];
    message->current_epoch = get64(at + AT_CURRENT_EPOCH);
    message->config_epoch = get64(at + AT_CONFIG_EPOCH);
    message->offset = (int64_t)get64(at + AT_OFFSET);
    message->is_down = at[AT_STATE];
    message->slots = at + AT_SLOTS;
    return NULL;
}

static bool next_extension(Slice *rest, unsigned *type, Slice *data) {
    if (rest->length < EXTENSION_DATA) return false;
    size_t length = get32(rest->data);
    if (length < EXTENSION_DATA || length > rest->length || length % EXTENSION_ALIGNMENT)
        return false;
    *type = get16(rest->data + EXTENSION_TYPE);
    *data = slice_from(slice_head(*rest, length), EXTENSION_DATA);
    *rest = slice_from(*rest, length);
    return true;
}

static bool read_extension(unsigned type, Slice data, Message *message) {
    NodeProfile *profile = &message->profile;
    for (NodeLabel label = 0; label < NODE_LABELS; label++) {
        if (type == label_extensions[label])
            profile->labels[label] = padded_text(data.data, data.length);
    }
    switch (type) {
    case EXTENSION_FORGOTTEN:
        return data.length >= FORGOTTEN_BYTES && read_id(data.data, &(NodeId){0});
    case EXTENSION_SHARD:
        return data.length >= NODE_ID_LENGTH && read_id(data.data, &message->shard);
    case EXTENSION_CLIENT_PORT:
        if (data.length) profile->client_port = get16(data.data);
        return data.length;
    case EXTENSION_CLIENT_TLS_PORT:
        if (data.length) profile->client_tls_port = get16(data.data);
        return data.length;
    default: return true;
    }
}

static const char *read_ping(const char *header, Slice body, Message *message) {
    message->gossip_count = get16(header + AT_GOSSIP_COUNT);
    size_t gossip_bytes = message->gossip_count * GOSSIP_BYTES;
    if (gossip_bytes > body.length) return "its gossip is cut short";
    message->gossip = slice_head(body, gossip_bytes);
    for (const char *at = body.data; at < body.data + gossip_bytes; at += GOSSIP_BYTES) {
        if (!read_id(at, &(NodeId){0}) ||
            !node_ip_is_fit(padded_text(at + GOSSIP_IP, NODE_IP_SIZE)))
            return "its gossip is invalid";
    }
    Slice rest = message->extensions = slice_from(body, gossip_bytes), data;
    for (unsigned left = get16(header + AT_EXTENSION_COUNT), type; left; left--) {
        if (!next_extension(&rest, &type, &data) || !read_extension(type, data, message))
            return "an extension is invalid";
    }
    return rest.length ? "its length does not fit its content" : NULL;
}

static bool read_body(Slice body, Message *message) {
    switch (message->type) {
    case MESSAGE_FAIL: return node_id_parse(body, &message->subject);
    case MESSAGE_UPDATE:
        if (body.length != UPDATE_BYTES) return false;
        message->subject_epoch = get64(body.data);
        message->subject_slots = body.data + UPDATE_SLOTS;
        return read_id(body.data + UPDATE_SUBJECT, &message->subject);
    case MESSAGE_PUBLISH:
    case MESSAGE_SHARD_PUBLISH: {
        if (body.length < PUBLISH_CHANNEL) return false;
        size_t channel = get32(body.data), payload = get32(body.data + PUBLISH_PAYLOAD_LENGTH);
        if (body.length != PUBLISH_CHANNEL + channel + payload) return false;
        message->channel = (Slice){body.data + PUBLISH_CHANNEL, channel};
        message->payload = slice_from(body, PUBLISH_CHANNEL + channel);
        return true;
    }
    case MESSAGE_MODULE:
    case MESSAGE_TYPES: return true;
    default: return !body.length;
    }
}

const char *wire_read(Slice bytes, Message *message) {
    size_t length;
    const char *fault = wire_measure(bytes, &length);
    if (fault) return fault;
    if (length != bytes.length) return "its length is not the one that it states";
    size_t header = header_bytes(bytes.data);
    *message = (Message){.type = type_of(bytes.data), .light = header != HEADER_BYTES};
    if (!message->light && (fault = read_header(bytes.data, message))) return fault;
    Slice body = slice_from(bytes, header);
    if (message_is_ping(message->type)) return read_ping(bytes.data, body, message);
    return read_body(body, message) ? NULL : "its body does not fit its type";
}

Gossip wire_gossip(const Message *message, size_t index) {
    const char *at = message->gossip.data + index * GOSSIP_BYTES;
    Gossip gossip = {
        .address = {"", get16(at + GOSSIP_PORT), get16(at + GOSSIP_OTHER_PORT),
                    get16(at + GOSSIP_BUS_PORT)},
        .flags = get16(at + GOSSIP_FLAGS),
        .awaited_since = get32(at + GOSSIP_AWAITED),
        .pong_at = get32(at + GOSSIP_PONG),
    };
    read_id(at, &gossip.id);
    slice_copy(gossip.address.ip, padded_text(at + GOSSIP_IP, NODE_IP_SIZE));
    return gossip;
}

bool wire_next_forgotten(Slice *extensions, Forgotten *forgotten) {
    Slice data;
    for (unsigned type; next_extension(extensions, &type, &data);) {
        if (type != EXTENSION_FORGOTTEN) continue;
        read_id(data.data, &forgotten->id);
        forgotten->seconds_left = get64(data.data + NODE_ID_LENGTH);
        return true;
    }
    return false;
}

/* Writing. */

/* Returns so many more bytes of the message, zeroed. */
static char *extend(Buffer *out, size_t bytes) {
    char *at = memset(buffer_reserve(out, bytes), 0, bytes);
    out->length += bytes;
    put(out->data + AT_LENGTH, 4, out->length);
    return at;
}

static void count_one_more(char *count) {
    put(count, 2, get16(count) + 1U);
}

static void write_header(char *at, const Message *message) {
    put(at + AT_PORT, 2, message->address.port);
    put(at + AT_CURRENT_EPOCH, 8, message->current_epoch);
    put(at + AT_CONFIG_EPOCH, 8, message->config_epoch);
    put(at + AT_OFFSET, 8, (uint64_t)message->offset);
    slice_copy(at + AT_SENDER, node_id_slice(&message->sender));
    memcpy(at + AT_SLOTS, message->slots, sizeof(SlotSet));
    slice_copy(at + AT_PRIMARY, slice_of(message->primary.text));
    slice_copy(at + AT_IP, slice_of(message->address.ip));
    put(at + AT_OTHER_PORT, 2, message->address.other_port);
    put(at + AT_BUS_PORT, 2, message->address.bus_port);
    put(at + AT_NODE_FLAGS, 2, message->node_flags);
    at[AT_STATE] = (char)message->is_down;
    at[AT_FLAGS] = (char)message->flags;
}

void wire_write(Buffer *out, const Message *message) {
    out->length = 0;
    char *at = extend(out, message->light ? WIRE_PREFIX_BYTES : HEADER_BYTES);
    slice_copy(at, S(SIGNATURE));
    put(at + AT_VERSION, 2, VERSION);
    put(at + AT_TYPE, 2, message->type | (message->light ? LIGHT : 0));
    if (!message->light) write_header(at, message);

    if (message->type == MESSAGE_FAIL) {
        slice_copy(extend(out, NODE_ID_LENGTH), node_id_slice(&message->subject));
    } else if (message->type == MESSAGE_UPDATE) {
        at = extend(out, UPDATE_BYTES);
        put(at, 8, message->subject_epoch);
        slice_copy(at + UPDATE_SUBJECT, node_id_slice(&message->subject));
        memcpy(at + UPDATE_SLOTS, message->subject_slots, sizeof(SlotSet));
    } else if (message_is_published(message->type)) {
        at = extend(out, PUBLISH_CHANNEL + message->channel.length + message->payload.length);
        put(at, 4, message->channel.length);
        put(at + PUBLISH_PAYLOAD_LENGTH, 4, message->payload.length);
        slice_copy(slice_copy(at + PUBLISH_CHANNEL, message->channel), message->payload);
    }
}

void wire_add_gossip(Buffer *out, const Gossip *gossip) {
    char *at = extend(out, GOSSIP_BYTES);
    slice_copy(at, node_id_slice(&gossip->id));
    put(at + GOSSIP_AWAITED, 4, gossip->awaited_since);
    put(at + GOSSIP_PONG, 4, gossip->pong_at);
    slice_copy(at + GOSSIP_IP, slice_of(gossip->address.ip));
    put(at + GOSSIP_PORT, 2, gossip->address.port);
    put(at + GOSSIP_BUS_PORT, 2, gossip->address.bus_port);
    put(at + GOSSIP_FLAGS, 2, gossip->flags);
    put(at + GOSSIP_OTHER_PORT, 2, gossip->address.other_port);
    count_one_more(out->data + AT_GOSSIP_COUNT);
}

/* Returns the room for its data. */
static char *add_extension(Buffer *out, ExtensionType type, size_t bytes) {
    size_t length = EXTENSION_DATA +
                    (bytes + EXTENSION_ALIGNMENT - 1) / EXTENSION_ALIGNMENT * EXTENSION_ALIGNMENT;
    char *at = extend(out, length);
    put(at, 4, length);
    put(at + EXTENSION_TYPE, 2, type);
    count_one_more(out->data + AT_EXTENSION_COUNT);
    return at + EXTENSION_DATA;
}

void wire_add_profile(Buffer *out, const NodeId *shard, const NodeProfile *profile) {
    slice_copy(add_extension(out, EXTENSION_SHARD, NODE_ID_LENGTH), node_id_slice(shard));
    for (NodeLabel label = 0; label < NODE_LABELS; label++) {
        Slice text = profile->labels[label];
        if (text.length)
            slice_copy(add_extension(out, label_extensions[label], text.length + 1), text);
    }
    if (profile->client_port)
        put(add_extension(out, EXTENSION_CLIENT_PORT, 2), 2, profile->client_port);
    if (profile->client_tls_port)
        put(add_extension(out, EXTENSION_CLIENT_TLS_PORT, 2), 2, profile->client_tls_port);
}

void wire_add_forgotten(Buffer *out, const Forgotten *forgotten) {
    char *at = add_extension(out, EXTENSION_FORGOTTEN, FORGOTTEN_BYTES);
    put(slice_copy(at, node_id_slice(&forgotten->id)), 8, forgotten->seconds_left);
}
