#include "config/setting.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/check.h"
#include "base/integer.h"
#include "base/memory.h"

extern const SettingTopic *const first_topic[] __asm__("__start_brisk_settings");
extern const SettingTopic *const topics_end[] __asm__("__stop_brisk_settings");

typedef struct Entry {
    Setting row;
    Buffer printed_default;
    SettingApply apply;
} Entry;

static Entry *entries;
static size_t entry_count;
static Buffer refusal;

static const char *store(const Setting *setting, Slice text);

static Entry *entry_named(Slice name) {
    for (size_t i = 0; i < entry_count; i++) {
        const Setting *row = &entries[i].row;
        if (slice_is(name, row->name) || (row->alias && slice_is(name, row->alias))) {
            return &entries[i];
        }
    }
    return NULL;
}

static Entry *entry_of(const void *value) {
    for (size_t i = 0; i < entry_count; i++) {
        if (entries[i].row.value == value) return &entries[i];
    }
    panic("no setting is stored at %p", value);
}

static void add_row(const Setting *row) {
    CHECK(!entry_named(slice_of(row->name)));
    const char *reason = store(row, slice_of(row->initial));
    if (reason) panic("the default of %s is refused: %s", row->name, reason);
    entries = mem_resize(entries, (entry_count + 1) * sizeof(Entry));
    entries[entry_count] = (Entry){.row = *row};
    setting_print(row, &entries[entry_count++].printed_default);
}

static int in_name_order(const void *a, const void *b) {
    return strcmp(((const Entry *)a)->row.name, ((const Entry *)b)->row.name);
}

void settings_init(void) {
    for (const SettingTopic *const *topic = first_topic; topic < topics_end; topic++) {
        for (size_t i = 0; i < (*topic)->count; i++) add_row(&(*topic)->rows[i]);
    }
    if (entries) qsort(entries, entry_count, sizeof(Entry), in_name_order);
}

size_t setting_count(void) {
    return entry_count;
}

const Setting *setting_at(size_t index) {
    return &entries[index].row;
}

const Setting *setting_find(Slice name) {
    const Entry *entry = entry_named(name);
    return entry ? &entry->row : NULL;
}

void setting_on_change(const void *value, SettingApply apply) {
    Entry *entry = entry_of(value);
    CHECK(!entry->apply);
    entry->apply = apply;
}

SettingApply setting_applier(const Setting *setting) {
    return entry_of(setting->value)->apply;
}

bool setting_prints_as(const Setting *setting, Slice text) {
    Buffer value = {0};
    setting_print(setting, &value);
    bool same = slice_equal(buffer_slice(&value), text);
    buffer_free(&value);
    return same;
}

bool setting_is_default(const Setting *setting) {
    const Entry *entry = entry_named(slice_of(setting->name));
    return setting_prints_as(setting, buffer_slice(&entry->printed_default));
}

bool setting_parse_bytes(Slice text, int64_t *bytes) {
    static const struct {
        const char *name;
        int64_t factor;
    } units[] = {{"", 1},        {"b", 1},    {"k", 1000},       {"kb", KIB},
                 {"m", 1000000}, {"mb", MIB}, {"g", 1000000000}, {"gb", GIB}};
    size_t digits = 0;
    while (digits < text.length && text.data[digits] >= '0' && text.data[digits] <= '9') digits++;
    uint64_t number;
    if (!parse_uint64(slice_head(text, digits), &number)) return false;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (!slice_is(slice_from(text, digits), units[i].name)) continue;
        return !__builtin_mul_overflow(number, units[i].factor, bytes);
    }
    return false;
}

bool setting_next_word(const char **rest, Slice *word) {
    const char *start = *rest + strspn(*rest, " \t");
    *word = (Slice){start, strcspn(start, " \t")};
    *rest = start + word->length;
    return word->length > 0;
}

static bool parse_octal(const char *text, int64_t *number) {
    char *end;
    errno = 0;
    *number = strtoll(text, &end, 8);
    return *text && !*end && !errno;
}

static const char *parse_number(const Setting *setting, const char *text) {
    int64_t number;
    if (setting->kind == SETTING_OCTAL) {
        if (!parse_octal(text, &number)) return "argument couldn't be parsed as an octal number";
    } else if (setting->kind == SETTING_BYTES) {
        if (!setting_parse_bytes(slice_of(text), &number)) return "argument must be a memory value";
    } else if (!parse_int64(slice_of(text), &number)) {
        return "argument couldn't be parsed into an integer";
    }
    if (number < setting->lowest || number > setting->highest) {
        buffer_printf(&refusal,
                      setting->kind == SETTING_OCTAL
                          ? "argument must be between %" PRIo64 " and %" PRIo64 " inclusive"
                          : "argument must be between %" PRId64 " and %" PRId64 " inclusive",
                      setting->lowest, setting->highest);
        return buffer_text(&refusal);
    }
    POKE(*(int64_t *)setting->value, number);
    return NULL;
}

static const char *parse_choice(const Setting *setting, Slice text) {
    buffer_printf(&refusal, "argument(s) must be one of the following:");
    for (int i = 0; setting->choices[i]; i++) {
        if (slice_is(text, setting->choices[i])) {
            POKE(*(int *)setting->value, i);
            return NULL;
        }
        buffer_printf(&refusal, "%s %s", i ? "," : "", setting->choices[i]);
    }
    return buffer_text(&refusal);
}

static const char *parse_terminated(const Setting *setting, Slice text) {
    switch (setting->kind) {
    case SETTING_FLAG:
        if (!slice_is(text, "yes") && !slice_is(text, "no"))
            return "argument must be 'yes' or 'no'";
        POKE(*(bool *)setting->value, slice_is(text, "yes"));
        return NULL;
    case SETTING_TEXT:
        mem_free(*(char **)setting->value);
        *(char **)setting->value = mem_copy_text(text);
        return NULL;
    case SETTING_CHOICE: return parse_choice(setting, text);
    case SETTING_CUSTOM: return setting->parse(text.data);
    default: return parse_number(setting, text.data);
    }
}

static const char *store(const Setting *setting, Slice text) {
    if (slice_contains(text, '\0')) return "argument must not contain a NUL byte";
    buffer_reset(&refusal);
    char *terminated = mem_copy_text(text);
    const char *reason = parse_terminated(setting, (Slice){terminated, text.length});
    mem_free(terminated);
    return reason;
}

const char *setting_parse(const Setting *setting, Slice text) {
    const char *reason = store(setting, text);
    if (reason || !setting->fixed_because || setting_is_default(setting)) return reason;
    store(setting, slice_of(setting->initial));
    return setting->fixed_because;
}

void setting_print(const Setting *setting, Buffer *out) {
    const void *value = setting->value;
    switch (setting->kind) {
    case SETTING_FLAG: buffer_append(out, *(const bool *)value ? S("yes") : S("no")); break;
    case SETTING_INTEGER:
    case SETTING_BYTES: buffer_append(out, INTEGER_TEXT(*(const int64_t *)value)); break;
    case SETTING_OCTAL: buffer_printf(out, "%" PRIo64, *(const int64_t *)value); break;
    case SETTING_CHOICE: buffer_append(out, slice_of(setting->choices[*(const int *)value])); break;
    case SETTING_TEXT: buffer_append(out, slice_of(*(char *const *)value)); break;
    case SETTING_CUSTOM: setting->print(out); break;
    }
}
