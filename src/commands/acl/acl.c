/* ACL: managing users, and asking what they may do. */
#include "acl/access.h"
#include "acl/file.h"
#include "acl/log.h"
#include "base/log.h"
#include "base/random.h"
#include "commands/common/arguments.h"
#include "config/access.h"
#include "config/textfile.h"

enum { USUAL_PASSWORD_BITS = 256, MOST_PASSWORD_BITS = 4096, USUAL_LOG_ENTRIES = 10 };

static void hide_from(Call *call, size_t first) {
    for (size_t i = first; i < call->argc; i++) call_hide(call, i);
}

static void reply_rule_error(Reply *reply, const RuleError *error) {
    Slice rule = buffer_slice(&error->rule);
    if (error->unclosed) {
        reply_errorf(reply, "ERR %s starting at '%.*s'.", error->reason, SLICE_PRINT(rule));
    } else {
        reply_errorf(reply, "ERR Error in ACL SETUSER modifier '%.*s': %s", SLICE_PRINT(rule),
                     error->reason);
    }
}

/* The rules are tried on a copy, so a bad one changes nothing. */
static void acl_setuser(Call *call) {
    hide_from(call, 2);
    Slice name = call->argv[2];
    const char *fault = user_name_fault(name);
    if (fault) {
        reply_errorf(call->reply, "ERR %s", fault);
        return;
    }
    const User *user = map_find(access_users(), name);
    Profile profile = user ? profile_copy(&user->profile) : profile_new();
    RuleError error;
    if (profile_apply(&profile, call->argv + 3, call->argc - 3, &error)) {
        access_put_user(name, profile);
        reply_ok(call->reply);
    } else {
        reply_rule_error(call->reply, &error);
        buffer_free(&error.rule);
        profile_free(&profile);
    }
}

static void acl_deluser(Call *call) {
    hide_from(call, 2);
    for (size_t i = 2; i < call->argc; i++) {
        if (!slice_equal(call->argv[i], S("default"))) continue;
        reply_error(call->reply, "ERR The 'default' user cannot be removed");
        return;
    }
    int64_t deleted = 0;
    for (size_t i = 2; i < call->argc; i++) deleted += access_delete_user(call->argv[i]);
    reply_integer(call->reply, deleted);
}

static const struct {
    const char *name;
    void (*describe)(const Selector *selector, Buffer *out);
} selector_fields[] = {
    {"commands", selector_describe_commands},
    {"keys", selector_describe_keys},
    {"channels", selector_describe_channels},
    {"databases", selector_describe_databases},
};

static void reply_selector_fields(Reply *reply, const Selector *selector) {
    for (size_t i = 0; i < COUNT_OF(selector_fields); i++) {
        Buffer rules = {0};
        selector_fields[i].describe(selector, &rules);
        reply_text(reply, selector_fields[i].name);
        reply_bulk(reply, buffer_slice(&rules));
        buffer_free(&rules);
    }
}

static void reply_profile(Reply *reply, const Profile *profile) {
    const char *flags[MOST_PROFILE_FLAGS];
    size_t flag_count = profile_flags(profile, flags);
    reply_map(reply, 3 + COUNT_OF(selector_fields));
    reply_text(reply, "flags");
    reply_set(reply, flag_count);
    for (size_t i = 0; i < flag_count; i++) reply_text(reply, flags[i]);

    reply_text(reply, "passwords");
    reply_array(reply, profile->passwords.count);
    for (size_t i = 0; i < profile->passwords.count; i++) {
        reply_bulk(reply, profile->passwords.items[i].text);
    }

    reply_selector_fields(reply, &profile->selectors[0]);
    reply_text(reply, "selectors");
    reply_array(reply, profile->selector_count - 1);
    for (size_t i = 1; i < profile->selector_count; i++) {
        reply_map(reply, COUNT_OF(selector_fields));
        reply_selector_fields(reply, &profile->selectors[i]);
    }
}

static void acl_getuser(Call *call) {
    hide_from(call, 2);
    const User *user = map_find(access_users(), call->argv[2]);
    if (user) {
        reply_profile(call->reply, &user->profile);
    } else {
        reply_null(call->reply);
    }
}

static void reply_each_user(Reply *reply, void (*describe)(const User *user, Buffer *out)) {
    const User **users = users_sorted(access_users());
    reply_array(reply, map_count(access_users()));
    for (size_t i = 0; users[i]; i++) {
        Buffer text = {0};
        describe(users[i], &text);
        reply_bulk(reply, buffer_slice(&text));
        buffer_free(&text);
    }
    mem_free(users);
}

static void append_name(const User *user, Buffer *out) {
    buffer_append(out, user->entry.name);
}

static void acl_users(Call *call) {
    reply_each_user(call->reply, append_name);
}

static void acl_list(Call *call) {
    reply_each_user(call->reply, user_describe);
}

static void acl_whoami(Call *call) {
    reply_text(call->reply, access_user_name(call->client));
}

static void reply_categories(Reply *reply) {
    size_t count = 0;
    while (acl_category_names[count]) count++;
    reply_array(reply, count);
    for (size_t i = 0; i < count; i++) reply_text(reply, acl_category_names[i]);
}

static void reply_category(Reply *reply, Slice name) {
    unsigned category = acl_category_named(name);
    if (!category) {
        reply_errorf(reply, "ERR Unknown category '%.*s'", SLICE_PRINT(slice_head(name, 128)));
        return;
    }
    ReplyGap header = reply_leave_gap(reply);
    size_t count = 0;
    for (size_t id = 0; id < command_count(); id++) {
        if (!(command_at(id)->categories & category)) continue;
        reply_text(reply, command_at(id)->name);
        count++;
    }
    reply_fill_array(reply, header, count);
}

static void acl_cat(Call *call) {
    if (call->argc > 3) {
        call_fail_subcommand(call);
    } else if (call->argc == 3) {
        reply_category(call->reply, call->argv[2]);
    } else {
        reply_categories(call->reply);
    }
}

static void acl_genpass(Call *call) {
    int64_t bits = USUAL_PASSWORD_BITS;
    if (call->argc > 3) {
        call_fail_subcommand(call);
        return;
    }
    if (call->argc == 3 && !arg_integer(call, call->argv[2], &bits)) return;
    if (bits < 1 || bits > MOST_PASSWORD_BITS) {
        reply_error(call->reply, "ERR ACL GENPASS argument must be the number of bits for the "
                                 "output password, a positive number up to 4096");
        return;
    }
    char digits[MOST_PASSWORD_BITS / 4 + 1];
    random_secure_hex(digits, ((size_t)bits + 3) / 4);
    reply_text(call->reply, digits);
}

static void acl_log(Call *call) {
    int64_t most = USUAL_LOG_ENTRIES;
    if (call->argc > 3) {
        call_fail_subcommand(call);
    } else if (call->argc == 3 && slice_is(call->argv[2], "reset")) {
        acl_log_trim(0);
        reply_ok(call->reply);
    } else if (call->argc == 2 || arg_integer(call, call->argv[2], &most)) {
        acl_log_reply(call->reply, (size_t)MAX(most, 0));
    }
}

static void reply_refusal(Reply *reply, const User *user, const Refusal *refusal) {
    static const char *const around[][2] = {
        [DENIED_DATABASE] = {"access database ", ""},
        [DENIED_COMMAND] = {"run the '", "' command"},
        [DENIED_KEY] = {"access the '", "' key"},
        [DENIED_CHANNEL] = {"access the '", "' channel"},
    };
    Buffer text = {0};
    buffer_printf(&text, "User %s has no permissions to %s", user->label,
                  around[refusal->denial][0]);
    buffer_append(&text, refusal->object);
    buffer_append(&text, slice_of(around[refusal->denial][1]));
    reply_bulk(reply, buffer_slice(&text));
    buffer_free(&text);
}

static void acl_dryrun(Call *call) {
    hide_from(call, 4); /* the command may be one that carries a password */
    const User *user = map_find(access_users(), call->argv[2]);
    Attempt attempt = {.argv = call->argv + 3, .argc = call->argc - 3, .db = call->scope->db};
    attempt.command = command_resolve(attempt.argv, attempt.argc);
    Refusal refusal;
    if (!user) {
        reply_errorf(call->reply, "ERR User '%.*s' not found", SLICE_PRINT(call->argv[2]));
    } else if (!attempt.command) {
        reply_errorf(call->reply, "ERR Command '%.*s' not found", SLICE_PRINT(call->argv[3]));
    } else if (!command_accepts(attempt.command, attempt.argc)) {
        reply_errorf(call->reply, "ERR wrong number of arguments for '%s' command",
                     attempt.command->name);
    } else if (acl_permits(&user->profile, &attempt, &refusal)) {
        reply_ok(call->reply);
    } else {
        reply_refusal(call->reply, user, &refusal);
    }
}

static bool check_has_file(Call *call) {
    return *access_settings.file ||
           call_fail(call, "ERR This instance is not configured to use an ACL file. You may want "
                           "to specify users via the ACL SETUSER command and then issue a CONFIG "
                           "REWRITE (assuming you have a configuration file set) in order to store "
                           "users in the configuration.");
}

static void acl_load(Call *call) {
    if (!check_has_file(call)) return;
    Map users = {0};
    Buffer error = {0};
    if (acl_read_file(access_settings.file, &users, &error)) {
        access_replace_users(&users);
        reply_ok(call->reply);
    } else {
        reply_errorf(call->reply, "ERR %s. No user was changed.", buffer_text(&error));
    }
    users_free(&users);
    buffer_free(&error);
}

static void acl_save(Call *call) {
    if (!check_has_file(call)) return;
    Buffer lines = {0};
    acl_write_lines(access_users(), S(""), &lines);
    const char *reason = textfile_replace(access_settings.file, buffer_slice(&lines));
    if (reason) {
        log_warning("Can't save the users to %s: %s", access_settings.file, reason);
        reply_errorf(call->reply, "ERR There was an error trying to save the ACLs: %s", reason);
    } else {
        reply_ok(call->reply);
    }
    buffer_free(&lines);
}

/* clang-format off */
#define EVERYWHERE TIP_ROUTE("all_nodes", "all_succeeded")

static Command rows[] = {
    CONTAINER_ROW("acl", "6.0.0", "Manages users and their rights."),
    {.name = "acl|setuser", .run = acl_setuser, .arity = -3, .since = "6.0.0",
     .syntax = "username [rule ...]",
     .flags = CMD_NOSCRIPT | CMD_ANYTIME | CMD_ADMIN | CMD_EXCLUSIVE,
     .summary = "Creates or changes a user, by all of these rules or none.", .tips = EVERYWHERE},
    {.name = "acl|deluser", .run = acl_deluser, .arity = -3, .since = "6.0.0",
     .syntax = "username ...",
     .flags = CMD_NOSCRIPT | CMD_ANYTIME | CMD_ADMIN | CMD_EXCLUSIVE,
     .summary = "Deletes users, and closes their connections.", .tips = EVERYWHERE},
    {.name = "acl|getuser", .run = acl_getuser, .arity = 3, .since = "6.0.0", .syntax = "username",
     .flags = CMD_NOSCRIPT | CMD_ANYTIME | CMD_ADMIN,
     .summary = "Shows a user's rules, kind by kind."},
    {.name = "acl|users", .run = acl_users, .arity = 2, .since = "6.0.0",
     .flags = CMD_NOSCRIPT | CMD_ANYTIME | CMD_ADMIN,
     .summary = "Lists the users' names."},
    {.name = "acl|list", .run = acl_list, .arity = 2, .since = "6.0.0",
     .flags = CMD_NOSCRIPT | CMD_ANYTIME | CMD_ADMIN,
     .summary = "Lists the users as lines of an ACL file."},
    {.name = "acl|whoami", .run = acl_whoami, .arity = 2, .since = "6.0.0",
     .flags = CMD_NOSCRIPT | CMD_ANYTIME,
     .summary = "Names this connection's user."},
    {.name = "acl|cat", .run = acl_cat, .arity = -2, .since = "6.0.0", .syntax = "[category]",
     .flags = CMD_NOSCRIPT | CMD_ANYTIME,
     .summary = "Lists the categories, or the commands of one."},
    {.name = "acl|genpass", .run = acl_genpass, .arity = -2, .since = "6.0.0", .syntax = "[bits]",
     .flags = CMD_NOSCRIPT | CMD_ANYTIME,
     .summary = "Makes an unpredictable password, of 256 bits unless told otherwise."},
    {.name = "acl|log", .run = acl_log, .arity = -2, .since = "6.0.0", .syntax = "[count|RESET]",
     .flags = CMD_NOSCRIPT | CMD_ANYTIME | CMD_ADMIN | CMD_EXCLUSIVE,
     .summary = "Shows the latest refusals, or forgets them."},
    {.name = "acl|dryrun", .run = acl_dryrun, .arity = -4, .since = "7.0.0",
     .syntax = "username command [arg ...]",
     .flags = CMD_NOSCRIPT | CMD_ANYTIME | CMD_ADMIN,
     .summary = "Tells whether a user could run a command, without running it."},
    {.name = "acl|load", .run = acl_load, .arity = 2, .since = "6.0.0",
     .flags = CMD_NOSCRIPT | CMD_ANYTIME | CMD_ADMIN | CMD_EXCLUSIVE,
     .summary = "Replaces the users with those of the ACL file, if all of it is valid."},
    {.name = "acl|save", .run = acl_save, .arity = 2, .since = "6.0.0",
     .flags = CMD_NOSCRIPT | CMD_ANYTIME | CMD_ADMIN | CMD_EXCLUSIVE,
     .summary = "Writes the users to the ACL file.", .tips = EVERYWHERE},
    HELP_ROW("acl", 0, "6.0.0"),
};
/* clang-format on */
COMMAND_FAMILY("server", rows);
