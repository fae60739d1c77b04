/* A window of parsed commands, from any of a worker's clients. Their keys are looked up together,
 * in stages, so that the cache misses overlap; then they run in order. */
#pragma once

#include "engine/admission.h"

enum { WINDOW_CALLS = 64, WINDOW_ARGUMENTS = 2048 };

typedef struct Window {
    size_t count, arguments_used;
    Call calls[WINDOW_CALLS];
    Slice arguments[WINDOW_ARGUMENTS];
} Window;

/* Appends a command. `raw` must be where it lies in the client's input. */
static ALWAYS_INLINE void window_add(Window *window, Client *client, const Slice *argv, size_t argc,
                                     Slice raw, unsigned flags) {
    const Command *command = command_find_quick(argv[0]);
    if (UNLIKELY(!command)) command = command_resolve(argv, argc);
    if (UNLIKELY(!command || !command_accepts(command, argc))) command = &malformed_command;
    Call *call = &window->calls[window->count++];
    *call = (Call){argv,    argc, &client->reply, this_executor->scope, client,
                   command, raw,  .flags = flags};
    if (command->first_key) {
        call->hashed = argv[command->first_key].data;
        call->hash = hash_bytes(argv[command->first_key]);
    }
}

/* Inside the gate. */
void window_prefetch(const Window *window);
