#include "cluster/node.h"

#include <arpa/inet.h>

#include "base/memory.h"

/* Eight bytes at a time: in a large cluster each message has hundreds of ids. */
bool node_id_parse(Slice text, NodeId *id) {
    typedef uint8_t Bytes __attribute__((vector_size(8)));
    if (text.length != NODE_ID_LENGTH) return false;
    uint64_t bad = 0;
    for (size_t i = 0; i < NODE_ID_LENGTH; i += sizeof(Bytes)) {
        Bytes given = (Bytes)load64(text.data + i), lower = given | ('a' - 'A');
        bad |= (uint64_t)((given - '0' > 9) & (lower - 'a' > 'z' - 'a'));
        memcpy(id->text + i, &lower, sizeof lower);
    }
    id->text[NODE_ID_LENGTH] = '\0';
    return !bad;
}

void node_slots(const Node *node, SlotSet *slots) {
    *slots = (SlotSet){0};
    if (!node->word_count) return;
    memcpy(slots->words + node->first_word, node->slot_words, node->word_count * sizeof(uint64_t));
}

bool node_has_exactly(const Node *node, const char *slots) {
    static const SlotSet none;
    size_t start = node->first_word * sizeof(uint64_t), size = node->word_count * sizeof(uint64_t);
    return (!size || memcmp(slots + start, node->slot_words, size) == 0) &&
           memcmp(slots, &none, start) == 0 &&
           memcmp(slots + start + size, &none, sizeof none - start - size) == 0;
}

static void cover_word(Node *node, unsigned word) {
    if (!node->word_count) node->first_word = (uint16_t)word;
    unsigned first = MIN(node->first_word, word);
    unsigned count = MAX((unsigned)node->first_word + node->word_count, word + 1) - first;
    if (count == node->word_count) return;
    uint64_t *words = mem_alloc_zeroed(count * sizeof *words);
    if (node->word_count) {
        memcpy(words + node->first_word - first, node->slot_words,
               node->word_count * sizeof *words);
    }
    mem_free(node->slot_words);
    node->slot_words = words;
    node->first_word = (uint16_t)first;
    node->word_count = (uint16_t)count;
}

void node_add_slot(Node *node, unsigned slot) {
    cover_word(node, slot / 64);
    node->slot_words[slot / 64 - node->first_word] |= (uint64_t)1 << (slot % 64);
    node->slot_count++;
}

void node_remove_slot(Node *node, unsigned slot) {
    node->slot_words[slot / 64 - node->first_word] &= ~((uint64_t)1 << (slot % 64));
    if (--node->slot_count) return;
    mem_free(node->slot_words);
    node->slot_words = NULL;
    node->first_word = node->word_count = 0;
}

static bool is_one_field(Slice text) {
    for (size_t i = 0; i < text.length; i++) {
        char c = text.data[i];
        if ((uint8_t)c <= ' ' || c == ',' || c == '=' || c == '"' || c == '\'' || c == '\\')
            return false;
    }
    return true;
}

bool node_ip_is_fit(Slice text) {
    return text.length < NODE_IP_SIZE && is_one_field(text) && !slice_contains(text, '@');
}

static bool is_address_of(int family, Slice text) {
    char terminated[NODE_IP_SIZE] = "";
    if (!node_ip_is_fit(text)) return false;
    slice_copy(terminated, text);
    return inet_pton(family, terminated, &(struct in6_addr){0}) == 1;
}

bool node_label_is_fit(NodeLabel label, Slice text) {
    if (!text.length) return true;
    if (label == LABEL_CLIENT_IPV4) return is_address_of(AF_INET, text);
    if (label == LABEL_CLIENT_IPV6) return is_address_of(AF_INET6, text);
    return text.length <= LONGEST_NODE_LABEL && is_one_field(text);
}

const NodeProfile *node_profile(const Node *node) {
    static const NodeProfile silent = {{{""}, {""}, {""}, {""}, {""}}};
    return node->profile ? node->profile : &silent;
}

bool node_set_profile(Node *node, NodeProfile profile) {
    const NodeProfile *old = node_profile(node);
    bool same =
        profile.client_port == old->client_port && profile.client_tls_port == old->client_tls_port;
    size_t size = sizeof profile;
    for (NodeLabel label = 0; label < NODE_LABELS; label++) {
        if (!node_label_is_fit(label, profile.labels[label])) profile.labels[label] = S("");
        same &= slice_equal(profile.labels[label], old->labels[label]);
        size += profile.labels[label].length + 1;
    }
    if (same) return false;

    NodeProfile *copy = mem_alloc_zeroed(size);
    *copy = profile;
    char *text = (char *)(copy + 1);
    for (NodeLabel label = 0; label < NODE_LABELS; label++) {
        copy->labels[label].data = text;
        text = slice_copy(text, profile.labels[label]) + 1;
    }
    mem_free(node->profile);
    node->profile = copy;
    return true;
}

void node_free(Node *node) {
    mem_free(node->profile);
    mem_free(node->slot_words);
    mem_free(node->reports);
    mem_free(node);
}
