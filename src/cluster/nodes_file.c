#include "cluster/nodes_file.h"

#include <inttypes.h>

#include "base/integer.h"
#include "config/textfile.h"

enum { LONGEST_QUOTE = 64 };

static const struct {
    unsigned flag;
    const char *word;
} flag_words[] = {
    {NODE_MYSELF, "myself"},     {NODE_PRIMARY, "master"},
    {NODE_REPLICA, "slave"},     {NODE_SUSPECT, "fail?"},
    {NODE_FAILED, "fail"},       {NODE_HANDSHAKE, "handshake"},
    {NODE_NO_ADDRESS, "noaddr"}, {NODE_NO_FAILOVER, "nofailover"},
};

/* The host name has a place instead. */
static const char *const label_names[NODE_LABELS] = {
    [LABEL_HUMAN_NAME] = "nodename",
    [LABEL_CLIENT_IPV4] = "client-ipv4",
    [LABEL_CLIENT_IPV6] = "client-ipv6",
    [LABEL_ZONE] = "availability-zone",
};

/* Printing. */

static void print_flags(Buffer *out, unsigned flags) {
    char separator = ' ';
    for (size_t i = 0; i < COUNT_OF(flag_words); i++) {
        if (!(flags & flag_words[i].flag)) continue;
        buffer_printf(out, "%c%s", separator, flag_words[i].word);
        separator = ',';
    }
    if (separator == ' ') buffer_append(out, S(" noflags"));
}

static void print_slots(Buffer *out, const View *view, const Node *node) {
    SlotSet slots;
    node_slots(node, &slots);
    for (unsigned first = slot_set_next(&slots, 0), last; first < SLOT_COUNT;
         first = slot_set_next(&slots, last + 1)) {
        last = view_run_end(view, first);
        buffer_printf(out, " %u", first);
        if (last > first) buffer_printf(out, "-%u", last);
    }
    for (unsigned slot = 0; node == view->myself && view->transits && slot < SLOT_COUNT; slot++) {
        Transit transit = view->transits[slot];
        if (transit.migrating_to) {
            buffer_printf(out, " [%u->-%s]", slot, transit.migrating_to->id.text);
        } else if (transit.importing_from) {
            buffer_printf(out, " [%u-<-%s]", slot, transit.importing_from->id.text);
        }
    }
}

static void print_state(Buffer *out, const View *view, const Node *node, int64_t unix_lead) {
    print_flags(out, node->flags);
    buffer_printf(out, " %s %" PRId64 " %" PRId64 " %" PRIu64 " %s",
                  node->primary ? node->primary->id.text : "-",
                  node->awaited_since ? MAX(node->awaited_since + unix_lead, 1) : 0,
                  node->pong_at ? MAX(node->pong_at + unix_lead, 1) : 0,
                  node_leader(node)->config_epoch,
                  node->link || node == view->myself ? "connected" : "disconnected");
    print_slots(out, view, node);
}

void nodes_file_describe(Buffer *out, const View *view, const Node *node, const char *ip,
                         unsigned port, int64_t unix_lead) {
    Slice hostname = node_profile(node)->labels[LABEL_HOSTNAME];
    buffer_printf(out, "%s %s:%u@%u%s%s", node->id.text, ip, port, node->address.bus_port,
                  hostname.length ? "," : "", hostname.data);
    print_state(out, view, node, unix_lead);
}

/* A peer refuses a field that it does not know, so none is written without need. */
static void print_address(Buffer *out, const Node *node) {
    const NodeAddress *address = &node->address;
    const NodeProfile *profile = node_profile(node);
    buffer_printf(out, "%s %s:%u@%u,%s", node->id.text, address->ip, address->port,
                  address->bus_port, profile->labels[LABEL_HOSTNAME].data);
    for (NodeLabel label = 0; label < NODE_LABELS; label++) {
        if (label_names[label] && profile->labels[label].length)
            buffer_printf(out, ",%s=%s", label_names[label], profile->labels[label].data);
    }
    if (profile->client_port) buffer_printf(out, ",client-tcp-port=%u", profile->client_port);
    if (profile->client_tls_port)
        buffer_printf(out, ",client-tls-port=%u", profile->client_tls_port);
    buffer_printf(out, ",tls-port=%u,shard-id=%s", address->tls_port,
                  node_leader(node)->shard.text);
}

void nodes_file_print(Buffer *out, const View *view, int64_t unix_lead) {
    for (size_t i = 0; i < view->count; i++) {
        if (node_is(view->nodes[i], NODE_HANDSHAKE)) continue;
        print_address(out, view->nodes[i]);
        print_state(out, view, view->nodes[i], unix_lead);
        buffer_append_byte(out, '\n');
    }
    buffer_printf(out, "vars currentEpoch %" PRIu64 " lastVoteEpoch %" PRIu64 "\n",
                  view->current_epoch, view->last_vote_epoch);
}

/* Parsing. A line may name a node of a later one, so a first pass makes all the nodes. */

typedef struct Parser {
    View *view;
    bool tls, has_variables;
    Buffer *error;
    size_t line_number;
    Slice line, rest;
} Parser;

static bool complain(Parser *parser, const char *complaint, Slice word) {
    buffer_printf(parser->error, "line %zu: %s", parser->line_number, complaint);
    if (word.length)
        buffer_printf(parser->error, ": '%.*s'", SLICE_PRINT(slice_head(word, LONGEST_QUOTE)));
    textfile_explain(parser->line, parser->error);
    return false;
}

/* Empty at the end of the line. */
static Slice next_word(Parser *parser) {
    Slice rest = parser->rest;
    while (rest.length && slice_contains(S(" \t"), rest.data[0])) rest = slice_from(rest, 1);
    size_t length = 0;
    while (length < rest.length && !slice_contains(S(" \t"), rest.data[length])) length++;
    parser->rest = slice_from(rest, length);
    return slice_head(rest, length);
}

/* Takes what stands before the mark, and the mark; or all, if there is none. */
static Slice take_until(Slice *rest, char mark) {
    const char *found = memchr(rest->data, mark, rest->length);
    Slice part = slice_head(*rest, found ? (size_t)(found - rest->data) : rest->length);
    *rest = slice_from(*rest, part.length + (found != NULL));
    return part;
}

static bool parse_port(Slice text, uint16_t *port) {
    uint64_t number;
    if (!parse_uint64(text, &number) || number > UINT16_MAX) return false;
    *port = (uint16_t)number;
    return true;
}

/* ip:port[@bus] */
static bool parse_endpoint(Slice text, NodeAddress *address) {
    bool has_bus_port = slice_contains(text, '@');
    Slice front = take_until(&text, '@');
    const char *colon = memrchr(front.data, ':', front.length);
    if (!colon) return false;
    Slice ip = slice_head(front, (size_t)(colon - front.data));
    if (!node_ip_is_fit(ip) || !parse_port(slice_from(front, ip.length + 1), &address->port))
        return false;
    slice_copy(address->ip, ip);
    address->bus_port = (uint16_t)(address->port + BUS_PORT_DISTANCE);
    return !has_bus_port || parse_port(text, &address->bus_port);
}

typedef struct Fields {
    NodeProfile profile;
    bool has_tcp_port, has_tls_port;
} Fields;

static bool parse_field(Slice value, Node *node, Fields *fields) {
    if (!slice_contains(value, '=')) return false;
    Slice name = take_until(&value, '=');
    for (NodeLabel label = 0; label < NODE_LABELS; label++) {
        if (!label_names[label] || !slice_is(name, label_names[label])) continue;
        fields->profile.labels[label] = value;
        return true;
    }
    if (slice_is(name, "shard-id")) return node_id_parse(value, &node->shard);
    if (slice_is(name, "client-tcp-port")) return parse_port(value, &fields->profile.client_port);
    if (slice_is(name, "client-tls-port"))
        return parse_port(value, &fields->profile.client_tls_port);
    if (slice_is(name, "tcp-port"))
        return fields->has_tcp_port = parse_port(value, &node->address.port);
    return slice_is(name, "tls-port") &&
           (fields->has_tls_port = parse_port(value, &node->address.tls_port));
}

/* endpoint[,hostname[,name=value...]] */
static bool parse_address(Parser *parser, Node *node) {
    Slice rest = next_word(parser), endpoint = take_until(&rest, ',');
    if (!parse_endpoint(endpoint, &node->address))
        return complain(parser, "expected ip:port@bus-port", endpoint);
    uint16_t first_port = node->address.port;
    Fields fields = {.profile.labels[LABEL_HOSTNAME] = take_until(&rest, ',')};
    while (rest.length) {
        Slice field = take_until(&rest, ',');
        if (!parse_field(field, node, &fields))
            return complain(parser, "unknown or invalid field", field);
    }
    /* The first port is of the kind that no field gives. */
    if (!fields.has_tls_port && (fields.has_tcp_port || parser->tls)) {
        node->address.tls_port = first_port;
        if (!fields.has_tcp_port) node->address.port = 0;
    }
    node_set_profile(node, fields.profile);
    return true;
}

static bool parse_flags(Parser *parser, Node *node) {
    Slice all = next_word(parser), rest = all;
    do {
        Slice word = take_until(&rest, ',');
        size_t i = 0;
        while (i < COUNT_OF(flag_words) && !slice_is(word, flag_words[i].word)) i++;
        if (i < COUNT_OF(flag_words)) {
            node->flags |= flag_words[i].flag;
        } else if (!slice_is(word, "noflags")) {
            return complain(parser, "expected flags", all);
        }
    } while (rest.length);
    node->flags &= ~(unsigned)NODE_HANDSHAKE;
    if ((node->flags & NODE_ROLES) == NODE_ROLES) return complain(parser, "it has two roles", all);
    if (!node_is(node, NODE_MYSELF)) return true;
    if (parser->view->myself) return complain(parser, "a second node is myself", S(""));
    if (!node_is(node, NODE_ROLES)) return complain(parser, "myself has no role", all);
    node->flags &= ~(unsigned)(NODE_FAILING | NODE_NO_ADDRESS);
    parser->view->myself = node;
    return true;
}

static bool parse_number(Parser *parser, const char *complaint, uint64_t *number) {
    Slice word = next_word(parser);
    return parse_uint64(word, number) || complain(parser, complaint, word);
}

static bool parse_variables(Parser *parser) {
    unsigned found = 0;
    for (Slice name; (name = next_word(parser)).length;) {
        bool current = slice_is(name, "currentEpoch"), vote = slice_is(name, "lastVoteEpoch");
        uint64_t *epoch = current ? &parser->view->current_epoch : &parser->view->last_vote_epoch;
        found |= current | vote << 1;
        if (!current && !vote) {
            next_word(parser);
        } else if (!parse_number(parser, "expected an epoch", epoch)) {
            return false;
        }
    }
    parser->has_variables = true;
    return found == 3 || complain(parser, "expected currentEpoch and lastVoteEpoch", S(""));
}

static bool make_node(Parser *parser, Slice first) {
    if (slice_is(first, "vars")) return parse_variables(parser);
    NodeId id;
    if (!node_id_parse(first, &id)) return complain(parser, "expected a node's id", first);
    if (view_find(parser->view, node_id_slice(&id)))
        return complain(parser, "this node has an earlier line", first);
    Node *node = view_add(parser->view, &id, 0);
    if (!node) return complain(parser, "there are too many nodes", S(""));
    return parse_address(parser, node) && parse_flags(parser, node);
}

static Node *find_node(const Parser *parser, Slice text) {
    NodeId id;
    return node_id_parse(text, &id) ? view_find(parser->view, node_id_slice(&id)) : NULL;
}

static bool parse_slot(Slice text, uint64_t *slot) {
    return parse_uint64(text, slot) && *slot < SLOT_COUNT;
}

/* [slot->-id] or [slot-<-id] */
static bool parse_transit(Parser *parser, const Node *node, Slice word) {
    Slice rest = slice_from(word, 1);
    uint64_t slot;
    bool has_slot = parse_slot(take_until(&rest, '-'), &slot);
    Slice arrow = take_until(&rest, '-');
    bool leaves = slice_is(arrow, ">");
    Node *other = find_node(parser, take_until(&rest, ']'));
    if (!has_slot || !(leaves || slice_is(arrow, "<")) || !other || rest.length ||
        word.data[word.length - 1] != ']') {
        return complain(parser, "expected a slot that moves to or from a listed node", word);
    }
    if (node == parser->view->myself)
        view_set_transit(parser->view, (unsigned)slot,
                         leaves ? (Transit){other} : (Transit){NULL, other});
    return true;
}

static bool parse_range(Parser *parser, Node *node, Slice word) {
    Slice rest = word, front = take_until(&rest, '-');
    uint64_t first, last;
    if (!parse_slot(front, &first) ||
        !parse_slot(front.length < word.length ? rest : front, &last) || first > last) {
        return complain(parser, "expected a slot, or a range of them", word);
    }
    for (unsigned slot = (unsigned)first; slot <= last; slot++) {
        if (parser->view->owners[slot]) return complain(parser, "a slot has two owners", word);
        if (!node_is(node, NODE_REPLICA)) view_assign(parser->view, slot, node);
    }
    return true;
}

static bool relate_node(Parser *parser, Slice first) {
    Node *node = find_node(parser, first);
    if (!node) return true; /* the variables */
    next_word(parser);
    next_word(parser);
    Slice word = next_word(parser);
    if (!slice_is(word, "-")) {
        Node *primary = find_node(parser, word);
        if (!primary || primary == node)
            return complain(parser, "expected '-' or another listed node as its primary", word);
        if (node_is(node, NODE_PRIMARY)) return complain(parser, "a primary follows another", word);
        view_make_replica(parser->view, node, primary);
    }
    uint64_t unused, epoch;
    if (!parse_number(parser, "expected the time of a ping", &unused) ||
        !parse_number(parser, "expected the time of a pong", &unused) ||
        !parse_number(parser, "expected an epoch", &epoch)) {
        return false;
    }
    if (!node->primary) node->config_epoch = epoch; /* a replica's line has its primary's */
    word = next_word(parser);
    if (!slice_is(word, "connected") && !slice_is(word, "disconnected"))
        return complain(parser, "expected 'connected' or 'disconnected'", word);
    while ((word = next_word(parser)).length) {
        if (!(word.data[0] == '[' ? parse_transit(parser, node, word)
                                  : parse_range(parser, node, word)))
            return false;
    }
    return true;
}

static bool parse_lines(Parser *parser, Slice text, bool (*parse)(Parser *parser, Slice first)) {
    for (parser->line_number = 1; textfile_next_line(&text, &parser->line); parser->line_number++) {
        parser->rest = parser->line;
        if (!textfile_is_remark(parser->line) && !parse(parser, next_word(parser))) return false;
    }
    parser->line = S("");
    return true;
}

/* Without the variables the node might vote twice in an epoch. */
static bool is_complete(Parser *parser) {
    if (!parser->view->count && !parser->has_variables) return true;
    if (!parser->view->myself) return complain(parser, "it ends, and no node is myself", S(""));
    return parser->has_variables || complain(parser, "it ends without a line of vars", S(""));
}

bool nodes_file_parse(Slice text, bool tls, View *view, Buffer *error) {
    const Slice order_mark = S("\xef\xbb\xbf");
    if (slice_has_prefix(text, order_mark)) text = slice_from(text, order_mark.length);
    Parser parser = {.view = view, .tls = tls, .error = error};
    bool good = parse_lines(&parser, text, make_node) && parse_lines(&parser, text, relate_node) &&
                is_complete(&parser);
    if (!good) view_free(view);
    view->current_epoch = view_highest_epoch(view);
    return good;
}
