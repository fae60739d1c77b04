/* The check that nearly every command of a restricted user gets: a bit test and a prefix compare.
 */
#pragma once

#include "acl/selector.h"

/* A key pattern of the form "literal*". */
typedef struct Prefix {
    uint64_t head, head_mask; /* its first eight bytes, which tell most keys apart at once */
    Slice text;
    unsigned forbidden_uses; /* KeyUse bits */
} Prefix;

/* The usual part of a user's rules, compiled: these commands, each of one key, are permitted on a
 * key with one of these prefixes. It never refuses; whatever it misses gets the full check. */
typedef struct Shortcut {
    uint64_t commands[MOST_COMMANDS / 64];
    Prefix *prefixes, *prefixes_end;
} Shortcut;

/* It points into the selector's patterns. */
Shortcut shortcut_compile(const Selector *selector);
void shortcut_free(Shortcut *shortcut);

/* The first eight bytes, padded with zeros. */
static ALWAYS_INLINE uint64_t shortcut_head(Slice text) {
    if (LIKELY(text.length >= sizeof(uint64_t))) return load64(text.data);
    uint64_t head = 0;
    for (size_t i = text.length; i-- > 0;) head = head << 8 | (uint8_t)text.data[i];
    return head;
}

static ALWAYS_INLINE bool shortcut_permits(const Shortcut *shortcut, const Command *command,
                                           const Slice *argv) {
    if (!(shortcut->commands[command->id / 64] >> (command->id % 64) & 1)) return false;
    Slice key = argv[command->first_key];
    uint64_t head = shortcut_head(key);
    for (const Prefix *prefix = shortcut->prefixes; prefix < shortcut->prefixes_end; prefix++) {
        /* A pattern holds no zero byte, so the padding of a short key matches none. */
        if ((head & prefix->head_mask) != prefix->head) continue;
        if (command->keys[0].use & prefix->forbidden_uses) continue;
        if (prefix->text.length <= sizeof head || slice_has_prefix(key, prefix->text)) return true;
    }
    return false;
}
