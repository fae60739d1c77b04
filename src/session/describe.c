#include "session/describe.h"

#include <inttypes.h>

#include "acl/access.h"
#include "base/clock.h"
#include "client/parking.h"
#include "notify/pubsub.h"
#include "notify/tracking.h"
#include "notify/watch.h"
#include "session/transaction.h"

void client_describe_flags(const Client *client, Buffer *out) {
    const Tracker *tracker = client->tracker;
    const struct {
        char letter;
        bool applies;
    } flags[] = {
        {'O', client_is(client, CLIENT_MONITOR)},
        {'S', client_is(client, CLIENT_REPLICA)},
        {'M', client_is_obeyed(client)},
        {'i', client->traits & CLIENT_BRINGS_SLOTS},
        {'P', client_is(client, CLIENT_SUBSCRIBED)},
        {'x', client_is(client, CLIENT_IN_MULTI)},
        {'b', client_is(client, CLIENT_PARKED | CLIENT_POSTPONED)},
        {'t', tracker != NULL},
        {'R', tracker && tracker->target_lost},
        {'B', tracker && tracker->options.broadcast},
        {'d', PEEK(client->watch_broken)},
        {'c', client_is(client, CLIENT_LEAVING)},
        {'U', client->traits & CLIENT_UNIX_SOCKET},
        {'r', client->traits & CLIENT_READS_REPLICA},
        {'e', client->traits & CLIENT_NO_EVICT},
        {'T', client_is(client, CLIENT_NO_TOUCH)},
        {'I', client_is(client, CLIENT_IMPORT_SOURCE)},
    };
    size_t start = out->length;
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (flags[i].applies) buffer_append_byte(out, flags[i].letter);
    }
    if (out->length == start) buffer_append_byte(out, 'N');
}

size_t client_memory(const Client *client) {
    return sizeof *client + PEEK(client->input_capacity) + PEEK(client->output_bytes) +
           transaction_bytes(client);
}

static const char *or_empty(const char *text) {
    return text ? text : "";
}

/* A client owns no reply buffer, so those fields are truly zero. */
static void describe_buffers(const Client *client, Buffer *out) {
    size_t input = PEEK(client->input_bytes);
    size_t capacity = MAX(PEEK(client->input_capacity), input);
    size_t output = PEEK(client->output_bytes);
    buffer_printf(out,
                  " qbuf=%zu qbuf-free=%zu argv-mem=%zu multi-mem=%zu rbs=0 rbp=0 obl=0 oll=%zu"
                  " omem=%zu tot-mem=%zu events=%s",
                  input, capacity - input, parking_argument_bytes(client),
                  transaction_bytes(client), (output + REPLY_BLOCK_BYTES - 1) / REPLY_BLOCK_BYTES,
                  output, client_memory(client), output ? "rw" : "r");
}

void client_describe(const Client *client, Buffer *out) {
    int64_t now = clock_monotonic_ms();
    buffer_printf(out,
                  "id=%" PRIu64 " addr=%s laddr=%s fd=%d name=%s age=%" PRId64 " idle=%" PRId64
                  " flags=",
                  client->address.id, or_empty(client->peer_name), or_empty(client->local_name),
                  client->fd, or_empty(client->name), (now - client->created_at) / MS_PER_SECOND,
                  (now - PEEK(client->active_at)) / MS_PER_SECOND);
    client_describe_flags(client, out);
    buffer_printf(out, " capa=%s db=%d sub=%zu psub=%zu ssub=%zu multi=%" PRId64 " watch=%zu",
                  client->traits & CLIENT_REDIRECTABLE ? "r" : "", client->db,
                  pubsub_count_of(client, TOPIC_CHANNEL), pubsub_count_of(client, TOPIC_PATTERN),
                  pubsub_count_of(client, TOPIC_SHARD),
                  client->transaction ? (int64_t)client->transaction->count : -1,
                  watch_count(client));
    describe_buffers(client, out);
    buffer_printf(out,
                  " cmd=%s user=%s redir=%" PRId64 " resp=%d lib-name=%s lib-ver=%s"
                  " tot-net-in=%" PRIu64 " tot-net-out=%" PRIu64 " tot-cmds=%" PRIu64,
                  client->last_command ? client->last_command->name : "NULL",
                  access_user_name(client), tracking_redirect_of(client), client->reply.protocol,
                  or_empty(client->library_name), or_empty(client->library_version),
                  PEEK(client->total_input), PEEK(client->total_output), client->command_count);
}
