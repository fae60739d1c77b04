#include "cluster/membership.h"

#include "cluster/nodes_file.h"
#include "cluster/outbox.h"
#include "unit/unit.h"

#define TEN_TIMES(text) text text text text text text text text text text
#define VOTER TEN_TIMES("aaaa")
#define FAILED TEN_TIMES("bbbb")
#define FIRST TEN_TIMES("cccc")
#define SECOND TEN_TIMES("dddd")

/* clang-format off */
static const char cluster[] =
    VOTER " 127.0.0.1:1@2 myself,master - 0 0 1 connected 0-99\n"
    FAILED " 127.0.0.1:3@4 master,fail - 0 0 2 connected 100-16383\n"
    FIRST " 127.0.0.1:5@6 slave " FAILED " 0 0 2 connected\n"
    SECOND " 127.0.0.1:7@8 slave " FAILED " 0 0 2 connected\n"
    "vars currentEpoch 2 lastVoteEpoch 0\n";
/* clang-format on */

typedef struct Host {
    Membership membership;
    Buffer disk;
    bool disk_fails;
    size_t votes, updates, light_messages;
    BusLink links[2];
} Host;

static BusLink *dial(Membership *self, const char *ip, unsigned port) {
    return NULL;
}

static void count_sent(Membership *self, BusLink *link, Slice bytes, Blob *holder) {
    Message message;
    assert_null(wire_read(bytes, &message));
    ((Host *)self)->votes += message.type == MESSAGE_VOTE;
    ((Host *)self)->updates += message.type == MESSAGE_UPDATE;
    ((Host *)self)->light_messages += message.light;
}

static const char *ip_of(Membership *self, const BusLink *link, bool local) {
    return "127.0.0.1";
}

static bool save(Membership *self) {
    Host *host = (Host *)self;
    if (host->disk_fails) return false;
    host->disk.length = 0;
    nodes_file_print(&host->disk, &self->view, 0);
    return true;
}

static Host *start(Slice file) {
    static const MembershipHost hooks = {dial, count_sent, NULL, ip_of, save};
    Host *host = NEW(Host);
    Membership *self = &host->membership;
    self->host = &hooks;
    self->settings = (MembershipSettings){.node_timeout = 1000, .gossip_percent = 10};
    assert_true(nodes_file_parse(file, false, &self->view, &(Buffer){0}));
    membership_start(self, 1, (HostTime){0});
    membership_join(self);
    for (size_t i = 0; i < COUNT_OF(host->links); i++) membership_accept(self, &host->links[i]);
    return host;
}

static void stop(Host *host) {
    membership_free(&host->membership);
    buffer_free(&host->disk);
    mem_free(host);
}

static void ask_for_vote(Host *host, bool first, uint64_t epoch, unsigned slot) {
    SlotSet slots = {0};
    slot_set_add(&slots, slot);
    Buffer bytes = {0};
    wire_write(&bytes, &(Message){MESSAGE_VOTE_REQUEST,
                                  .sender = first ? (NodeId){FIRST} : (NodeId){SECOND},
                                  .primary = {FAILED}, .current_epoch = epoch,
                                  .config_epoch = slot < 100 ? 0 : 2, .slots = (char *)&slots});
    membership_receive(&host->membership, &host->links[first], buffer_slice(&bytes));
    buffer_free(&bytes);
}

static void an_epoch_gets_one_vote_even_across_a_restart(void **state) {
    Host *host = start(slice_of(cluster));
    ask_for_vote(host, true, 3, 100);
    ask_for_vote(host, false, 3, 100);
    assert_int_equal(host->votes, 1);

    Host *restarted = start(buffer_slice(&host->disk));
    ask_for_vote(restarted, false, 3, 100);
    assert_int_equal(restarted->votes, 0);
    ask_for_vote(restarted, false, 4, 100);
    assert_int_equal(restarted->votes, 1);
    stop(host);
    stop(restarted);
}

static void no_vote_is_cast_unsaved_or_for_a_stale_claim(void **state) {
    Host *host = start(slice_of(cluster));
    ask_for_vote(host, true, 3, 0);
    assert_int_equal(host->updates, 1);
    host->disk_fails = true;
    ask_for_vote(host, true, 4, 100);
    assert_int_equal(host->votes, 0);
    stop(host);
}

static void only_time_spent_listening_makes_a_suspect(void **state) {
    Host *host = start(slice_of(cluster));
    Membership *self = &host->membership;
    const Node *silent = view_find(&self->view, S(FIRST));
    const int64_t times[] = {0, 1000000, -5000, -4600, -4200};
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        membership_set_time(self, (HostTime){times[i], -times[i]});
        membership_tick(self);
        assert_false(node_is(silent, NODE_SUSPECT));
    }
    membership_set_time(self, (HostTime){-3800});
    membership_tick(self);
    assert_true(node_is(silent, NODE_SUSPECT));
    stop(host);
}

static void hear_first(Host *host, BusLink *link, MessageType type) {
    Buffer bytes = {0};
    SlotSet slots = {0};
    wire_write(&bytes,
               &(Message){type, .sender = {FIRST}, .primary = {FAILED},
                          .node_flags = NODE_REPLICA | NODE_READS_LIGHT, .slots = (char *)&slots});
    membership_receive(&host->membership, link, buffer_slice(&bytes));
    buffer_free(&bytes);
}

static void answers_to_a_stranger_allow_no_light_message(void **state) {
    Host *host = start(slice_of(cluster));
    Node *node = view_find(&host->membership.view, S(FIRST));
    BusLink *dialled = &host->links[1];
    *dialled = (BusLink){.node = node};
    node->link = dialled;
    node->is_unacquainted = true;
    node->address.bus_port = node->address.port = 0; /* as it says below, so it has not moved */
    for (int i = 0; i < ANSWERS_BEFORE_LIGHT; i++) hear_first(host, dialled, MESSAGE_PONG);
    hear_first(host, &host->links[0], MESSAGE_VOTE);
    for (int answers = 0; answers <= ANSWERS_BEFORE_LIGHT; answers++) {
        outbox_publish(&host->membership, MESSAGE_PUBLISH, S("channel"), S("text"));
        assert_int_equal(host->light_messages, answers == ANSWERS_BEFORE_LIGHT);
        hear_first(host, dialled, MESSAGE_PONG);
    }
    stop(host);
}

UNIT_TESTS(cmocka_unit_test(answers_to_a_stranger_allow_no_light_message),
           cmocka_unit_test(an_epoch_gets_one_vote_even_across_a_restart),
           cmocka_unit_test(no_vote_is_cast_unsaved_or_for_a_stale_claim),
           cmocka_unit_test(only_time_spent_listening_makes_a_suspect));
