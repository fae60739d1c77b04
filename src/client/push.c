#include "client/push.h"

#include "call/call.h"

enum { SHARED_FROM_BYTES = 4096, MOST_IN_THE_MAIL = 1024 * 1024, MAIL_SHARE_OF_LIMIT = 4 };

static struct {
    Lock lock;
    bool yielded; /* by the token's script, which has yet to send */
} CACHE_ALIGNED order;

void push_lock_order(Scope *scope) {
    if (scope->exclusive || (scope->effects & EFFECT_PUBLISHING)) return;
    lock_acquire(&order.lock);
    scope->effects |= EFFECT_PUBLISHING;
}

void push_unlock_order(Scope *scope) {
    if (scope->effects & EFFECT_PUBLISHING) lock_release(&order.lock);
}

/* Postponing. */

/* Stands before each letter's content, unaligned. */
typedef struct Postponed {
    ClientAddress to;
    LetterReader reader;
    size_t length;
} Postponed;

void push_post(ClientAddress to, LetterReader reader, Slice content) {
    Scope *scope = this_executor->scope;
    if (LIKELY(!scope->roams)) {
        executor_post_letter(to.executor, reader, to.id, content);
        return;
    }
    Postponed header = {to, reader, content.length};
    buffer_append(&scope->postponed, (Slice){(const char *)&header, sizeof header});
    buffer_append(&scope->postponed, content);
    scope->effects |= EFFECT_POSTPONED;
}

void push_yield_order(Scope *scope) {
    if (LIKELY(!(scope->effects & EFFECT_PUBLISHING))) return;
    if (scope->roams) {
        order.yielded = true;
        scope->effects |= EFFECT_POSTPONED;
    }
    push_unlock_order(scope);
    scope->effects &= ~(unsigned)EFFECT_PUBLISHING;
}

void push_send_postponed(Scope *scope) {
    if (!(scope->effects & EFFECT_POSTPONED)) return;
    scope->effects &= ~(unsigned)EFFECT_POSTPONED;
    push_lock_order(scope);
    order.yielded = false;
    for (Slice rest = buffer_slice(&scope->postponed); rest.length;) {
        Postponed header;
        memcpy(&header, rest.data, sizeof header);
        executor_post_letter(header.to.executor, header.reader, header.to.id,
                             (Slice){rest.data + sizeof header, header.length});
        rest = slice_from(rest, sizeof header + header.length);
    }
    buffer_free(&scope->postponed);
}

bool push_lock_order_to_subscribe(Scope *scope) {
    push_lock_order(scope);
    if (LIKELY(!order.yielded)) return true;
    push_yield_order(scope);
    if (!token_take()) return false;
    push_lock_order(scope);
    partitions_unlock();
    return true;
}

/* Delivering. */

Client *push_recipient(LetterReader reader, uint64_t id, Slice content) {
    Client *client = client_of_this_worker(id);
    if (!client || client_is(client, CLIENT_CLOSING)) return NULL;
    if (UNLIKELY(client_is(client, CLIENT_HELD))) {
        executor_post_letter(this_executor, reader, id, content);
        return NULL;
    }
    client_renew_limit(client);
    client_touch(client);
    return client;
}

static void write_marker(Reply *reply, Slice message) {
    bool as_array = message.data[0] == '>' && !reply_is_resp3(reply);
    reply_raw(reply, as_array ? S("*") : slice_head(message, 1));
}

/* Returns the client's reply, with the message's first byte written, or NULL. */
static Reply *start_delivery(LetterReader reader, uint64_t id, Slice content, Slice message) {
    Client *client = push_recipient(reader, id, content);
    if (!client) return NULL;
    client->posted_bytes -= message.length;
    write_marker(&client->reply, message);
    return &client->reply;
}

static void read_copied(uint64_t id, Slice message) {
    Reply *reply = start_delivery(read_copied, id, message, message);
    if (reply) reply_raw(reply, slice_from(message, 1));
}

static void read_shared(uint64_t id, Slice content) {
    Blob *blob = *(Blob *const *)content.data;
    Client *client = client_of_this_worker(id);
    bool posted_again =
        client && client_is(client, CLIENT_HELD) && !client_is(client, CLIENT_CLOSING);
    Reply *reply = start_delivery(read_shared, id, content, blob_slice(blob));
    if (reply) reply_raw_pinned(reply, blob, slice_from(blob_slice(blob), 1));
    if (!posted_again) blob_release(blob);
}

static void read_overflow(uint64_t id, Slice content) {
    Client *client = push_recipient(read_overflow, id, content);
    if (client) client->reply.overflowed = true;
}

/* It goes on in the next turn, when its own worker has sent what it holds. */
static void read_release(uint64_t id, Slice content) {
    Client *client = client_of_this_worker(id);
    if (!client) return;
    client_clear(client, CLIENT_THROTTLED);
    client_set(client, CLIENT_YIELDING);
    client_schedule(client);
}

static void read_receipt(uint64_t id, Slice sender) {
    executor_post_letter(*(Executor *const *)sender.data, read_release, id, S(""));
}

/* Mail that piles up is its worker's delay, not the recipient's: a long command may be running
 * there. So the sender waits, as it would on one thread, until that worker reads its mail. */
static COLD void throttle_sender(const Client *to) {
    const Call *call = this_executor->call;
    if (!call || (call->flags & CALL_RETRY) || client_is(call->client, CLIENT_THROTTLED)) return;
    client_set(call->client, CLIENT_THROTTLED);
    push_post((ClientAddress){.executor = to->address.executor, .id = call->client->address.id},
              read_receipt, (Slice){(const char *)&this_executor, sizeof(void *)});
}

/* Mail counts toward the hard output limit. The message that passes it, and all after it, are
 * replaced by one letter that closes the client. */
static bool has_room(Client *to, size_t length) {
    size_t limit = (size_t)network_settings.output_limits[client_class(to)].hard;
    if (to->flooded) return false;
    size_t posted = atomic_fetch_add(&to->posted_bytes, length) + length;
    if (UNLIKELY(posted > MOST_IN_THE_MAIL || (limit && posted > limit / MAIL_SHARE_OF_LIMIT))) {
        throttle_sender(to);
    }
    to->flooded = limit && posted > limit;
    if (to->flooded) push_post(to->address, read_overflow, S(""));
    return !to->flooded;
}

/* A client of this worker's needs no letter if none is waiting, and it can't be in the middle of a
 * reply: a command that is inside no other is writing to its own client only. */
static bool is_within_reach(const Client *to) {
    const Call *call = this_executor->call;
    return to->address.executor == this_executor && call && call->client != to &&
           !(call->flags & CALL_NESTED) && !client_is(to, CLIENT_HELD | CLIENT_CLOSING) &&
           !mailbox_has_letters(&this_executor->letters);
}

void push_send(Push *push, Client *to) {
    if (push->bytes.length < SHARED_FROM_BYTES && is_within_reach(to)) {
        client_renew_limit(to);
        client_touch(to);
        write_marker(&to->reply, push->bytes);
        reply_raw(&to->reply, slice_from(push->bytes, 1));
        return;
    }
    if (!has_room(to, push->bytes.length)) return;
    if (push->bytes.length < SHARED_FROM_BYTES) {
        push_post(to->address, read_copied, push->bytes);
        return;
    }
    if (!push->shared) {
        push->shared = blob_new(push->bytes.length);
        slice_copy(push->shared->data, push->bytes);
    }
    Blob *pinned = blob_pin(push->shared);
    push_post(to->address, read_shared, (Slice){(char *)&pinned, sizeof(void *)});
}

void push_done(Push *push) {
    if (push->shared) blob_release(push->shared);
}
