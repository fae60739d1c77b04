#include "session/transaction.h"

#include "base/integer.h"
#include "notify/watch.h"

enum { FIRST_QUEUE_BYTES = 480, USUAL_ARGUMENTS = 64 };

/* Stands before each command's bytes, unaligned. */
typedef struct Queued {
    const Command *command;
    size_t size;
} Queued;

void transaction_begin(Client *client) {
    client->transaction = NEW(Transaction);
    client->transaction->all_flags = ~0U;
    client->transaction->slot = NO_SLOT;
    buffer_reserve(&client->transaction->queue, FIRST_QUEUE_BYTES);
    client_set(client, CLIENT_IN_MULTI);
}

void transaction_queue(const Call *call) {
    Transaction *transaction = call->client->transaction;
    const Command *command = call->command;
    if (transaction->spoiled) return;
    bool is_inline = call->flags & CALL_INLINE;
    Queued header = {command, is_inline ? request_size(call->argv, call->argc) : call->raw.length};
    buffer_append(&transaction->queue, (Slice){(const char *)&header, sizeof header});
    if (is_inline) {
        request_write(&transaction->queue, call->argv, call->argc);
    } else {
        buffer_append(&transaction->queue, call->raw);
    }
    POKE(call->client->queued_bytes, transaction->queue.length);
    transaction->count++;
    transaction->any_flags |= command->flags;
    transaction->all_flags &= command->flags;
    if (executor_count() > 1) lockplan_add(&transaction->plan, command, call->argv, call->argc);
}

static void end(Client *client) {
    if (!client->transaction) return;
    buffer_free(&client->transaction->queue);
    lockplan_free(&client->transaction->plan);
    mem_free(client->transaction);
    client->transaction = NULL;
    POKE(client->queued_bytes, 0);
    client_clear(client, CLIENT_IN_MULTI);
}

void transaction_discard(Client *client) {
    end(client);
    watch_clear(client, false);
}

unsigned transaction_flags(const Client *client, unsigned own_flags) {
    const unsigned demands =
        CMD_WRITE | CMD_READONLY | CMD_DENYOOM | CMD_MAY_REPLICATE | CMD_NO_ASYNC_LOADING;
    const Transaction *transaction = client->transaction;
    return (own_flags | (transaction->any_flags & demands)) &
           (transaction->all_flags | ~CMD_ANYTIME);
}

static void run_queued(const Call *exec, const Command *command, Slice raw, QueuedRun run) {
    Call call = {.reply = exec->reply,
                 .scope = exec->scope,
                 .client = exec->client,
                 .command = command,
                 .raw = raw,
                 .flags = CALL_IN_TRANSACTION};
    Slice argv[USUAL_ARGUMENTS];
    if (request_parse_quick(raw.data, raw.data + raw.length, argv, COUNT_OF(argv), &call.argc)) {
        call.argv = argv;
        run(&call);
        return;
    }
    Request large = {0};
    request_parse(&large, raw, (RequestLimits){INT64_MAX}, &(RequestProgress){0});
    call.argv = large.arguments.items;
    call.argc = large.arguments.count;
    run(&call);
    request_free(&large);
}

void transaction_visit(const Transaction *transaction, QueuedVisit visit, void *context) {
    Request request = {0};
    for (Slice rest = buffer_slice(&transaction->queue); rest.length;) {
        Queued header;
        memcpy(&header, rest.data, sizeof header);
        Slice raw = {rest.data + sizeof header, header.size};
        request_parse(&request, raw, (RequestLimits){INT64_MAX}, &(RequestProgress){0});
        visit(header.command, request.arguments.items, request.arguments.count, context);
        rest = slice_from(rest, sizeof header + header.size);
    }
    request_free(&request);
}

void transaction_commit(Call *call, QueuedRun run) {
    Client *client = call->client;
    const Transaction *transaction = client->transaction;
    bool broken = watch_is_broken(client, call->scope);
    watch_clear(client, true);
    if (transaction->spoiled) {
        reply_error(call->reply, "EXECABORT Transaction discarded because of previous errors.");
    } else if (broken) {
        reply_null_array(call->reply);
    } else {
        reply_array(call->reply, transaction->count);
        for (Slice rest = buffer_slice(&transaction->queue); rest.length;) {
            Queued header;
            memcpy(&header, rest.data, sizeof header);
            run_queued(call, header.command, (Slice){rest.data + sizeof header, header.size}, run);
            rest = slice_from(rest, sizeof header + header.size);
        }
    }
    end(client);
}

int transaction_db_after_select(const Slice *argv, int db) {
    int64_t named;
    return parse_int64(argv[1], &named) && named >= 0 && named < database_count() ? (int)named : db;
}
