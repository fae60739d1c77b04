#include "server/preflight.h"

#include <stdio.h>
#include <stdlib.h>

#include "acl/user.h"
#include "base/integer.h"
#include "call/command.h"
#include "config/setting.h"
#include "resp/header.h"
#include "server/inquiry.h"

enum { TIMEOUT_MS = 10000 };

typedef enum Verdict { REFUSED, UNCHECKED, NOTE, VERDICTS } Verdict;

typedef struct Preflight {
    Stream stream;
    size_t findings[VERDICTS];
    size_t settings, users, commands; /* that were judged */
} Preflight;

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value ? value : "";
}

/* The other server chose some of these bytes, and none may act on the terminal. */
static void print_line(FILE *file, Buffer *line) {
    for (size_t i = 0; i < line->length; i++) {
        unsigned char byte = (unsigned char)line->data[i];
        fprintf(file, byte >= ' ' && byte <= '~' ? "%c" : "\\x%02x", byte);
    }
    fputc('\n', file);
    buffer_free(line);
}

static PRINTF_LIKE(3) void find(Preflight *self, Verdict verdict, const char *format, ...) {
    static const char *const labels[] = {"refused", "unchecked", "note"};
    Buffer line = {0};
    buffer_printf(&line, "%s: ", labels[verdict]);
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&line, format, arguments);
    va_end(arguments);
    print_line(stdout, &line);
    self->findings[verdict]++;
}

static bool fail(const char *action, const char *reason) {
    Buffer line = {0};
    buffer_printf(&line, "brisk-server: can't %s: %s", action, reason);
    print_line(stderr, &line);
    return false;
}

/* Settings. No value is shown, since some are passwords. */

static bool is_listed(const SliceList *pairs, const char *name) {
    for (size_t i = 0; i < pairs->count; i += 2) {
        if (slice_is(pairs->items[i], name)) return true;
    }
    return false;
}

static void judge_settings(Preflight *self, const SliceList *pairs) {
    for (size_t i = 0; i + 1 < pairs->count; i += 2) {
        Slice name = pairs->items[i];
        const Setting *setting = setting_find(name);
        if (setting && !slice_is(name, setting->name) && is_listed(pairs, setting->name)) continue;
        self->settings++;
        /* Taking `dir` means entering it, and it is a folder of the other host. */
        if (setting && setting == setting_find(S("dir"))) continue;
        const char *reason =
            setting ? setting_parse(setting, pairs->items[i + 1]) : "Brisk has no such setting";
        if (reason) {
            find(self, REFUSED, "setting %s: %s", name.data, reason);
        } else if ((setting->traits & SETTING_NO_EFFECT) && !setting_is_default(setting)) {
            find(self, NOTE, "setting %s: accepted, but without effect", name.data);
        }
    }
}

/* Users. */

static void judge_user(Preflight *self, Slice name, const Slice *rules, size_t count) {
    Profile profile = profile_new();
    RuleError fault;
    const char *reason = user_name_fault(name);
    if (reason) {
        find(self, REFUSED, "user %.*s: %s", SLICE_PRINT(name), reason);
    } else if (!profile_apply(&profile, rules, count, &fault)) {
        Slice rule = buffer_slice(&fault.rule);
        if (rule.length && slice_contains(S("#>"), rule.data[0])) rule = S("a password");
        find(self, REFUSED, "user %.*s: %.*s: %s", SLICE_PRINT(name), SLICE_PRINT(rule),
             fault.reason);
        buffer_free(&fault.rule);
    }
    profile_free(&profile);
}

static void judge_users(Preflight *self, const SliceList *lines) {
    for (size_t i = 0; i < lines->count; i++, self->users++) {
        const char *rest = lines->items[i].data;
        SliceList words = {0};
        for (Slice word; setting_next_word(&rest, &word);) slice_list_append(&words, word);
        if (words.count >= 2) judge_user(self, words.items[1], words.items + 2, words.count - 2);
        slice_list_free(&words);
    }
}

/* INFO: the mode, the modules and the commands that have been used. */

/* What follows `start` in the line, up to a comma or colon. Empty if it has no such part. */
static Slice part_after(Slice line, Slice start) {
    const char *found = memmem(line.data, line.length, start.data, start.length);
    if (!found) return S("");
    const char *part = found + start.length;
    return (Slice){part, strcspn(part, ",:\r\n")};
}

static void judge_command(Preflight *self, Slice line) {
    Slice name = part_after(line, S("cmdstat_"));
    uint64_t calls, failures;
    if (!parse_uint64(part_after(line, S(":calls=")), &calls)) return;
    if (!parse_uint64(part_after(line, S(",failed_calls=")), &failures)) failures = 0;
    /* One that always failed, such as a client's probe for cluster mode, is not relied on. */
    if (calls <= failures) return;
    self->commands++;
    const Command *command = command_find_full(name);
    if (!command) {
        find(self, REFUSED, "command %.*s: Brisk has no such command (calls: %llu)",
             SLICE_PRINT(name), (unsigned long long)calls);
    } else if (command->flags & CMD_DEBUGGING) {
        find(self, NOTE, "command %.*s: Brisk has only some of its forms", SLICE_PRINT(name));
    }
}

/* Valkey lists its Lua as a module, and every Redis 8 has vector sets, used or not. */
static void judge_module(Preflight *self, Slice name) {
    if (slice_is(name, "vectorset")) {
        find(self, NOTE, "module vectorset: Brisk can't take a vector set, if there is any");
    } else if (!slice_is(name, "lua")) {
        find(self, REFUSED, "module %.*s: Brisk can't load modules", SLICE_PRINT(name));
    }
}

static void judge_info(Preflight *self, const SliceList *texts) {
    for (const char *rest = texts->count ? texts->items[0].data : ""; *rest;) {
        Slice line = {rest, strcspn(rest, "\r\n")};
        rest += line.length + strspn(rest + line.length, "\r\n");
        if (slice_has_prefix(line, S("cmdstat_"))) {
            judge_command(self, line);
        } else if (slice_has_prefix(line, S("module:"))) {
            judge_module(self, part_after(line, S("name=")));
        } else if (slice_has_prefix(line, S("redis_mode:")) ||
                   slice_has_prefix(line, S("server_mode:"))) {
            Slice mode = part_after(line, S(":"));
            if (!slice_is(mode, "standalone") && !slice_is(mode, "cluster"))
                find(self, REFUSED, "mode %.*s: Brisk has no such mode", SLICE_PRINT(mode));
        }
    }
}

/* The conversation. */

static bool open_link(Preflight *self, const char *host, int port) {
    TlsOptions tls = {.client = {variable("PREFLIGHT_TLS_CERT"), variable("PREFLIGHT_TLS_KEY"),
                                 variable("PREFLIGHT_TLS_KEY_PASS")},
                      .authority_file = variable("PREFLIGHT_TLS_CA"),
                      .authority_folder = "",
                      .protocols = "",
                      .ciphers = "",
                      .ciphersuites = ""};
    Slice wish = slice_of(variable("PREFLIGHT_TLS"));
    if (wish.length && !slice_is(wish, "yes") && !slice_is(wish, "no"))
        return fail("use PREFLIGHT_TLS", "it must be yes or no");
    bool use_tls =
        wish.length ? slice_is(wish, "yes") : *tls.authority_file || *tls.client.certificate;
    if (!*tls.client.key) tls.client.key = tls.client.certificate;
    const char *reason = use_tls ? tls_configure_client(&tls, host) : NULL;
    if (reason) return fail("set up TLS", reason);
    return stream_connect(&self->stream, host, port, use_tls) ||
           fail("connect", self->stream.error);
}

static bool log_in(Preflight *self) {
    Slice user = slice_of(variable("PREFLIGHT_USER"));
    Slice password = slice_of(variable("PREFLIGHT_PASSWORD"));
    if (!user.length && !password.length) return true;
    const Slice request[] = {S("AUTH"), user.length ? user : password, password};
    Answer answer = {0};
    bool good = inquire(&self->stream, request, user.length ? 3 : 2, &answer) ||
                fail("log in", self->stream.error);
    if (good && answer.is_error) {
        /* A server that lacks AUTH repeats its arguments. */
        const char *error = answer.items.items[0].data;
        good = fail("log in", strstr(error, "unknown command") ? "the server has no AUTH" : error);
    }
    answer_free(&answer);
    return good;
}

typedef struct Question {
    const char *subject;
    void (*judge)(Preflight *self, const SliceList *answer);
    size_t argc;
    Slice argv[3];
    const char *if_unknown;
} Question;

static bool ask(Preflight *self, const Question *question) {
    Answer answer = {0};
    bool good = inquire(&self->stream, question->argv, question->argc, &answer) ||
                fail("ask the server", self->stream.error);
    const char *error = good && answer.is_error ? answer.items.items[0].data : "";
    if (slice_has_prefix(slice_of(error), S("NOAUTH"))) {
        good = fail("ask the server", "it needs PREFLIGHT_PASSWORD, and perhaps PREFLIGHT_USER");
    } else if (good && answer.is_error) {
        find(self, UNCHECKED, "%s: %s", question->subject,
             strstr(error, "unknown command") ? question->if_unknown : error);
    } else if (good) {
        question->judge(self, &answer.items);
    }
    answer_free(&answer);
    return good;
}

/* INFO comes first, so that its statistics don't count the other questions. */
static bool ask_everything(Preflight *self) {
    const char *config = variable("PREFLIGHT_CONFIG_COMMAND");
    const Question questions[] = {
        {"commands and modules",
         judge_info,
         2,
         {S("INFO"), S("everything")},
         "the server has no INFO"},
        {"settings",
         judge_settings,
         3,
         {slice_of(*config ? config : "CONFIG"), S("GET"), S("*")},
         "the server has no CONFIG; if it is renamed, give its name in PREFLIGHT_CONFIG_COMMAND"},
        {"users", judge_users, 2, {S("ACL"), S("LIST")}, "the server has no ACL"},
    };
    for (size_t i = 0; i < COUNT_OF(questions); i++) {
        if (!ask(self, &questions[i])) return false;
    }
    return true;
}

PreflightStatus preflight_run(char *const *arguments, int count) {
    uint64_t port;
    if (count != 2 || !parse_uint64(slice_of(arguments[1]), &port) || !port || port > UINT16_MAX) {
        fputs("brisk-server: --preflight takes a host and a port from 1 to 65535\n", stderr);
        return PREFLIGHT_FAILED;
    }
    headers_init();
    commands_init();
    Preflight self = {.stream.timeout_ms = TIMEOUT_MS};
    bool asked =
        open_link(&self, arguments[0], (int)port) && log_in(&self) && ask_everything(&self);
    stream_close(&self.stream);
    if (!asked) return PREFLIGHT_FAILED;
    printf(
        "Checked settings: %zu, users: %zu, commands in use: %zu. Refused: %zu, unchecked: %zu.\n",
        self.settings, self.users, self.commands, self.findings[REFUSED], self.findings[UNCHECKED]);
    if (self.findings[REFUSED]) return PREFLIGHT_REFUSED;
    return self.findings[UNCHECKED] ? PREFLIGHT_INCOMPLETE : PREFLIGHT_CLEAR;
}
