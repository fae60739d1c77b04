/* A window of parsed commands, from any of a worker's clients. Their keys are looked up together,
 * in stages, so that the cache misses overlap; then they run in order. */
#pragma once

#include "client/client.h"

enum { WINDOW_CALLS = 64, WINDOW_ARGUMENTS = 4096, WINDOW_FURTHER_KEYS = 16 * WINDOW_CALLS };

/* The states in which a client's commands may run in streaks; see dispatch/dispatch.h. */
enum { STREAKING_STATES = CLIENT_RESTRICTED | CLIENT_PRIMARY };

typedef struct Window {
    size_t count, arguments_used, further_count;
    Call calls[WINDOW_CALLS];
    Probe further[WINDOW_FURTHER_KEYS]; /* for keys beyond a call's first */
    Slice arguments[WINDOW_ARGUMENTS];
} Window;

/* For a name that is not found at once. */
const Command *call_resolve(Call *call, Slice *argv);

/* Fills in a call, and may replace its name as command_resolve_to_run() does. `raw` must be where
 * it lies in the client's input. Field by field, since a compound literal would be zeroed first. */
static ALWAYS_INLINE void call_prepare(Call *call, Scope *scope, Client *client, Slice *argv,
                                       size_t argc, Slice raw, unsigned flags) {
    call->argv = argv;
    call->argc = argc;
    call->reply = &client->reply;
    call->scope = scope;
    call->client = client;
    call->raw = raw;
    call->flags = flags;
    call->secrets = 0;
    const Command *command = flags & CALL_INLINE ? NULL : command_find_in_request(argv[0]);
    if (UNLIKELY(!command)) command = call_resolve(call, argv);
    if (UNLIKELY(!command || !command_accepts(command, argc))) command = &malformed_command;
    call->command = command;
}

/* Inside the gate, before the window runs. An exclusive scope takes every stage here. A shared one
 * leaves the later stages of calls of one key to window_fetch(). */
void window_prefetch(Window *window);

/* Every stage, for a window whose partitions are all held. */
void window_prefetch_held(Window *window);

/* The later stages for some calls of one key each, whose partitions are held. */
void window_fetch(Call *first, const Call *end);

/* Outdates what the stages found, before a command that may replace or select a database. */
static inline void window_forget_findings(void) {
    table_generation++;
}
