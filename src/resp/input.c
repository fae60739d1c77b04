#include "resp/input.h"

#include "base/memory.h"

static void point_at_kept(Input *input) {
    input->cursor = input->kept.data;
    input->end = input->kept.data ? input->kept.data + input->kept.length : NULL;
}

void *input_detach(Input *input) {
    Slice pending = input_pending(input);
    void *former = input->kept.data;
    input->kept = (Buffer){0};
    if (pending.length) buffer_append(&input->kept, pending);
    point_at_kept(input);
    return former;
}

void input_keep(Input *input) {
    /* Moving only once half has run keeps a long backlog's cost linear. */
    size_t pending = input_pending(input).length;
    if (input->kept.data && pending > input->kept.length / 2) return;
    if (pending || input->kept.data) mem_free(input_detach(input));
}

void input_add(Input *input, char *data, size_t length, size_t headroom) {
    Slice pending = input_pending(input);
    if (pending.length <= headroom) {
        /* A short tail goes in front of the new bytes, which then need not move. */
        slice_copy(data - pending.length, pending);
        if (input->kept.data) buffer_free(&input->kept);
        input->cursor = data - pending.length;
        input->end = data + length;
        return;
    }
    input_keep(input);
    size_t already_run = (size_t)(input->cursor - input->kept.data);
    buffer_append(&input->kept, (Slice){data, length});
    point_at_kept(input);
    input->cursor += already_run;
}

void input_free(Input *input) {
    buffer_free(&input->kept);
    *input = (Input){0};
}
