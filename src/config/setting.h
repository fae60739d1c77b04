/* Settings are rows of one table, which the files of this folder fill topic by topic. A row gives
 * a setting's names, default, bounds and meaning; parsing and printing follow from its kind.
 *
 * Values change only at start-up or behind the exclusive gate. Code that runs outside the gate
 * reads numbers and flags with PEEK, and reads no text. */
#pragma once

#include "base/buffer.h"

typedef enum SettingKind {
    SETTING_FLAG,    /* bool: yes or no */
    SETTING_INTEGER, /* int64_t */
    SETTING_BYTES,   /* int64_t, with an optional unit such as mb */
    SETTING_OCTAL,   /* int64_t */
    SETTING_CHOICE,  /* int: an index into `choices` */
    SETTING_TEXT,    /* char *, never NULL */
    SETTING_CUSTOM,
} SettingKind;

enum SettingTraits {
    SETTING_IMMUTABLE = 1 << 0,    /* set at start-up only */
    SETTING_PROTECTED = 1 << 1,    /* CONFIG SET needs enable-protected-configs */
    SETTING_SECRET = 1 << 2,       /* kept out of logs */
    SETTING_WORDS = 1 << 3,        /* a file gives it as several words, joined here by spaces */
    SETTING_ADDS_UP = 1 << 4,      /* in a file, a later line adds to earlier ones */
    SETTING_NO_EFFECT = 1 << 5,    /* accepted so that a peer's file works, and otherwise ignored */
    SETTING_APPLIED_LAST = 1 << 6, /* putting it into effect can neither fail nor be undone */
    SETTING_REREAD = 1 << 7, /* it names a file, which setting it to the same name reads again */
};

typedef struct Setting {
    const char *name;
    const char *initial; /* the default, as CONFIG SET would take it */
    SettingKind kind;
    void *value;
    int64_t lowest, highest;
    const char *const *choices;             /* ends with NULL */
    const char *(*parse)(const char *text); /* returns NULL, or why not, having changed nothing */
    void (*print)(Buffer *out);
    const char *summary;
    unsigned traits;
    const char *alias;
    const char *fixed_because; /* why every value but the default is refused, or NULL */
} Setting;

/* The kind and place of a row's value: {"port", "6379", INTEGER(field, 0, 65535), "Summary."} */
#define FLAG(field) SETTING_FLAG, &(field), .print = NULL
#define INTEGER(field, low, high) SETTING_INTEGER, &(field), (low), (high), .print = NULL
#define BYTES(field, low, high) SETTING_BYTES, &(field), (low), (high), .print = NULL
#define OCTAL(field, high) SETTING_OCTAL, &(field), 0, (high), .print = NULL
#define TEXT(field) SETTING_TEXT, &(field), .print = NULL
#define CHOICE(field, ...)                                                                         \
    SETTING_CHOICE, &(field), .choices = (const char *const[]){__VA_ARGS__, NULL}, .print = NULL
#define CUSTOM(field, parser, printer) SETTING_CUSTOM, &(field), .parse = (parser), (printer)

typedef struct SettingTopic {
    const Setting *rows;
    size_t count;
} SettingTopic;

/* Adds a file's rows to the table. The linker gathers them, so no list has to be kept in step. */
#define SETTING_TOPIC(rows)                                                                        \
    static const SettingTopic rows##_topic = {rows, COUNT_OF(rows)};                               \
    static const SettingTopic *const rows##_entry                                                  \
        __attribute__((used, section("brisk_settings"))) = &rows##_topic

/* Gives every setting its default. */
void settings_init(void);

/* The rows, sorted by name. */
size_t setting_count(void);
const Setting *setting_at(size_t index);

/* By name or alias, in any letter case. NULL if there is none. */
const Setting *setting_find(Slice name);

/* Stores the value. Returns NULL, or why not in words that are valid until the next call. */
const char *setting_parse(const Setting *setting, Slice text);
void setting_print(const Setting *setting, Buffer *out);
bool setting_prints_as(const Setting *setting, Slice text);
bool setting_is_default(const Setting *setting);

/* Puts a changed value into effect. Returns NULL, or why it can't. */
typedef const char *(*SettingApply)(void);

/* How the owner of a setting, named by the address of its value, hears of CONFIG SET. */
void setting_on_change(const void *value, SettingApply apply);
SettingApply setting_applier(const Setting *setting);

/* For custom parsers: a count of bytes with an optional unit (k, kb, m, mb, g, gb). */
bool setting_parse_bytes(Slice text, int64_t *bytes);

/* For custom parsers: takes the next word of `*rest`. False when none is left. */
bool setting_next_word(const char **rest, Slice *word);
