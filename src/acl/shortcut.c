#include "acl/shortcut.h"

#include "base/memory.h"

static Prefix prefix_of(Slice text, unsigned rights) {
    const Slice ones = S("\xff\xff\xff\xff\xff\xff\xff\xff");
    return (Prefix){
        .head = shortcut_head(text),
        .head_mask = shortcut_head(slice_head(ones, text.length)),
        .text = text,
        .forbidden_uses =
            (rights & MAY_READ ? 0 : USES_THAT_READ) | (rights & MAY_WRITE ? 0 : USES_THAT_WRITE),
    };
}

/* Does its first key spec say all that it may touch, in the selected database? */
static bool is_simple(const Command *command) {
    return command->lock_mode == LOCK_ONE_KEY && command->reach == REACH_SELECTED_DB &&
           (!command->find_keys || (command->keys[0].use & USE_VARIABLE));
}

Shortcut shortcut_compile(const Selector *selector) {
    Shortcut shortcut = {0};
    if (!selector->all_databases) return shortcut;
    for (size_t id = 0; id < command_count(); id++) {
        bool included = selector_has_command(selector, command_at(id)) && is_simple(command_at(id));
        shortcut.commands[id / 64] |= (uint64_t)included << (id % 64);
    }
    Prefix *next = shortcut.prefixes = mem_alloc((selector->keys.count + 1) * sizeof(Prefix));
    if (selector->all_keys) *next++ = prefix_of(S(""), MAY_READ_AND_WRITE);
    for (size_t i = 0; i < selector->keys.count; i++) {
        const Term *pattern = &selector->keys.items[i];
        if (pattern->stem) {
            *next++ = prefix_of(slice_head(pattern->text, pattern->stem), pattern->tag);
        }
    }
    shortcut.prefixes_end = next;
    return shortcut;
}

void shortcut_free(Shortcut *shortcut) {
    mem_free(shortcut->prefixes);
    *shortcut = (Shortcut){0};
}
