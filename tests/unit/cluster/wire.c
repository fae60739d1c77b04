#include "cluster/wire.h"

#include "unit/unit.h"

static const NodeId id = {"0123456789abcdef0123456789abcdef01234567"};

static Buffer ping(void) {
    static const SlotSet slots = {{5}};
    Buffer bytes = {0};
    wire_write(&bytes, &(Message){MESSAGE_PING, .sender = id, .address = {"::1", 1, 2, 3},
                                  .current_epoch = 1ULL << 40, .slots = (const char *)&slots});
    wire_add_gossip(&bytes, &(Gossip){id, {"127.0.0.1", 4, 5, 6}, NODE_SUSPECT, 7, 8});
    wire_add_profile(&bytes, &id, &(NodeProfile){{[LABEL_HOSTNAME] = S("eight.ch")}, 9});
    wire_add_forgotten(&bytes, &(Forgotten){id, 60});
    return bytes;
}

static void a_ping_reads_as_it_was_written(void **state) {
    Buffer bytes = ping();
    Message message;
    assert_null(wire_read(buffer_slice(&bytes), &message));
    assert_string_equal(message.address.ip, "::1");
    assert_int_equal(message.current_epoch, 1ULL << 40);
    assert_string_equal(message.shard.text, id.text);
    assert_slice_equal(message.profile.labels[LABEL_HOSTNAME], S("eight.ch"));
    assert_int_equal(message.profile.client_port, 9);
    assert_int_equal(message.gossip_count, 1);
    assert_int_equal(wire_gossip(&message, 0).address.bus_port, 6);
    Forgotten forgotten;
    assert_true(wire_next_forgotten(&message.extensions, &forgotten));
    assert_int_equal(forgotten.seconds_left, 60);
    assert_false(wire_next_forgotten(&message.extensions, &forgotten));
    buffer_free(&bytes);
}

static void a_ping_cut_anywhere_is_refused_even_if_it_states_that_length(void **state) {
    Buffer bytes = ping();
    for (size_t length = 0; length < bytes.length; length++) {
        bytes.data[6] = (char)(length >> 8);
        bytes.data[7] = (char)length;
        assert_non_null(wire_read((Slice){bytes.data, length}, &(Message){0}));
    }
    buffer_free(&bytes);
}

UNIT_TESTS(cmocka_unit_test(a_ping_reads_as_it_was_written),
           cmocka_unit_test(a_ping_cut_anywhere_is_refused_even_if_it_states_that_length));
