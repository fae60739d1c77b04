#include "notify/monitor.h"

#include <inttypes.h>

#include "base/words.h"
#include "client/push.h"

static ListNode monitors;

void monitor_start(Client *client) {
    client_set(client, CLIENT_MONITOR);
    list_append(&monitors, &client->monitoring);
    server_states |= SERVER_MONITORED;
}

void monitor_stop(Client *client) {
    if (!client_is(client, CLIENT_MONITOR)) return;
    client_clear(client, CLIENT_MONITOR);
    list_remove(&client->monitoring);
    if (list_is_empty(&monitors)) server_states &= ~(unsigned)SERVER_MONITORED;
}

static void describe_origin(const Call *call, Buffer *line) {
    const Client *client = call->client;
    Slice peer = slice_of(client->peer_name ? client->peer_name : "");
    if (call->flags & CALL_IN_SCRIPT) {
        buffer_append(line, S("lua"));
    } else if (client->traits & CLIENT_UNIX_SOCKET) {
        buffer_append(line, S("unix:"));
        buffer_append(line, slice_head(peer, peer.length - S(":0").length));
    } else {
        buffer_append(line, peer);
    }
}

void monitor_show(const Call *call) {
    if (list_is_empty(&monitors) || (call->command->flags & CMD_ADMIN)) return;
    push_lock_order(call->scope);
    int64_t now = clock_unix_us();
    Buffer line = {0};
    buffer_printf(&line, "+%" PRId64 ".%06" PRId64 " [%d ", now / US_PER_SECOND,
                  now % US_PER_SECOND, call->scope->db);
    describe_origin(call, &line);
    buffer_append_byte(&line, ']');
    for (size_t i = 0; i < call->argc; i++) {
        buffer_append_byte(&line, ' ');
        words_quote(&line, call_shown(call, i));
    }
    buffer_append(&line, S("\r\n"));
    Push push = {buffer_slice(&line)};
    LIST_FOR_EACH (node, &monitors) push_send(&push, CONTAINER_OF(node, Client, monitoring));
    push_done(&push);
    buffer_free(&line);
}
