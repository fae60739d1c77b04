#include "engine/push.h"

enum { SHARED_FROM_BYTES = 4096 };

static CACHE_ALIGNED Lock turn;

void push_take_turn(Scope *scope) {
    if (scope->exclusive || (scope->effects & EFFECT_PUBLISHING)) return;
    lock_acquire(&turn);
    scope->effects |= EFFECT_PUBLISHING;
}

void push_end_turn(Scope *scope) {
    if (scope->effects & EFFECT_PUBLISHING) lock_release(&turn);
}

Client *push_recipient(LetterReader reader, uint64_t id, Slice content) {
    Client *client = client_of_this_worker(id);
    if (!client || client_is(client, CLIENT_CLOSING)) return NULL;
    if (UNLIKELY(client_is(client, CLIENT_HELD))) {
        executor_post_letter(this_executor, reader, id, content);
        return NULL;
    }
    client_touch(client);
    return client;
}

static void write_marker(Reply *reply, char marker) {
    reply_raw(reply, marker == '>' && !reply_is_resp3(reply) ? S("*") : (Slice){&marker, 1});
}

static void read_copied(uint64_t id, Slice bytes) {
    Client *client = push_recipient(read_copied, id, bytes);
    if (!client) return;
    write_marker(&client->reply, bytes.data[0]);
    reply_raw(&client->reply, slice_from(bytes, 1));
}

static void read_shared(uint64_t id, Slice content) {
    Blob *blob = *(Blob *const *)content.data;
    Client *client = client_of_this_worker(id);
    bool posted_again =
        client && client_is(client, CLIENT_HELD) && !client_is(client, CLIENT_CLOSING);
    client = push_recipient(read_shared, id, content);
    if (client) {
        write_marker(&client->reply, blob->data[0]);
        reply_raw_pinned(&client->reply, blob, slice_from(blob_slice(blob), 1));
    }
    if (!posted_again) blob_release(blob);
}

void push_send(Push *push, ClientAddress to) {
    if (push->bytes.length < SHARED_FROM_BYTES) {
        executor_post_letter(to.executor, read_copied, to.id, push->bytes);
        return;
    }
    if (!push->shared) {
        push->shared = blob_new(push->bytes.length);
        slice_copy(push->shared->data, push->bytes);
    }
    Blob *pinned = blob_pin(push->shared);
    executor_post_letter(to.executor, read_shared, to.id, (Slice){(char *)&pinned, sizeof(void *)});
}

void push_done(Push *push) {
    if (push->shared) blob_release(push->shared);
}
