/* COMMAND: the command table, as clients and proxies read it. */
#include "base/glob.h"
#include "commands/common/arguments.h"
#include "commands/common/syntax.h"
#include "config/setting.h"

static const char *const flag_names[] = {
    "write",    "readonly",     "denyoom",           "admin",
    "pubsub",   "noscript",     "blocking",          "loading",
    "stale",    "skip_monitor", "skip_commandlog",   "asking",
    "fast",     "no_auth",      "no_mandatory_keys", "no_async_loading",
    "no_multi", "movablekeys",  "allow_busy",        NULL,
};

static const char *const use_names[] = {
    "RO",     "RW",     "OW",      "RM",         "access",         "update",
    "insert", "delete", "not_key", "incomplete", "variable_flags", NULL,
};

static void reply_bits(Reply *reply, unsigned bits, const char *prefix, const char *const *names) {
    ReplyGap header = reply_leave_gap(reply);
    size_t count = 0;
    for (size_t bit = 0; names[bit]; bit++) {
        if (!(bits >> bit & 1)) continue;
        reply_raw(reply, slice_of(prefix));
        reply_raw(reply, slice_of(names[bit]));
        reply_raw(reply, S("\r\n"));
        count++;
    }
    reply_fill_set(reply, header, count);
}

static void reply_number(Reply *reply, const char *name, int64_t value) {
    reply_text(reply, name);
    reply_integer(reply, value);
}

static void reply_step(Reply *reply, const char *step, const char *type, size_t fields) {
    reply_text(reply, step);
    reply_map(reply, 2);
    reply_text(reply, "type");
    reply_text(reply, type);
    reply_text(reply, "spec");
    reply_map(reply, fields);
}

static void reply_spec(Reply *reply, const KeySpec *spec) {
    reply_map(reply, 3);
    reply_text(reply, "flags");
    reply_bits(reply, spec->use, "+", use_names);
    if (spec->kind == KEYS_UNKNOWN) {
        reply_step(reply, "begin_search", "unknown", 0);
        reply_step(reply, "find_keys", "unknown", 0);
        return;
    }
    reply_step(reply, "begin_search", spec->keyword ? "keyword" : "index", spec->keyword ? 2 : 1);
    if (spec->keyword) {
        reply_text(reply, "keyword");
        reply_text(reply, spec->keyword);
    }
    reply_number(reply, spec->keyword ? "startfrom" : "index", spec->start);
    if (spec->kind == KEYS_COUNTED) {
        reply_step(reply, "find_keys", "keynum", 3);
        reply_number(reply, "keynumidx", 0);
        reply_number(reply, "firstkey", 1);
        reply_number(reply, "keystep", spec->step);
    } else {
        reply_step(reply, "find_keys", "range", 3);
        reply_number(reply, "lastkey", spec->last);
        reply_number(reply, "keystep", spec->step);
        reply_number(reply, "limit", spec->share);
    }
}

/* The first key, last key and step of old, which cover the fixed specs that adjoin. */
static void reply_key_range(Reply *reply, const KeySpec *specs) {
    int first = 0, last = 0, step = 0;
    for (const KeySpec *spec = specs; spec < specs + MOST_KEY_SPECS; spec++) {
        if (!keyspec_is_fixed(spec) || (first && spec->start != last + 1)) continue;
        first = first ? first : spec->start;
        last = spec->last < 0 ? spec->last : spec->start + spec->last;
        step = spec->step;
    }
    reply_integer(reply, first);
    reply_integer(reply, last);
    reply_integer(reply, step);
}

static void reply_tips(Reply *reply, const char *tips) {
    ReplyGap header = reply_leave_gap(reply);
    size_t count = 0;
    for (Slice tip; tips && setting_next_word(&tips, &tip); count++) reply_bulk(reply, tip);
    reply_fill_set(reply, header, count);
}

static void reply_info(Reply *reply, const Command *command) {
    reply_array(reply, 10);
    reply_text(reply, command->name);
    reply_integer(reply, command->arity);
    reply_bits(reply, command->flags, "+", flag_names);
    reply_key_range(reply, command->keys);
    reply_bits(reply, command->categories, "+@", acl_category_names);
    reply_tips(reply, command->tips);
    size_t specs = 0;
    while (specs < MOST_KEY_SPECS && command->keys[specs].kind != KEYS_NONE) specs++;
    reply_set(reply, specs);
    for (size_t i = 0; i < specs; i++) reply_spec(reply, &command->keys[i]);
    (command->subcommand_count ? reply_array : reply_set)(reply, command->subcommand_count);
    for (size_t i = 0; i < command->subcommand_count; i++)
        reply_info(reply, command->subcommands[i]);
}

static void reply_docs(Reply *reply, const Command *command) {
    bool deprecated = command->deprecated;
    reply_text(reply, command->name);
    reply_map(reply, 3 + deprecated + (*command->syntax != '\0') + (command->subcommand_count > 0));
    const char *const texts[] = {"summary",      command->summary, "since",
                                 command->since, "group",          command->group};
    for (size_t i = 0; i < COUNT_OF(texts); i++) reply_text(reply, texts[i]);
    if (deprecated) {
        reply_text(reply, "doc_flags");
        reply_set(reply, 1);
        reply_status(reply, "deprecated");
    }
    if (*command->syntax) {
        reply_text(reply, "arguments");
        reply_syntax(reply, command->syntax);
    }
    if (!command->subcommand_count) return;
    reply_text(reply, "subcommands");
    reply_map(reply, command->subcommand_count);
    for (size_t i = 0; i < command->subcommand_count; i++)
        reply_docs(reply, command->subcommands[i]);
}

static bool is_top_level(const Command *command) {
    return !command->parent && !command_is_withdrawn(command);
}

static size_t count_top_level(void) {
    size_t count = 0;
    for (size_t id = 0; id < command_count(); id++) count += is_top_level(command_at(id));
    return count;
}

static void describe_top_level(Reply *reply, void (*describe)(Reply *, const Command *)) {
    for (size_t id = 0; id < command_count(); id++) {
        if (is_top_level(command_at(id))) describe(reply, command_at(id));
    }
}

static void info(Call *call) {
    reply_array(call->reply, call->argc > 2 ? call->argc - 2 : count_top_level());
    if (call->argc <= 2) describe_top_level(call->reply, reply_info);
    for (size_t i = 2; i < call->argc; i++) {
        const Command *command = command_find_full(call->argv[i]);
        if (command) {
            reply_info(call->reply, command);
        } else {
            reply_null(call->reply);
        }
    }
}

static void docs(Call *call) {
    ReplyGap header = reply_leave_gap(call->reply);
    size_t pairs = call->argc == 2 ? count_top_level() : 0;
    if (call->argc == 2) describe_top_level(call->reply, reply_docs);
    for (size_t i = 2; i < call->argc; i++) {
        const Command *command = command_find_full(call->argv[i]);
        if (command) reply_docs(call->reply, command);
        pairs += command != NULL;
    }
    reply_fill_map(call->reply, header, pairs);
}

static void count(Call *call) {
    reply_integer(call->reply, (int64_t)count_top_level());
}

static bool passes_filter(const Command *command, Slice filter, Slice value) {
    if (slice_is(filter, "pattern")) return glob_match_nocase(value, slice_of(command->name));
    for (size_t bit = 0; slice_is(filter, "aclcat") && acl_category_names[bit]; bit++) {
        if (slice_is(value, acl_category_names[bit])) return command->categories >> bit & 1;
    }
    return false;
}

static void list(Call *call) {
    const Slice *argv = call->argv;
    bool filtered = call->argc == 5 && slice_is(argv[2], "filterby") &&
                    (slice_is(argv[3], "module") || slice_is(argv[3], "aclcat") ||
                     slice_is(argv[3], "pattern"));
    if (call->argc > 2 && !filtered) {
        reply_error(call->reply, ERROR_SYNTAX);
        return;
    }
    ReplyGap header = reply_leave_gap(call->reply);
    size_t listed = 0;
    for (size_t id = 0; id < command_count(); id++) {
        if (command_is_withdrawn(command_at(id))) continue;
        if (filtered && !passes_filter(command_at(id), argv[3], argv[4])) continue;
        reply_text(call->reply, command_at(id)->name);
        listed++;
    }
    reply_fill_array(call->reply, header, listed);
}

static void count_key(Slice key, unsigned use, void *keys) {
    ++*(size_t *)keys;
}

static void reply_key(Slice key, unsigned use, void *reply) {
    reply_bulk(reply, key);
}

static void reply_key_and_use(Slice key, unsigned use, void *reply) {
    reply_array(reply, 2);
    reply_bulk(reply, key);
    reply_bits(reply, use & ~(unsigned)(USE_INCOMPLETE | USE_VARIABLE), "+", use_names);
}

static void reply_keys(Call *call, KeyVisit visit) {
    const Slice *argv = call->argv + 2;
    size_t argc = call->argc - 2, keys = 0;
    const Command *command = command_resolve(argv, argc);
    if (!command) {
        reply_error(call->reply, "ERR Invalid command specified");
    } else if (command->keys[0].kind == KEYS_NONE || (command->keys[0].use & USE_NOT_KEY)) {
        reply_error(call->reply, "ERR The command has no key arguments");
    } else if (!command_accepts(command, argc)) {
        reply_error(call->reply, "ERR Invalid number of arguments specified for command");
    } else if (command_visit_keys(command, argv, argc, count_key, &keys) && keys) {
        reply_array(call->reply, keys);
        command_visit_keys(command, argv, argc, visit, call->reply);
    } else if (command->flags & CMD_NO_MANDATORY_KEYS) {
        reply_array(call->reply, 0);
    } else {
        reply_error(call->reply, "ERR Invalid arguments specified for command");
    }
}

static void getkeys(Call *call) {
    reply_keys(call, reply_key);
}

static void getkeysandflags(Call *call) {
    reply_keys(call, reply_key_and_use);
}

/* clang-format off */
static Command rows[] = {
    {.name = "command", .run = info, .arity = -1, .since = "2.8.13",
     .flags = CMD_ANYTIME, .categories = ACL_CONNECTION,
     .summary = "Describes every command.", .tips = TIP_UNORDERED},
    {.name = "command|info", .run = info, .arity = -2, .since = "2.8.13", .syntax = "[name ...]",
     .flags = CMD_ANYTIME, .categories = ACL_CONNECTION,
     .summary = "Gives the arity, flags and key positions of commands.", .tips = TIP_UNORDERED},
    {.name = "command|docs", .run = docs, .arity = -2, .since = "7.0.0", .syntax = "[name ...]",
     .flags = CMD_ANYTIME, .categories = ACL_CONNECTION,
     .summary = "Gives the summaries and arguments of commands.", .tips = TIP_UNORDERED},
    {.name = "command|count", .run = count, .arity = 2, .since = "2.8.13",
     .flags = CMD_ANYTIME, .categories = ACL_CONNECTION,
     .summary = "Counts the commands."},
    {.name = "command|list", .run = list, .arity = -2, .since = "7.0.0",
     .syntax = "[FILTERBY <MODULE name|ACLCAT category|PATTERN pattern>]",
     .flags = CMD_ANYTIME, .categories = ACL_CONNECTION,
     .summary = "Lists the commands' names.", .tips = TIP_UNORDERED},
    {.name = "command|getkeys", .run = getkeys, .arity = -3, .since = "2.8.13",
     .syntax = "command [argument ...]",
     .flags = CMD_ANYTIME, .categories = ACL_CONNECTION,
     .summary = "Picks the keys out of a command."},
    {.name = "command|getkeysandflags", .run = getkeysandflags, .arity = -3, .since = "7.0.0",
     .syntax = "command [argument ...]",
     .flags = CMD_ANYTIME, .categories = ACL_CONNECTION,
     .summary = "Picks the keys out of a command, with what it does to each."},
    HELP_ROW("command", ACL_CONNECTION, "5.0.0"),
};
/* clang-format on */
COMMAND_FAMILY("server", rows);
