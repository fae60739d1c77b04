#include "acl/file.h"

#include "base/memory.h"
#include "config/access.h"
#include "config/setting.h"
#include "config/textfile.h"

static bool complain(Buffer *error, const UserLine *line, const char *reason) {
    if (line->source) {
        buffer_printf(error, "%s, line %zu: %s", line->source, line->number, reason);
    } else {
        buffer_printf(error, "'--user': %s", reason);
    }
    return false;
}

/* Even a word that is no rule at all may be a password, one that lacks its '>'. */
static bool complain_of_rule(Buffer *error, const UserLine *line, RuleError *fault) {
    Slice word = line->words[fault->position];
    complain(error, line, fault->reason);
    buffer_printf(error, ", at rule %zu", fault->position);
    if (word.length && slice_contains(S("+-~%&("), word.data[0])) {
        buffer_printf(error, " ('%.*s')", SLICE_PRINT(word));
    } else {
        buffer_printf(error, " (not shown, as it may be a password)");
    }
    buffer_free(&fault->rule);
    return false;
}

/* Replaces any user of that name. */
static bool define_user(Map *users, const UserLine *line, Buffer *error) {
    const char *reason = user_name_fault(line->words[0]);
    if (reason) return complain(error, line, reason);
    User *user = map_obtain(users, line->words[0], sizeof *user);
    profile_free(&user->profile);
    user->profile = profile_new();
    RuleError fault;
    return profile_apply(&user->profile, line->words + 1, line->count - 1, &fault) ||
           complain_of_rule(error, line, &fault);
}

static bool complain_of_repeat(Buffer *error, const UserLine *line) {
    complain(error, line, "Duplicate user");
    buffer_printf(error, " '%.*s'", SLICE_PRINT(line->words[0]));
    return false;
}

/* The ACL file has no quoting: a quote in a pattern or password is part of it. */
static bool read_line(Map *users, Slice text, UserLine line, Buffer *error) {
    char *terminated = mem_copy_text(text);
    const char *rest = terminated;
    SliceList words = {0};
    for (Slice word; setting_next_word(&rest, &word);) slice_list_append(&words, word);
    bool good;
    if (words.count < 2 || !slice_is(words.items[0], "user")) {
        good = complain(error, &line, "The line should start with 'user' and a name");
    } else {
        line.words = words.items + 1;
        line.count = words.count - 1;
        good = map_find(users, line.words[0]) ? complain_of_repeat(error, &line)
                                              : define_user(users, &line, error);
    }
    if (!good) textfile_explain(text, error);
    slice_list_free(&words);
    mem_free(terminated);
    return good;
}

bool acl_read_file(const char *path, Map *users, Buffer *error) {
    Buffer text = {0};
    const char *reason = textfile_read(path, &text);
    if (reason) buffer_printf(error, "Error loading ACLs, opening file '%s': %s", path, reason);
    bool good = !reason;
    UserLine place = {.source = (char *)path};
    for (Slice rest = buffer_slice(&text), line; good && textfile_next_line(&rest, &line);) {
        place.number++;
        good = textfile_is_remark(line) || read_line(users, line, place, error);
    }
    buffer_free(&text);
    return good;
}

static bool repeats_within_file(const UserLine *line) {
    for (const UserLine *old = access_settings.user_lines; old != line; old = old->next) {
        if (slice_equal(old->words[0], line->words[0]) && old->source && line->source &&
            strcmp(old->source, line->source) == 0 && old->number != line->number) {
            return true;
        }
    }
    return false;
}

/* As with settings, a later file or the command line overrides an earlier file. */
bool acl_read_settings(Map *users, Buffer *error) {
    for (const UserLine *line = access_settings.user_lines; line; line = line->next) {
        if (map_find(users, line->words[0]) && repeats_within_file(line)) {
            return complain_of_repeat(error, line);
        }
        if (!define_user(users, line, error)) return false;
    }
    return true;
}

void acl_write_lines(const Map *users, Slice except, Buffer *out) {
    const User **sorted = users_sorted(users);
    for (size_t i = 0; sorted[i]; i++) {
        if (slice_equal(sorted[i]->entry.name, except)) continue;
        user_describe(sorted[i], out);
        buffer_append_byte(out, '\n');
    }
    mem_free(sorted);
}
