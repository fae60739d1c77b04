#include "acl/selector.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/glob.h"
#include "base/integer.h"
#include "base/memory.h"
#include "call/foreign.h"
#include "config/access.h"

#define UNKNOWN_NAME "Unknown command or category name in ACL"
#define POINTLESS_PATTERN(all, reset, things)                                                      \
    "Adding a pattern after the * pattern (or the '" all "' flag) is not valid and does not have " \
    "any effect. Try '" reset "' to start with an empty list of " things

/* Terms. */

static Term *terms_append(Terms *terms, Slice text) {
    Slice stem = slice_head(text, text.length ? text.length - 1 : 0);
    bool has_stem = stem.length && text.data[stem.length] == '*' && glob_is_literal(stem);
    terms->items = mem_resize(terms->items, (terms->count + 1) * sizeof(Term));
    Term *term = &terms->items[terms->count++];
    *term = (Term){{mem_copy_text(text), text.length}, .stem = has_stem ? stem.length : 0};
    return term;
}

Term *terms_find(const Terms *terms, Slice text) {
    for (size_t i = 0; i < terms->count; i++) {
        if (slice_equal(terms->items[i].text, text)) return &terms->items[i];
    }
    return NULL;
}

Term *terms_obtain(Terms *terms, Slice text) {
    Term *term = terms_find(terms, text);
    return term ? term : terms_append(terms, text);
}

void terms_remove(Terms *terms, Term *term) {
    mem_free((char *)term->text.data);
    terms->count--;
    memmove(term, term + 1, (size_t)(terms->items + terms->count - term) * sizeof *term);
}

Terms terms_copy(const Terms *terms) {
    Terms copy = {0};
    for (size_t i = 0; i < terms->count; i++) {
        terms_append(&copy, terms->items[i].text)->tag = terms->items[i].tag;
    }
    return copy;
}

void terms_clear(Terms *terms) {
    for (size_t i = 0; i < terms->count; i++) mem_free((char *)terms->items[i].text.data);
    mem_free(terms->items);
    *terms = (Terms){0};
}

/* A selector's life. */

Selector selector_new(void) {
    return (Selector){.all_channels = access_settings.channel_default == CHANNELS_ALL,
                      .all_databases = true};
}

Selector selector_copy(const Selector *selector) {
    Selector copy = *selector;
    copy.keys = terms_copy(&selector->keys);
    copy.channels = terms_copy(&selector->channels);
    copy.databases = terms_copy(&selector->databases);
    copy.command_rules = terms_copy(&selector->command_rules);
    copy.first_arguments = terms_copy(&selector->first_arguments);
    return copy;
}

void selector_free(Selector *selector) {
    terms_clear(&selector->keys);
    terms_clear(&selector->channels);
    terms_clear(&selector->databases);
    terms_clear(&selector->command_rules);
    terms_clear(&selector->first_arguments);
}

bool selector_permits_everything(const Selector *selector) {
    for (size_t id = 0; id < command_count(); id++) {
        if (!selector_has_command(selector, command_at(id))) return false;
    }
    return selector->all_keys && selector->all_channels && selector->all_databases;
}

/* Rules about keys, channels and databases. */

bool acl_is_word(Slice text) {
    for (size_t i = 0; i < text.length; i++) {
        if (!text.data[i] || isspace((unsigned char)text.data[i])) return false;
    }
    return true;
}

/* "~pattern", or "%R~pattern" with R, W or both. */
static const char *add_key_pattern(Selector *selector, Slice rule) {
    if (selector->all_keys) return POINTLESS_PATTERN("allkeys", "resetkeys", "patterns");
    unsigned rights = rule.data[0] == '~' ? MAY_READ_AND_WRITE : 0;
    size_t at = rights ? 0 : 1;
    for (; at < rule.length && rule.data[at] != '~'; at++) {
        char letter = ascii_upper(rule.data[at]);
        unsigned right = letter == 'R' ? MAY_READ : letter == 'W' ? MAY_WRITE : 0;
        if (!right || (rights & right)) return ACL_BAD_SYNTAX;
        rights |= right;
    }
    if (!rights || !acl_is_word(rule)) return ACL_BAD_SYNTAX;
    terms_obtain(&selector->keys, slice_from(rule, MIN(at + 1, rule.length)))->tag |= rights;
    return NULL;
}

static const char *add_channel_pattern(Selector *selector, Slice pattern) {
    if (selector->all_channels) {
        return POINTLESS_PATTERN("allchannels", "resetchannels", "channels");
    }
    if (!acl_is_word(pattern)) return ACL_BAD_SYNTAX;
    terms_obtain(&selector->channels, pattern);
    return NULL;
}

static int by_tag(const void *a, const void *b) {
    unsigned x = ((const Term *)a)->tag, y = ((const Term *)b)->tag;
    return (x > y) - (x < y);
}

/* Numbers apart by commas. They replace the earlier ones. */
static const char *set_databases(Selector *selector, Slice list) {
    Terms *databases = &selector->databases;
    terms_clear(databases);
    selector->all_databases = false;
    for (size_t start = 0, end; start <= list.length; start = end + 1) {
        for (end = start; end < list.length && list.data[end] != ',';) end++;
        Slice number = {list.data + start, end - start};
        bool negative = slice_has_prefix(number, S("-"));
        uint64_t db;
        if (!parse_uint64(slice_from(number, negative), &db)) return ACL_BAD_SYNTAX;
        if (negative || db > INT32_MAX) return "The provided database ID is out of range";
        terms_obtain(databases, INTEGER_TEXT((int64_t)db))->tag = (unsigned)db;
    }
    qsort(databases->items, databases->count, sizeof(Term), by_tag);
    return NULL;
}

/* Rules about commands. */

unsigned acl_category_named(Slice name) {
    for (unsigned bit = 0; acl_category_names[bit]; bit++) {
        if (slice_is(name, acl_category_names[bit])) return 1U << bit;
    }
    return 0;
}

static void set_command(Selector *selector, const Command *command, bool allowed) {
    uint64_t *word = &selector->commands[command->id / 64];
    uint64_t bit = (uint64_t)1 << (command->id % 64);
    *word = allowed ? *word | bit : *word & ~bit;
    Terms *exceptions = &selector->first_arguments;
    for (size_t i = exceptions->count; i-- > 0;) {
        if (exceptions->items[i].tag == command->id)
            terms_remove(exceptions, &exceptions->items[i]);
    }
}

static void set_all_commands(Selector *selector, bool allowed) {
    memset(selector->commands, allowed ? UINT8_MAX : 0, sizeof selector->commands);
    selector->from_all_commands = allowed;
    terms_clear(&selector->command_rules);
    terms_clear(&selector->first_arguments);
}

static const char *set_category(Selector *selector, Slice name, bool allowed) {
    unsigned category = acl_category_named(name);
    for (size_t id = 0; id < command_count(); id++) {
        if (command_at(id)->categories & category) set_command(selector, command_at(id), allowed);
    }
    return category || slice_is(name, "array") ? NULL : UNKNOWN_NAME; /* one of Redis's */
}

static const char *allow_first_argument(Selector *selector, Slice name) {
    const char *bar = memrchr(name.data, '|', name.length);
    const Command *command =
        bar ? command_find_own(slice_head(name, (size_t)(bar - name.data))) : NULL;
    if (!command) return UNKNOWN_NAME;
    if (command->parent) return "Allowing first-arg of a subcommand is not supported";
    if (bar == name.data + name.length - 1 || !acl_is_word(name)) return ACL_BAD_SYNTAX;
    if (command->subcommand_count) return UNKNOWN_NAME;
    terms_obtain(&selector->first_arguments, name)->tag = command->id;
    return NULL;
}

static const char *set_named(Selector *selector, Slice name, bool allowed) {
    if (slice_has_prefix(name, S("@"))) return set_category(selector, slice_from(name, 1), allowed);
    const Command *command = command_find_own(name);
    if (!command && command_is_foreign(name) && acl_is_word(name)) return NULL;
    if (!command) return allowed ? allow_first_argument(selector, name) : UNKNOWN_NAME;
    set_command(selector, command, allowed);
    for (size_t i = 0; i < command->subcommand_count; i++) {
        set_command(selector, command->subcommands[i], allowed);
    }
    return NULL;
}

/* A rule overrides earlier ones about the same name and its subcommands, so those are dropped. */
static void remember_rule(Terms *rules, char sign, Slice name) {
    for (size_t i = rules->count; i-- > 0;) {
        Slice old = rules->items[i].text;
        if (!slice_has_prefix(old, name)) continue;
        if (old.length == name.length || old.data[name.length] == '|') {
            terms_remove(rules, &rules->items[i]);
        }
    }
    terms_append(rules, name)->tag = (unsigned char)sign;
}

static const char *add_command_rule(Selector *selector, Slice rule) {
    Buffer name = {0};
    for (size_t i = 1; i < rule.length; i++) buffer_append_byte(&name, ascii_lower(rule.data[i]));
    const char *reason = set_named(selector, buffer_slice(&name), rule.data[0] == '+');
    if (!reason) remember_rule(&selector->command_rules, rule.data[0], buffer_slice(&name));
    buffer_free(&name);
    return reason;
}

/* Applies a rule that grants all of one kind, or none. Returns false if it is no such rule. */
static bool apply_sweeping(Selector *selector, Slice rule) {
    bool all;
    if ((all = slice_is(rule, "allkeys") || slice_is(rule, "~*")) || slice_is(rule, "resetkeys")) {
        selector->all_keys = all;
        terms_clear(&selector->keys);
    } else if ((all = slice_is(rule, "allchannels") || slice_is(rule, "&*")) ||
               slice_is(rule, "resetchannels")) {
        selector->all_channels = all;
        terms_clear(&selector->channels);
    } else if (slice_is(rule, "alldbs") || slice_is(rule, "resetdbs")) {
        selector->all_databases = slice_is(rule, "alldbs");
        terms_clear(&selector->databases);
    } else if (slice_is(rule, "allcommands") || slice_is(rule, "+@all")) {
        set_all_commands(selector, true);
    } else if (slice_is(rule, "nocommands") || slice_is(rule, "-@all")) {
        set_all_commands(selector, false);
    } else {
        return false;
    }
    return true;
}

const char *selector_apply(Selector *selector, Slice rule) {
    const Slice databases = S("db=");
    if (apply_sweeping(selector, rule)) return NULL;
    if (slice_equal_nocase(slice_head(rule, databases.length), databases)) {
        return set_databases(selector, slice_from(rule, databases.length));
    }
    switch (rule.length ? rule.data[0] : '\0') {
    case '~':
    case '%': return add_key_pattern(selector, rule);
    case '&': return add_channel_pattern(selector, slice_from(rule, 1));
    case '+':
    case '-': return add_command_rule(selector, rule);
    default: return ACL_BAD_SYNTAX;
    }
}

/* Descriptions. */

void selector_describe_commands(const Selector *selector, Buffer *out) {
    buffer_append(out, selector->from_all_commands ? S("+@all") : S("-@all"));
    for (size_t i = 0; i < selector->command_rules.count; i++) {
        const Term *rule = &selector->command_rules.items[i];
        buffer_printf(out, " %c%s", (char)rule->tag, rule->text.data);
    }
}

void selector_describe_keys(const Selector *selector, Buffer *out) {
    static const char *const markers[] = {
        [MAY_READ] = "%R~", [MAY_WRITE] = "%W~", [MAY_READ_AND_WRITE] = "~"};
    /* No pattern may follow "~*", however it came about. */
    const Term *star = terms_find(&selector->keys, S("*"));
    if (selector->all_keys || (star && star->tag == MAY_READ_AND_WRITE)) {
        buffer_append(out, S("~*"));
        return;
    }
    for (size_t i = 0; i < selector->keys.count; i++) {
        const Term *pattern = &selector->keys.items[i];
        buffer_printf(out, "%s%s%s", i ? " " : "", markers[pattern->tag], pattern->text.data);
    }
}

void selector_describe_channels(const Selector *selector, Buffer *out) {
    if (selector->all_channels) buffer_append(out, S("&*"));
    for (size_t i = 0; i < selector->channels.count; i++) {
        buffer_printf(out, "%s&%s", i ? " " : "", selector->channels.items[i].text.data);
    }
}

void selector_describe_databases(const Selector *selector, Buffer *out) {
    if (selector->all_databases) buffer_append(out, S("alldbs"));
    for (size_t i = 0; i < selector->databases.count; i++) {
        buffer_printf(out, "%s%s", i ? "," : "db=", selector->databases.items[i].text.data);
    }
}

void selector_describe(const Selector *selector, Buffer *out) {
    selector_describe_keys(selector, out);
    if (selector->all_keys || selector->keys.count) buffer_append_byte(out, ' ');
    if (!selector->all_channels) buffer_append(out, S("resetchannels "));
    selector_describe_channels(selector, out);
    if (selector->all_channels || selector->channels.count) buffer_append_byte(out, ' ');
    if (!selector->all_databases && !selector->databases.count) buffer_append(out, S("resetdbs"));
    selector_describe_databases(selector, out);
    buffer_append_byte(out, ' ');
    selector_describe_commands(selector, out);
}
