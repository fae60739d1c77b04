/* A selector: one set of commands, keys, channels and databases that may be used together, and the
 * rules that build and describe it. */
#pragma once

#include "base/buffer.h"
#include "call/command.h"

enum KeyRights { MAY_READ = 1 << 0, MAY_WRITE = 1 << 1, MAY_READ_AND_WRITE = MAY_READ | MAY_WRITE };

/* The KeyUse bits that need each right. */
enum { USES_THAT_READ = USE_ACCESS, USES_THAT_WRITE = USE_UPDATE | USE_INSERT | USE_DELETE };

/* A text that its list owns, and a number whose meaning is the list's. */
typedef struct Term {
    Slice text;
    unsigned tag;
    size_t stem; /* for the usual pattern, "literal*", the literal's length; otherwise zero */
} Term;

/* In the order of adding. Zeroed, it is empty. */
typedef struct Terms {
    Term *items;
    size_t count;
} Terms;

/* Finds the term, or adds it with a tag of zero. */
Term *terms_obtain(Terms *terms, Slice text);
Term *terms_find(const Terms *terms, Slice text);
void terms_remove(Terms *terms, Term *term);
Terms terms_copy(const Terms *terms);
void terms_clear(Terms *terms);

typedef struct Selector {
    bool all_keys, all_channels, all_databases;
    bool from_all_commands; /* the command rules start from +@all, not -@all */
    Terms keys;             /* patterns, tagged with KeyRights */
    Terms channels;         /* patterns */
    Terms databases;        /* tagged with their numbers, ascending */
    Terms command_rules;    /* those not wholly overridden, tagged with their signs */
    Terms first_arguments;  /* "select|0": what a forbidden command may yet do; tagged with ids */
    uint64_t commands[MOST_COMMANDS / 64];
} Selector;

/* It permits every database, and channels as acl-pubsub-default says. */
Selector selector_new(void);
Selector selector_copy(const Selector *selector);
void selector_free(Selector *selector);

#define ACL_BAD_SYNTAX "Syntax error"

/* Returns NULL, or why the rule is refused; the selector is then fit only to be freed. */
const char *selector_apply(Selector *selector, Slice rule);

static inline bool selector_has_command(const Selector *selector, const Command *command) {
    return selector->commands[command->id / 64] >> (command->id % 64) & 1;
}

bool selector_permits_everything(const Selector *selector);

/* These append rules, apart by spaces: all that rebuild the selector, or those of one kind. */
void selector_describe(const Selector *selector, Buffer *out);
void selector_describe_commands(const Selector *selector, Buffer *out);
void selector_describe_keys(const Selector *selector, Buffer *out);
void selector_describe_channels(const Selector *selector, Buffer *out);
void selector_describe_databases(const Selector *selector, Buffer *out);

/* The bit of AclCategories with this name, or zero. */
unsigned acl_category_named(Slice name);

/* Would the text survive as one word of an ACL file? */
bool acl_is_word(Slice text);
