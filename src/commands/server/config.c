/* CONFIG: reading and changing settings while the server runs. */
#include "acl/access.h"
#include "acl/file.h"
#include "base/glob.h"
#include "base/log.h"
#include "commands/common/arguments.h"
#include "config/access.h"
#include "config/file.h"
#include "config/general.h"
#include "config/rewrite.h"
#include "config/setting.h"
#include "dispatch/admission.h"
#include "persist/loading.h"
#include "stats/commands.h"
#include "stats/slots.h"

/* Adds the setting under this name if a pattern asks for it. Returns whether it did. */
static bool reply_if_wanted(Call *call, const Setting *setting, const char *name) {
    for (size_t i = 2; name && i < call->argc; i++) {
        Slice pattern = call->argv[i];
        if (!glob_match_nocase(pattern, slice_of(name))) continue;
        Buffer value = {0};
        setting_print(setting, &value);
        reply_bulk(call->reply, glob_is_literal(pattern) ? pattern : slice_of(name));
        reply_bulk(call->reply, buffer_slice(&value));
        buffer_free(&value);
        return true;
    }
    return false;
}

static void config_get(Call *call) {
    ReplyGap header = reply_leave_gap(call->reply);
    size_t pairs = 0;
    for (size_t i = 0; i < setting_count(); i++) {
        const Setting *setting = setting_at(i);
        pairs += reply_if_wanted(call, setting, setting->name);
        pairs += reply_if_wanted(call, setting, setting->alias);
    }
    reply_fill_map(call->reply, header, pairs);
}

typedef struct Change {
    const Setting *setting;
    Slice name, value;
    Buffer former;
    SettingApply applied; /* what has put it into effect, if anything */
} Change;

static bool refuse(Call *call, const Change *change, const char *reason) {
    reply_errorf(call->reply, "ERR CONFIG SET failed (possibly related to argument '%.*s') - %s",
                 SLICE_PRINT(change->name), reason);
    return false;
}

static bool check_change(Call *call, const Change *changes, size_t index) {
    const Change *change = &changes[index];
    const Setting *setting = change->setting;
    if (!setting) {
        reply_errorf(call->reply,
                     "ERR Unknown option or number of arguments for CONFIG SET - '%.*s'",
                     SLICE_PRINT(change->name));
        return false;
    }
    if (setting->traits & SETTING_IMMUTABLE)
        return refuse(call, change, "can't set immutable config");
    if ((setting->traits & SETTING_PROTECTED) &&
        !admission_permits(general_settings.protected_settings, call->client)) {
        return refuse(call, change, "can't set protected config");
    }
    for (size_t i = 0; i < index; i++) {
        if (changes[i].setting == setting) return refuse(call, change, "duplicate parameter");
    }
    return true;
}

/* Restores the first `count` values, and has those that took effect do so again. */
static void undo(const Change *changes, size_t count) {
    for (size_t i = 0; i < count; i++) {
        setting_parse(changes[i].setting, buffer_slice(&changes[i].former));
    }
    for (size_t i = 0; i < count; i++) {
        if (changes[i].applied) changes[i].applied();
    }
}

static bool store_changes(Call *call, Change *changes, size_t count) {
    for (size_t i = 0; i < count; i++) {
        setting_print(changes[i].setting, &changes[i].former);
        const char *reason = setting_parse(changes[i].setting, changes[i].value);
        if (!reason) continue;
        refuse(call, &changes[i], reason);
        undo(changes, i);
        return false;
    }
    return true;
}

static bool has_run(const Change *changes, size_t count, SettingApply apply) {
    for (size_t i = 0; i < count; i++) {
        if (changes[i].applied == apply) return true;
    }
    return false;
}

/* `round` is SETTING_APPLIED_LAST or zero. Settings that share an applier run it once. */
static bool apply_changes(Call *call, Change *changes, size_t count, unsigned round) {
    for (Change *change = changes; change < changes + count; change++) {
        const Setting *setting = change->setting;
        SettingApply apply = setting_applier(setting);
        if (!apply || (setting->traits & SETTING_APPLIED_LAST) != round ||
            (!(setting->traits & SETTING_REREAD) &&
             setting_prints_as(setting, buffer_slice(&change->former))) ||
            has_run(changes, count, apply)) {
            continue;
        }
        change->applied = apply;
        const char *reason = apply();
        if (!reason) continue;
        refuse(call, change, reason);
        undo(changes, count);
        return false;
    }
    return true;
}

/* All values are stored before any takes effect, since some only make sense together. */
static bool make_changes(Call *call, Change *changes, size_t count) {
    if (!store_changes(call, changes, count) || !apply_changes(call, changes, count, 0) ||
        !apply_changes(call, changes, count, SETTING_APPLIED_LAST)) {
        return false;
    }
    bool any_ignored = false;
    for (size_t i = 0; i < count; i++) {
        config_origin(changes[i].setting->name)->sources |= FROM_CLIENT;
        any_ignored |= (changes[i].setting->traits & SETTING_NO_EFFECT) != 0;
    }
    if (any_ignored) config_report_ignored();
    return true;
}

static void config_set(Call *call) {
    size_t count = (call->argc - 2) / 2;
    Change *changes = mem_alloc_zeroed(count * sizeof *changes);
    for (size_t i = 0; i < count; i++) {
        const Slice *pair = &call->argv[2 + 2 * i];
        changes[i] = (Change){setting_find(pair[0]), pair[0], pair[1]};
        if (changes[i].setting && (changes[i].setting->traits & SETTING_SECRET))
            call_hide(call, 3 + 2 * i);
    }
    bool good = call->argc % 2 == 0 || call_fail(call, ERROR_SYNTAX);
    for (size_t i = 0; good && i < count; i++) good = check_change(call, changes, i);
    loading_pause_readers();
    if (good && make_changes(call, changes, count)) reply_ok(call->reply);
    loading_resume_readers();
    for (size_t i = 0; i < count; i++) buffer_free(&changes[i].former);
    mem_free(changes);
}

/* The default user gets a line only where requirepass can't describe it, since such a line would
 * override whatever requirepass is later edited to. */
static void write_users(Buffer *out) {
    bool omits_default =
        access_default_is_implied() && !(config_origin("user")->sources & FROM_INCLUDE);
    acl_write_lines(access_users(), omits_default ? S("default") : S(""), out);
}

static void config_rewrite_file(Call *call) {
    if (!*config_file_path()) {
        reply_error(call->reply, "ERR The server is running without a config file");
        return;
    }
    Buffer users = {0};
    if (!*access_settings.file) write_users(&users);
    const char *reason = config_rewrite(buffer_slice(&users));
    if (reason) {
        log_warning("Can't rewrite %s: %s", config_file_path(), reason);
        reply_errorf(call->reply, "ERR Rewriting config file: %s", reason);
    } else {
        log_notice("Rewrote %s", config_file_path());
        reply_ok(call->reply);
    }
    buffer_free(&users);
}

static void config_resetstat(Call *call) {
    stats_reset();
    slot_stats_reset_all();
    reply_ok(call->reply);
}

/* clang-format off */
#define EVERYWHERE TIP_ROUTE("all_nodes", "all_succeeded")

static Command rows[] = {
    CONTAINER_ROW("config", "2.0.0", "Reads and changes settings."),
    {.name = "config|get", .run = config_get, .arity = -3, .since = "2.0.0",
     .syntax = "pattern ...",
     .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_ANYTIME | CMD_EXCLUSIVE,
     .summary = "Shows the settings whose names match."},
    {.name = "config|set", .run = config_set, .arity = -4, .since = "2.0.0",
     .syntax = "<name value> ...",
     .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_ANYTIME | CMD_EXCLUSIVE,
     .summary = "Changes all of these settings, or none.", .tips = EVERYWHERE},
    {.name = "config|rewrite", .run = config_rewrite_file, .arity = 2, .since = "2.8.0",
     .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_ANYTIME | CMD_EXCLUSIVE,
     .summary = "Brings the config file up to date, keeping its comments.", .tips = EVERYWHERE},
    {.name = "config|resetstat", .run = config_resetstat, .arity = 2, .since = "2.0.0",
     .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_ANYTIME | CMD_EXCLUSIVE,
     .summary = "Starts INFO's statistics again from zero.", .tips = EVERYWHERE},
    HELP_ROW("config", 0, "5.0.0"),
};
/* clang-format on */
COMMAND_FAMILY("server", rows);
