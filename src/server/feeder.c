#include "server/feeder.h"

#include "base/log.h"
#include "client/share.h"
#include "dispatch/dispatch.h"
#include "dispatch/lanes.h"
#include "notify/tracking.h"

/* The window is run once it has less room than this, so that most commands fit what is left. */
enum { ARGUMENT_RESERVE = WINDOW_ARGUMENTS / 4 };

static void recall_yielded(Feeder *feeder) {
    for (ListNode *node; (node = list_pop(&feeder->yielded));) {
        list_append(&this_executor->runnable, node);
    }
}

void feeder_interrupt(Feeder *feeder) {
    if (feeder->interrupted) return;
    feeder->interrupted = true;
    recall_yielded(feeder);
    if (feeder->window.count) {
        feeder->held = this_executor->call->client;
        feeder->held_bytes = input_detach(&feeder->held->input);
        client_set(feeder->held, CLIENT_HELD);
        feeder->window.count = 0;
    }
    LIST_FOR_EACH (node, &this_executor->touched)
        client_schedule(CONTAINER_OF(node, Client, touched));
}

/* Returns false after an interruption, when any client may have gone or moved on. */
static bool run_window(Feeder *feeder) {
    feeder->interrupted = false;
    dispatch_window(&feeder->window);
    if (LIKELY(!feeder->held)) return true;
    client_clear(feeder->held, CLIENT_HELD);
    client_schedule(feeder->held);
    mem_free(feeder->held_bytes);
    feeder->held = NULL;
    return false;
}

/* A client past its output limit is about to be closed, and what it popped would be lost. */
static bool run_and_go_on(Feeder *feeder, const Client *client) {
    return run_window(feeder) && !client_is(client, CLIENT_STALLED) && !client->reply.overflowed;
}

static COLD void refuse_protocol(Client *client, const char *reason) {
    log_verbose("Protocol error from client %s: %s", client->peer_name, reason);
    executor_enter_to_serve();
    if (!client_is(client, CLIENT_PRIMARY | CLIENT_REPLICA)) {
        reply_errorf(&client->reply, "ERR Protocol error: %s", reason);
    }
    executor_leave();
    client_set(client, CLIENT_LEAVING);
}

/* Deals with a request that the quick parser would not take. Returns whether to go on with this
 * client, from its input's cursor. */
static NOINLINE bool feed_one_carefully(Feeder *feeder, Client *client, const char *cursor) {
    Input *input = &client->input;
    Request *request = &feeder->request;
    Slice rest = {cursor, (size_t)(input->end - cursor)};
    RequestLimits limits = {
        client_is(client, CLIENT_PRIMARY) ? INT64_MAX
                                          : (size_t)PEEK(network_settings.max_bulk_length),
        client_is(client, CLIENT_UNAUTHENTICATED),
    };
    /* The client's earlier commands come first; and until they have run, this is not its next. */
    if (cursor != input->cursor) {
        ParseStatus status = request_parse(request, rest, limits, &(RequestProgress){0});
        return status != PARSE_INCOMPLETE && run_and_go_on(feeder, client);
    }
    ParseStatus status = request_parse(request, rest, limits, &input->progress);
    if (status == PARSE_ERROR) refuse_protocol(client, request->error);
    if (status != PARSE_DONE) return false;
    if (!request->arguments.count) {
        input->cursor += request->size;
        return true;
    }
    call_prepare(&feeder->window.calls[feeder->window.count++], this_executor->scope, client,
                 request->arguments.items, request->arguments.count,
                 slice_head(rest, request->size), request->is_inline ? CALL_INLINE : 0);
    bool go_on = run_and_go_on(feeder, client);
    if (request->arguments.capacity > WINDOW_ARGUMENTS * 8) request_free(request);
    return go_on;
}

/* Adds the usual kind of request until the input or the window ends. Returns where it stopped. */
static NOINLINE const char *feed_quickly(Window *window, Client *client, const char *cursor) {
    const char *end = client->input.end;
    Call *call = window->calls + window->count;
    Slice *argv = window->arguments + window->arguments_used;
    Scope *scope = this_executor->scope;
    size_t room = WINDOW_ARGUMENTS - window->arguments_used;
    for (; call < window->calls + WINDOW_CALLS; call++) {
        size_t argc;
        const char *next = request_parse_quick(cursor, end, argv, room, &argc);
        if (!next) break;
        call_prepare(call, scope, client, argv, argc, (Slice){cursor, (size_t)(next - cursor)}, 0);
        argv += argc;
        room -= argc;
        cursor = next;
    }
    window->count = (size_t)(call - window->calls);
    window->arguments_used = WINDOW_ARGUMENTS - room;
    return cursor;
}

static void feed(Feeder *feeder, Client *client) {
    Window *window = &feeder->window;
    for (const char *cursor = client->input.cursor; cursor != client->input.end;) {
        if (LIKELY(!client->input.progress.checked && !client_is(client, CLIENT_UNAUTHENTICATED))) {
            cursor = feed_quickly(window, client, cursor);
        }
        if (window->count == WINDOW_CALLS ||
            window->arguments_used > WINDOW_ARGUMENTS - ARGUMENT_RESERVE) {
            if (!run_and_go_on(feeder, client)) return;
        } else if (cursor != client->input.end) {
            if (!feed_one_carefully(feeder, client, cursor)) return;
            cursor = client->input.cursor;
        }
    }
}

/* First it finishes the request and the transaction that the last turn ended in. Returns whether to
 * go on with this client. */
static NOINLINE bool feed_lanes(Feeder *feeder, Client *primary) {
    if (!lanes_are_due(primary)) return true;
    if (!run_and_go_on(feeder, primary)) return false;
    while (primary->transaction || primary->input.progress.checked) {
        if (!input_pending(&primary->input).length ||
            !feed_one_carefully(feeder, primary, primary->input.cursor)) {
            return false;
        }
    }
    lanes_apply(primary);
    return !client_is(primary, CLIENT_STALLED);
}

static void take_up(Feeder *feeder, Client *client) {
    bool yields = client_is(client, CLIENT_YIELDING);
    client_clear(client, CLIENT_RESUMING | CLIENT_YIELDING);
    if (UNLIKELY(yields)) {
        POKE(client->active_at, clock_monotonic_ms());
        if (input_pending(&client->input).length) list_append(&feeder->yielded, &client->runnable);
        return;
    }
    client_touch(client); /* it may be left from the turn before, and its closing put off */
    if (client_is(client, CLIENT_STALLED)) return;
    share_renew(client);
    if (UNLIKELY(client_is(client, CLIENT_PRIMARY)) && !feed_lanes(feeder, client)) return;
    feed(feeder, client);
}

void feeder_run(Feeder *feeder) {
    Executor *executor = this_executor;
    do {
        for (ListNode *node; (node = list_pop(&executor->runnable));) {
            take_up(feeder, CONTAINER_OF(node, Client, runnable));
        }
        run_window(feeder);
        if (mailbox_has_letters(&executor->letters)) {
            executor_enter_to_serve();
            mailbox_read(&executor->letters);
            executor_leave();
        }
    } while (!list_is_empty(&executor->runnable));
    tracking_send_broadcasts();
    recall_yielded(feeder);
}
