#include "config/file.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/words.h"
#include "config/setting.h"
#include "ds/map.h"

typedef struct Loader {
    Buffer *error;
    Map given; /* the names of the settings seen so far */
} Loader;

static char loaded_path[PATH_MAX];

const char *config_file_path(void) {
    return loaded_path;
}

/* Applies one directive: a name and its words. Returns NULL, or why not. */
static const char *apply(Loader *loader, const SliceList *words) {
    const Setting *setting = setting_find(words->items[0]);
    if (!setting) return "there is no such setting";
    if (words->count != 2 && !(setting->traits & SETTING_WORDS))
        return "it takes exactly one value";

    Buffer value = {0};
    Slice name = slice_of(setting->name);
    bool clears = words->count == 1 || words->items[1].length == 0;
    if ((setting->traits & SETTING_ADDS_UP) && !clears && map_find(&loader->given, name)) {
        setting_print(setting, &value);
    }
    map_obtain(&loader->given, name, sizeof(MapEntry));
    for (size_t i = 1; i < words->count; i++) {
        if (value.length) buffer_append_byte(&value, ' ');
        buffer_append(&value, words->items[i]);
    }
    const char *reason = setting_parse(setting, buffer_slice(&value));
    buffer_free(&value);
    return reason;
}

static bool load_line(Loader *loader, Slice line, const char *path, size_t number) {
    if (number == 1 && slice_has_prefix(line, S("\xef\xbb\xbf"))) line = slice_from(line, 3);
    if (line.data[strspn(line.data, " \t")] == '#') return true;
    char *storage = mem_alloc(line.length);
    SliceList words = {0};
    const char *reason = NULL;
    if (slice_contains(line, '\0')) {
        reason = "the line has a NUL byte; save the file as UTF-8";
    } else if (!words_split(line, storage, &words)) {
        reason = "a quote is left open";
    } else if (words.count) {
        reason = apply(loader, &words);
    }
    if (reason) {
        buffer_printf(loader->error, "%s, line %zu: ", path, number);
        if (words.count) buffer_printf(loader->error, "'%.*s': ", SLICE_PRINT(words.items[0]));
        buffer_append(loader->error, slice_of(reason));
    }
    slice_list_free(&words);
    mem_free(storage);
    return !reason;
}

static bool load_file(Loader *loader, const char *path) {
    bool from_input = strcmp(path, "-") == 0;
    FILE *file = from_input ? stdin : fopen(path, "re");
    if (file && !from_input && !realpath(path, loaded_path)) loaded_path[0] = '\0';
    char *line = NULL;
    size_t capacity = 0, number = 0;
    bool good = true;
    for (ssize_t length; file && good && (length = getline(&line, &capacity, file)) > 0;) {
        good = load_line(loader, (Slice){line, (size_t)length}, path, ++number);
    }
    if (!file || ferror(file)) {
        buffer_printf(loader->error, "can't read %s: %s", path, strerror(errno));
        good = false;
    }
    free(line);
    if (file && !from_input) fclose(file);
    return good;
}

static bool is_option(const char *argument) {
    return strncmp(argument, "--", 2) == 0;
}

/* Applies the option at `arguments[*at]`, and moves past its values. */
static bool load_option(Loader *loader, char *const *arguments, size_t count, size_t *at) {
    const char *option = arguments[(*at)++];
    const char *reason = "expected an option, such as --port";
    if (is_option(option)) {
        /* The name may share its argument with values, as in "--port 6380". */
        SliceList words = {0};
        char *storage = mem_alloc(strlen(option));
        if (words_split(slice_of(option + 2), storage, &words) && words.count) {
            for (; *at < count && !is_option(arguments[*at]); ++*at) {
                slice_list_append(&words, slice_of(arguments[*at]));
            }
            reason = apply(loader, &words);
        }
        slice_list_free(&words);
        mem_free(storage);
    }
    if (reason)
        buffer_printf(loader->error, "'%.*s': %s", (int)strcspn(option, " "), option, reason);
    return !reason;
}

bool config_load(char *const *arguments, size_t count, Buffer *error) {
    Loader loader = {.error = error};
    size_t at = 0;
    bool good = true;
    if (count && !is_option(arguments[0])) good = load_file(&loader, arguments[at++]);
    while (good && at < count) good = load_option(&loader, arguments, count, &at);
    map_free(&loader.given, NULL);
    return good;
}
