/* One node of the cluster, as another knows it. */
#pragma once

#include "cluster/slot_set.h"

enum { NODE_ID_LENGTH = 40, NODE_IP_SIZE = 46, LONGEST_NODE_LABEL = 255 };
enum { BUS_PORT_DISTANCE = 10000 }; /* from the clients' port, unless it is given */

/* Of a node, or of a shard. Empty stands for none. */
typedef struct NodeId {
    char text[NODE_ID_LENGTH + 1];
} NodeId;

/* The values are the bus's. */
enum NodeFlags {
    NODE_PRIMARY = 0x1,
    NODE_REPLICA = 0x2,
    NODE_SUSPECT = 0x4, /* it has not answered this node */
    NODE_FAILED = 0x8,  /* nor a quorum of the voters */
    NODE_MYSELF = 0x10,
    NODE_HANDSHAKE = 0x20, /* only its address is known, and its id is made up */
    NODE_NO_ADDRESS = 0x40,
    NODE_NEEDS_MEET = 0x80,
    NODE_WANTS_REPLICAS = 0x100, /* a spare one may move to it */
    NODE_NO_FAILOVER = 0x200,
    NODE_READS_EXTENSIONS = 0x400,
    NODE_READS_LIGHT = 0x800, /* Valkey and Brisk do, and Redis does not */
    NODE_TAKES_MEET_AGAIN = 0x1000,
    NODE_KNOWS_PRIMARY_FAILED = 0x2000,

    NODE_ROLES = NODE_PRIMARY | NODE_REPLICA,
    NODE_FAILING = NODE_SUSPECT | NODE_FAILED,
    NODE_ABILITIES = NODE_READS_EXTENSIONS | NODE_READS_LIGHT | NODE_TAKES_MEET_AGAIN,
};

typedef struct NodeAddress {
    char ip[NODE_IP_SIZE];
    uint16_t port, tls_port, bus_port;
} NodeAddress;

/* What a node may say of itself besides its address. */
typedef enum NodeLabel {
    LABEL_HOSTNAME,
    LABEL_HUMAN_NAME,
    LABEL_CLIENT_IPV4,
    LABEL_CLIENT_IPV6,
    LABEL_ZONE,
    NODE_LABELS
} NodeLabel;

typedef struct NodeProfile {
    Slice labels[NODE_LABELS];
    uint16_t client_port, client_tls_port; /* zero if they are the address's */
} NodeProfile;

typedef struct Node Node;

/* A light message names no sender, so a node takes it only on a link where it has heard a sender
 * whom it knew. It answers strangers too, and the first answer may be to a ping from before that.
 */
enum { ANSWERS_BEFORE_LIGHT = 2 };

/* A connection of the bus, embedded in whatever carries it. */
typedef struct BusLink {
    Node *node; /* NULL until a known node has spoken on one that came in */
    bool inbound;
    unsigned
        answers; /* PONGs on it, up to ANSWERS_BEFORE_LIGHT, since the node became acquainted */
    int64_t created_at;
} BusLink;

typedef struct FailureReport {
    const Node *reporter;
    int64_t time;
} FailureReport;

/* Times are those of Membership.now, and zero for never. */
struct Node {
    NodeId id, shard;
    NodeAddress address;
    unsigned flags;
    uint32_t index;       /* in the view */
    NodeProfile *profile; /* NULL if it says nothing */
    uint64_t config_epoch;
    int64_t offset; /* of its replication stream */

    Node *primary;                      /* NULL for a replica too, while that is unknown */
    Node *first_replica, *next_sibling; /* in the order of their ids */

    /* Only those words of its SlotSet that have had a slot. Whole sets would take gigabytes when a
     * thousand nodes are simulated. */
    uint64_t *slot_words;
    uint16_t first_word, word_count, slot_count;

    bool is_unacquainted; /* it was newly added, and has yet to dial this node */
    uint32_t report_count;
    FailureReport *reports;
    BusLink *link, *inbound_link;
    int64_t awaited_since; /* the first ping that it has not answered */
    int64_t pinged_at, pong_at, heard_at, dialled_at, met_at;
    int64_t failed_at, promoted_at, orphaned_at;
    uint64_t voted_in; /* the last epoch in which it voted for this node */
};

static inline Slice node_id_slice(const NodeId *id) {
    return (Slice){id->text, NODE_ID_LENGTH};
}

static inline int node_id_compare(const NodeId *a, const NodeId *b) {
    return memcmp(a->text, b->text, NODE_ID_LENGTH);
}

/* Takes 40 letters and digits. */
bool node_id_parse(Slice text, NodeId *id);

static inline bool node_is(const Node *node, unsigned flags) {
    return node->flags & flags;
}

static inline bool node_is_voter(const Node *node) {
    return node_is(node, NODE_PRIMARY) && node->slot_count;
}

static inline bool nodes_share_shard(const Node *a, const Node *b) {
    return node_id_compare(&a->shard, &b->shard) == 0;
}

/* The node whose slots and epoch it goes by: its primary, or else itself. */
static inline const Node *node_leader(const Node *node) {
    return node->primary ? node->primary : node;
}

/* For what must not be lost just because this node has yet to dial it. May be NULL. */
static inline BusLink *node_any_link(const Node *node) {
    return node->link ? node->link : node->inbound_link;
}

#define FOR_EACH_REPLICA_OF(replica, node)                                                         \
    for (Node * (replica) = (node)->first_replica; (replica); (replica) = (replica)->next_sibling)

void node_slots(const Node *node, SlotSet *slots);

/* Whether these bytes of a SlotSet are just its slots, as they are in nearly every message. */
bool node_has_exactly(const Node *node, const char *slots);

/* For the view, which keeps its table of owners in step. */
void node_add_slot(Node *node, unsigned slot);
void node_remove_slot(Node *node, unsigned slot);

/* These two say whether the text can stand there, and in a line of nodes.conf. Either may be empty.
 * A host name is as good as an IP address. */
bool node_ip_is_fit(Slice text);
bool node_label_is_fit(NodeLabel label, Slice text);

/* Never NULL. Each label has a NUL after it. */
const NodeProfile *node_profile(const Node *node);

/* Copies it, less any label that is unfit. Returns whether that changed anything. */
bool node_set_profile(Node *node, NodeProfile profile);

void node_free(Node *node);
