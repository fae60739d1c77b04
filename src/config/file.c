#include "config/file.h"

#include <ctype.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>

#include "base/glob.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/words.h"
#include "config/access.h"
#include "config/renames.h"
#include "config/setting.h"
#include "config/textfile.h"

enum { DEEPEST_INCLUDE = 16, LONGEST_QUOTE = 64, LONGEST_REPORT = 1024 };

/* Where a directive stands. */
typedef struct Place {
    const char *path; /* NULL on the command line */
    size_t line;
    unsigned source; /* one of Sources */
    unsigned depth;
    Buffer *error;
} Place;

static char loaded_path[PATH_MAX];
static Origin *origins; /* not hashed, since hash-seed is among the settings */

const char *config_file_path(void) {
    return loaded_path;
}

Origin *config_origin(const char *name) {
    Origin **link = &origins;
    while (*link && strcmp((*link)->name, name) != 0) link = &(*link)->next;
    if (!*link) {
        *link = NEW(Origin);
        (*link)->name = name;
    }
    return *link;
}

void config_mark_filed(void) {
    for (size_t i = 0; i < setting_count(); i++) {
        Buffer *filed = &config_origin(setting_at(i)->name)->filed;
        buffer_reset(filed);
        setting_print(setting_at(i), filed);
    }
}

void config_report_ignored(void) {
    Buffer names = {0};
    for (size_t i = 0; i < setting_count(); i++) {
        const Setting *setting = setting_at(i);
        Origin *origin = config_origin(setting->name);
        bool ignored = (setting->traits & SETTING_NO_EFFECT) && !setting->fixed_because;
        if (ignored && origin->sources && !origin->reported) {
            origin->reported = true;
            buffer_printf(&names, " %s", setting->name);
        }
        if (names.length >= LONGEST_REPORT || (names.length && i + 1 == setting_count())) {
            log_notice("Accepted, but without effect in Brisk:%s", buffer_text(&names));
            buffer_reset(&names);
        }
    }
    buffer_free(&names);
}

static Slice plain_start(Slice name) {
    size_t length = 0;
    while (length < MIN(name.length, LONGEST_QUOTE) &&
           (isalnum((unsigned char)name.data[length]) || strchr("-_.", name.data[length]))) {
        length++;
    }
    return slice_head(name, length);
}

/* Values are never quoted in a complaint, since they may be passwords, and so neither is whatever
 * an odd character has joined to the name. Returns false. */
static bool complain(const Place *place, Slice name, const char *reason) {
    name = plain_start(name);
    if (place->path) buffer_printf(place->error, "%s, line %zu: ", place->path, place->line);
    if (name.length) {
        buffer_printf(place->error, "'%s%.*s': ", place->path ? "" : "--", SLICE_PRINT(name));
    }
    buffer_append(place->error, slice_of(reason));
    return false;
}

/* Directives that are not settings. */

static bool load_file(const char *path, Place place);

/* A pattern may match no file, but a plain path must name one. */
static bool include(const Place *place, const SliceList *words) {
    if (words->count != 2) return complain(place, words->items[0], "it takes exactly one path");
    if (place->depth == DEEPEST_INCLUDE) {
        return complain(place, words->items[0], "the files include each other in a circle");
    }
    Place inner = *place;
    inner.depth++;
    if (inner.source == FROM_FILE) inner.source = FROM_INCLUDE;
    char *pattern = mem_copy_text(words->items[1]);
    glob_t found = {0};
    bool good = true;
    if (glob_is_literal(words->items[1])) {
        good = load_file(pattern, inner);
    } else if (glob(pattern, 0, NULL, &found) == 0) {
        for (size_t i = 0; good && i < found.gl_pathc; i++) {
            good = load_file(found.gl_pathv[i], inner);
        }
    }
    globfree(&found);
    mem_free(pattern);
    return good;
}

static bool declare_user(const Place *place, const SliceList *words) {
    if (words->count < 2) return complain(place, words->items[0], "it takes a name, then rules");
    user_lines_add(place->path, place->line, words->items + 1, words->count - 1);
    config_origin("user")->sources |= place->source;
    return true;
}

static bool rename_command(const Place *place, const SliceList *words) {
    if (words->count != 3) {
        return complain(place, words->items[0], "it takes a command, then a new name or \"\"");
    }
    Buffer where = {0};
    Place noted = *place;
    noted.error = &where;
    complain(&noted, words->items[0], "");
    renames_add(buffer_slice(&where), words->items[1], words->items[2]);
    buffer_free(&where);
    return true;
}

static const struct {
    const char *name;
    bool (*apply)(const Place *place, const SliceList *words);
    const char *refusal;
} directives[] = {
    {"include", include},
    {"user", declare_user},
    {"rename-command", rename_command},
    {"loadmodule", NULL, "Brisk can't load modules"},
    {"sentinel", NULL, "Brisk can't act as a Sentinel, though Valkey's Sentinel can watch it"},
};

/* Typos. */

typedef struct Guess {
    Slice typed;
    const char *name;
    size_t distance;
} Guess;

/* Keeps the name if fewer insertions, deletions and replacements lead to it than to any before. */
static void consider(Guess *guess, const char *name) {
    size_t row[LONGEST_QUOTE + 1];
    size_t length = guess->typed.length;
    for (size_t i = 0; i <= length; i++) row[i] = i;
    for (const char *c = name; *c; c++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            size_t replacing = diagonal + (ascii_lower(guess->typed.data[i - 1]) != *c);
            diagonal = row[i];
            row[i] = MIN(replacing, MIN(row[i], row[i - 1]) + 1);
        }
    }
    if (row[length] < guess->distance) *guess = (Guess){guess->typed, name, row[length]};
}

static bool complain_of_typo(const Place *place, Slice name) {
    Slice start = plain_start(name);
    if (slice_is(name, "file")) {
        return complain(place, name,
                        "if this is an append-only file's manifest, don't edit it: "
                        "the server finds it by the settings dir and appendonly");
    }
    if (start.length < name.length && setting_find(start)) {
        return complain(place, name, "a space must follow the name");
    }
    Guess guess = {start.length ? start : slice_head(name, LONGEST_QUOTE), "", SIZE_MAX};
    for (size_t i = 0; i < COUNT_OF(directives); i++) consider(&guess, directives[i].name);
    for (size_t i = 0; i < setting_count(); i++) {
        consider(&guess, setting_at(i)->name);
        if (setting_at(i)->alias) consider(&guess, setting_at(i)->alias);
    }
    complain(place, name, "there is no such setting");
    /* One that is far off means something else, and taking the hint could do harm. */
    if (guess.distance <= MAX(guess.typed.length / 4, 2)) {
        buffer_printf(place->error, "; the nearest name is '%s'", guess.name);
    }
    return false;
}

/* Settings. */

static bool has_trailing_comment(const SliceList *words) {
    for (size_t i = 2; i < words->count; i++) {
        if (slice_has_prefix(words->items[i], S("#"))) return true;
    }
    return false;
}

static bool apply_setting(const Place *place, const Setting *setting, const SliceList *words) {
    Slice name = words->items[0];
    if (has_trailing_comment(words)) return complain(place, name, "a comment needs its own line");
    if (words->count != 2 && !(setting->traits & SETTING_WORDS)) {
        return complain(place, name, "it takes exactly one value; quote one that has spaces");
    }
    Origin *origin = config_origin(setting->name);
    Buffer value = {0};
    bool clears = words->count == 1 || words->items[1].length == 0;
    if ((setting->traits & SETTING_ADDS_UP) && !clears && origin->sources) {
        setting_print(setting, &value);
    }
    origin->sources |= place->source;
    for (size_t i = 1; i < words->count; i++) {
        if (value.length) buffer_append_byte(&value, ' ');
        buffer_append(&value, words->items[i]);
    }
    const char *reason = setting_parse(setting, buffer_slice(&value));
    buffer_free(&value);
    return !reason || complain(place, name, reason);
}

/* Applies one directive: a name and its words. */
static bool apply(const Place *place, const SliceList *words) {
    Slice name = words->items[0];
    const Setting *setting = setting_find(name);
    if (setting) return apply_setting(place, setting, words);
    for (size_t i = 0; i < COUNT_OF(directives); i++) {
        if (!slice_is(name, directives[i].name)) continue;
        return directives[i].apply ? directives[i].apply(place, words)
                                   : complain(place, name, directives[i].refusal);
    }
    return complain_of_typo(place, name);
}

/* Files. */

static bool load_line(const Place *place, Slice line) {
    char *storage = mem_alloc(line.length);
    SliceList words = {0};
    bool good = words_split(line, storage, &words) ? apply(place, &words)
                                                   : complain(place, S(""), "a quote is left open");
    if (!good) textfile_explain(line, place->error);
    slice_list_free(&words);
    mem_free(storage);
    return good;
}

/* `place` comes in as that of whatever names the file. */
static bool load_file(const char *path, Place place) {
    Buffer text = {0};
    const char *reason = textfile_read(path, &text);
    bool good = !reason;
    if (reason) {
        complain(&place, S(""), "can't read ");
        buffer_printf(place.error, "%s: %s", path, reason);
    }
    place.path = path;
    place.line = 0;
    for (Slice rest = buffer_slice(&text), line; good && textfile_next_line(&rest, &line);) {
        place.line++;
        good = textfile_is_remark(line) || load_line(&place, line);
    }
    buffer_free(&text);
    return good;
}

/* The command line. */

static bool is_option(const char *argument) {
    return strncmp(argument, "--", 2) == 0;
}

/* Is it a name alone that can't do without a value? Then the next argument is that, however it
 * looks. */
static bool awaits_value(const char *argument) {
    if (!is_option(argument)) return false;
    const Setting *setting = setting_find(slice_of(argument + 2));
    return setting && !(setting->traits & SETTING_WORDS);
}

static bool has_secrets(Slice name) {
    const Setting *setting = setting_find(name);
    return setting ? setting->traits & SETTING_SECRET
                   : slice_is(name, "user") || slice_is(name, "rename-command");
}

/* Leaves only the option's name. */
static void hide_values(char *const *arguments, size_t count) {
    for (size_t i = 0; i < count; i++) {
        char *value = arguments[i];
        if (i == 0) value += strcspn(value, " \t");
        if (i == 0 && *value) value++;
        memset(value, '*', strlen(value));
    }
}

/* Several words may come as one argument, with a file's quoting, as in --save '""'. */
static bool apply_option(const Place *place, const SliceList *words) {
    const Setting *setting = setting_find(words->items[0]);
    if (!setting || !(setting->traits & SETTING_WORDS) || words->count != 2) {
        return apply(place, words);
    }
    char *storage = mem_alloc(words->items[1].length + 1);
    SliceList values = {0}, whole = {0};
    bool good = words_split(words->items[1], storage, &values);
    slice_list_append(&whole, words->items[0]);
    for (size_t i = 0; i < values.count; i++) slice_list_append(&whole, values.items[i]);
    good = good ? apply(place, &whole) : complain(place, words->items[0], "a quote is left open");
    slice_list_free(&whole);
    slice_list_free(&values);
    mem_free(storage);
    return good;
}

/* Applies the option at `arguments[*at]`, and moves past its values. */
static bool load_option(const Place *place, char *const *arguments, size_t count, size_t *at) {
    size_t first = (*at)++;
    const char *option = arguments[first];
    SliceList words = {0};
    char *storage = mem_alloc(strlen(option) + 1);
    /* The name may share its argument with values, as in "--port 6380". */
    bool good =
        is_option(option) && words_split(slice_of(option + 2), storage, &words) && words.count;
    if (good) {
        if (*at < count && awaits_value(option)) {
            slice_list_append(&words, slice_of(arguments[(*at)++]));
        }
        for (; *at < count && !is_option(arguments[*at]); ++*at) {
            slice_list_append(&words, slice_of(arguments[*at]));
        }
        good = apply_option(place, &words);
        if (has_secrets(words.items[0])) hide_values(arguments + first, *at - first);
    } else {
        buffer_printf(place->error, "'%.*s': expected an option, such as --port",
                      (int)strcspn(option, " "), option);
    }
    slice_list_free(&words);
    mem_free(storage);
    return good;
}

bool config_load(char *const *arguments, size_t count, Buffer *error) {
    bool ends_with_input =
        count > 1 && strcmp(arguments[count - 1], "-") == 0 && !awaits_value(arguments[count - 2]);
    count -= ends_with_input;
    size_t at = 0;
    if (count && !is_option(arguments[0])) {
        const char *path = arguments[at++];
        if (strcmp(path, "-") == 0 || !realpath(path, loaded_path)) loaded_path[0] = '\0';
        if (!load_file(path, (Place){.source = FROM_FILE, .error = error})) return false;
    }
    config_mark_filed();
    const Place place = {.source = FROM_COMMAND_LINE, .error = error};
    if (ends_with_input && !load_file("-", place)) return false;
    while (at < count) {
        if (!load_option(&place, arguments, count, &at)) return false;
    }
    return true;
}
