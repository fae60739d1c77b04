#include "cluster.h"

#include "base/check.h"
#include "cluster/election.h"
#include "cluster/membership.h"
#include "cluster/nodes_file.h"

enum { LINKS = 16, NODE_TIMEOUT_MS = 1000, FIRST_INBOUND_LINK = LINKS / 2, STEP_MS = 150 };

/* False if the text is refused. */
static bool reprint(Slice text, bool tls, Buffer *out) {
    static View view;
    Buffer error = {0};
    bool parsed = nodes_file_parse(text, tls, &view, &error);
    CHECK(parsed ? !error.length : slice_has_prefix(buffer_slice(&error), S("line ")));
    bool has_nodes = view.count;
    if (has_nodes) nodes_file_print(out, &view, 0);
    view_free(&view);
    buffer_free(&error);
    return has_nodes;
}

void fuzz_nodes_file(Slice input) {
    Buffer first = {0}, second = {0};
    bool tls = input.length % 2;
    if (reprint(input, tls, &first)) {
        CHECK(reprint(buffer_slice(&first), tls, &second));
        CHECK(slice_equal(buffer_slice(&first), buffer_slice(&second)));
    }
    buffer_free(&first);
    buffer_free(&second);
}

/* The bus. */

static BusLink links[LINKS];
static bool is_open[LINKS];

static BusLink *dial(Membership *self, const char *ip, unsigned port) {
    for (size_t i = 0; i < FIRST_INBOUND_LINK; i++) {
        if (is_open[i]) continue;
        is_open[i] = true;
        links[i] = (BusLink){0};
        return &links[i];
    }
    return NULL;
}

static void check_sent(Membership *self, BusLink *link, Slice bytes, Blob *holder) {
    CHECK(is_open[link - links] && !wire_read(bytes, &(Message){0}));
}

static void close_link(Membership *self, BusLink *link) {
    CHECK(is_open[link - links]);
    is_open[link - links] = false;
}

static const char *ip_of(Membership *self, const BusLink *link, bool local) {
    return "192.0.2.1";
}

static bool check_saved(Membership *self) {
    Buffer text = {0}, again = {0};
    nodes_file_print(&text, &self->view, self->unix_lead);
    CHECK(reprint(buffer_slice(&text), false, &again));
    buffer_free(&text);
    buffer_free(&again);
    return true;
}

static void check_published(Membership *self, BusLink *link, const Message *message) {
    CHECK(link->node && message_is_published(message->type));
}

/* The ids are those of tests/fuzz/bus.py. */
static void start(Membership *self, bool as_replica) {
    static const MembershipHost host = {dial,  check_sent,  close_link,
                                        ip_of, check_saved, check_published};
    *self = (Membership){&host,
                         {NODE_TIMEOUT_MS, .manual_failover_timeout = NODE_TIMEOUT_MS,
                          .gossip_percent = 10, .migrates_replicas = true}};
    for (unsigned i = 0; i < 4; i++) {
        NodeId id = {0};
        memset(id.text, 'a' + (int)i, NODE_ID_LENGTH);
        Node *node = view_add(&self->view, &id, NODE_PRIMARY | (i ? 0 : NODE_MYSELF));
        node->address = (NodeAddress){"192.0.2.1", (uint16_t)(1 + i), 0, (uint16_t)(11 + i)};
        node->config_epoch = self->view.current_epoch = i;
    }
    Node **nodes = self->view.nodes;
    self->view.myself = nodes[0];
    view_make_replica(&self->view, nodes[!as_replica], nodes[as_replica]);
    view_assign(&self->view, 0, nodes[as_replica]);
    view_assign(&self->view, 1, nodes[2]);
    view_assign(&self->view, 2, nodes[3]);
    view_set_transit(&self->view, 1, (Transit){.importing_from = nodes[2]});
    membership_start(self, 1, (HostTime){0});
    membership_join(self);
    membership_tick(self);
}

static void receive(Membership *self, size_t index, Slice message) {
    if (!is_open[index] && index < FIRST_INBOUND_LINK) return;
    if (!is_open[index]) membership_accept(self, &links[index]);
    is_open[index] = true;
    /* In a block of its own size, where the sanitizer sees any overrun. */
    char *copy = mem_alloc_packed(message.length);
    slice_copy(copy, message);
    membership_receive(self, &links[index], (Slice){copy, message.length});
    mem_free(copy);
}

void fuzz_bus(Slice input) {
    static Membership self;
    if (!input.length) return;
    memset(is_open, 0, sizeof is_open);
    start(&self, input.data[0] & 1);
    for (Slice rest = slice_from(input, 1); rest.length > 1;) {
        uint8_t control = (uint8_t)rest.data[0];
        rest = slice_from(rest, 1);
        size_t length;
        Slice message = wire_measure(rest, &length) ? rest : slice_head(rest, length);
        rest = slice_from(rest, message.length);

        int64_t now = self.host_time + (int64_t)(control / LINKS) * STEP_MS;
        membership_set_time(&self, (HostTime){now, now});
        if (control / LINKS) membership_tick(&self);
        receive(&self, control % LINKS, message);
        membership_settle(&self);
        election_note_paused(&self);
        membership_announce(&self);
    }
    membership_free(&self);
}
