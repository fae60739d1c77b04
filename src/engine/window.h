/* A window of parsed commands, from any of a worker's clients. Their keys are looked up together,
 * in stages, so that the cache misses overlap; then they run in order. */
#pragma once

#include "engine/admission.h"

enum { WINDOW_CALLS = 64, WINDOW_ARGUMENTS = 4096 };

typedef struct Window {
    size_t count, arguments_used;
    Call calls[WINDOW_CALLS];
    Slice arguments[WINDOW_ARGUMENTS];
} Window;

/* Fills in a call. `raw` must be where it lies in the client's input. Field by field, since a
 * compound literal would be zeroed first. */
static ALWAYS_INLINE void call_prepare(Call *call, Client *client, const Slice *argv, size_t argc,
                                       Slice raw, unsigned flags) {
    call->argv = argv;
    call->argc = argc;
    call->reply = &client->reply;
    call->scope = this_executor->scope;
    call->client = client;
    call->raw = raw;
    call->flags = flags;
    call->secrets = 0;
    const Command *command = command_find_quick(argv[0]);
    if (UNLIKELY(!command)) command = command_resolve(argv, argc);
    if (UNLIKELY(!command || !command_accepts(command, argc))) command = &malformed_command;
    call->command = command;
    if (command->first_key) {
        call->hashed = argv[command->first_key].data;
        call->hash = hash_bytes(argv[command->first_key]);
    } else {
        call->hashed = NULL;
    }
}

/* Inside the gate. */
void window_prefetch(const Window *window);
