#include "script/confinement.h"

#include <ctype.h>
#include <stdlib.h>

#include "dispatch/reject.h"
#include "dispatch/routing.h"

enum { MOST_SEARCHED_IN_TURN = 16, LONGEST_QUOTE = 128 };

void confinement_begin(ScriptRun *run) {
    const Client *client = run->call->client;
    if (client_is(client, CLIENT_PRIMARY)) return;
    run->keeps_to_tags = scripting_settings.parallel;
    run->keeps_to_slot = placement == PLACED_BY_SLOT &&
                         !(run->routine->flags & (SCRIPT_UNDECLARED | SCRIPT_CROSS_SLOT));
    run->slot = client->slot;
    run->is_confined = true;
}

static int compare_tags(const void *first, const void *second) {
    return slice_compare(*(const Slice *)first, *(const Slice *)second);
}

static void list_tags(const ScriptRun *run, SliceList *tags) {
    tags->count = 0;
    for (size_t i = 0; i < run->key_count; i++) {
        Slice tag = key_tag(run_keys(run)[i]);
        if (!i || !slice_equal(tag, tags->items[tags->count - 1])) slice_list_append(tags, tag);
    }
    if (tags->count > MOST_SEARCHED_IN_TURN)
        qsort(tags->items, tags->count, sizeof(Slice), compare_tags);
}

static bool has_tag(const SliceList *tags, Slice tag) {
    if (tags->count > MOST_SEARCHED_IN_TURN) {
        return bsearch(&tag, tags->items, tags->count, sizeof(Slice), compare_tags);
    }
    size_t index = 0;
    while (index < tags->count && !slice_equal(tags->items[index], tag)) index++;
    return index < tags->count;
}

bool confinement_admit_script(ScriptRun *run) {
    unsigned flags = run->routine->flags;
    if (run->keeps_to_tags) list_tags(run, &run->routine->vm->tags);
    if (placement != PLACED_BY_SLOT) return true;
    if (flags & SCRIPT_NO_CLUSTER) {
        return call_fail(run->call, "ERR Can not run script on cluster, 'no-cluster' flag is set.");
    }
    bool writes = !(flags & (SCRIPT_UNDECLARED | SCRIPT_NO_WRITES));
    return routing_admit_script(run->call, writes ? CMD_WRITE : 0);
}

typedef struct Search {
    const SliceList *tags;
    Slice stranger; /* its data is NULL while there is none */
} Search;

static void look_for_stranger(Slice name, unsigned use, void *context) {
    Search *search = context;
    if (!search->stranger.data && !has_tag(search->tags, key_tag(name))) search->stranger = name;
}

static bool reaches_unnamed_keys(const Call *call) {
    const Command *command = call->command;
    if (command->needs_exclusive) return command->needs_exclusive(call->argv, call->argc);
    return (command->flags & (CMD_WRITE | CMD_READONLY)) && command->keys[0].kind == KEYS_NONE &&
           (command->flags & (CMD_EXCLUSIVE | CMD_LOCKS_ITSELF));
}

bool confinement_admit_tags(ScriptRun *run, Call *call) {
#define RULE                                                                                       \
    "ERR With parallel-scripts, a script may touch only its declared keys and keys with the same " \
    "hash tags"
    const Command *command = call->command;
    if (!run->keeps_to_tags) return true;
    Search search = {&run->routine->vm->tags};
    if (LIKELY(command->lock_mode == LOCK_ONE_KEY)) {
        look_for_stranger(call->argv[command->first_key], 0, &search);
    } else if (reaches_unnamed_keys(call)) {
        return call_reject(call, RULE ", and '%s' reaches others", command->name);
    } else {
        command_visit_keys(command, call->argv, call->argc, look_for_stranger, &search);
    }
    return LIKELY(!search.stranger.data) ||
           call_reject(call, RULE ", not '%.*s'",
                       SLICE_PRINT(slice_head(search.stranger, LONGEST_QUOTE)));
}

bool confinement_admit_slots(ScriptRun *run, Call *call) {
    return placement != PLACED_BY_SLOT ||
           routing_admit_in_script(call, run->keeps_to_slot ? &run->slot : NULL);
}

/* The word that follows any spaces, parentheses and quotes. */
static Slice first_word(Slice text) {
    size_t start = 0;
    while (start < text.length && strchr(" \t\r\n('\"", text.data[start])) start++;
    size_t end = start;
    while (end < text.length && isalpha((unsigned char)text.data[end])) end++;
    return (Slice){text.data + start, end - start};
}

bool source_needs_gate(Slice source) {
    const Slice call = S("call");
    for (const char *at; (at = memmem(source.data, source.length, call.data, call.length));) {
        source = slice_from(source, (size_t)(at - source.data) + call.length);
        const Command *command = command_find(first_word(source));
        if (command && (command->flags & (CMD_EXCLUSIVE | CMD_LOCKS_ITSELF)) &&
            !(command->flags & CMD_NOSCRIPT)) {
            return true;
        }
    }
    return false;
}
