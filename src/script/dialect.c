#include "script/dialect.h"

#include <ctype.h>
#include <stdlib.h>

#define PACK_ARGUMENTS "__server__pack__arguments"
#define ARG_AS_NIL " local arg;"
#define ARG_AS_TABLE " local arg=" PACK_ARGUMENTS "(...);"

enum {
    DEEPEST_SYNTAX = 200, /* LuaJIT refuses more */
    LAST_CODE_POINT = 0x10ffff,
};

/* A function with `...` whose body is being read. */
typedef struct Variadic {
    size_t gap;   /* in the output: blanks, until its end shows what belongs there */
    size_t depth; /* of its body */
    bool names_arg, uses_dots;
} Variadic;

typedef struct Translator {
    Slice rest;
    Buffer *out;
    Slice previous; /* token */
    size_t depth;   /* in blocks */
    bool in_parameters;
    Variadic open[DEEPEST_SYNTAX];
    size_t open_count;
} Translator;

/* Zero beyond the end. */
static int byte_at(Slice text, size_t index) {
    return index < text.length ? (unsigned char)text.data[index] : 0;
}

static Slice pass_on(Translator *translator, size_t length) {
    Slice text = slice_head(translator->rest, length);
    buffer_append(translator->out, text);
    translator->rest = slice_from(translator->rest, text.length);
    return text;
}

/* Strings and comments. */

static bool starts_code_point(Slice text) {
    size_t end = 1;
    while (isxdigit(byte_at(text, end))) end++;
    return byte_at(text, 0) == '{' && end > 1 && byte_at(text, end) == '}' &&
           strtoull(text.data + 1, NULL, 16) <= LAST_CODE_POINT;
}

/* Does LuaJIT know the escape that has this text after its backslash? */
static bool is_escape(Slice text) {
    int first = byte_at(text, 0);
    if (first == 'x') return isxdigit(byte_at(text, 1)) && isxdigit(byte_at(text, 2));
    if (first == 'u') return starts_code_point(slice_from(text, 1));
    return isdigit(first) || slice_contains(S("abfnrtvz\\\"'\r\n"), (char)first);
}

static void read_quoted(Translator *translator) {
    char quote = *pass_on(translator, 1).data;
    while (translator->rest.length) {
        if (*translator->rest.data != '\\') {
            if (*pass_on(translator, 1).data == quote) return;
            continue;
        }
        Slice escaped = slice_from(translator->rest, 1);
        if (is_escape(escaped) || !escaped.length) {
            pass_on(translator, 2);
        } else {
            /* As three digits, it can't become a part of an escape before it. */
            buffer_printf(translator->out, "\\%03d", byte_at(escaped, 0));
            translator->rest = slice_from(escaped, 1);
        }
    }
}

/* The length of the [==[ or ]==] that starts the text, or zero. */
static size_t bracket_length(Slice text, char bracket) {
    if (byte_at(text, 0) != bracket) return 0;
    size_t length = 1;
    while (byte_at(text, length) == '=') length++;
    return byte_at(text, length) == bracket ? length + 1 : 0;
}

/* The length of the long string that starts the text, or zero. */
static size_t long_string_length(Slice text) {
    size_t bracket = bracket_length(text, '[');
    if (!bracket) return 0;
    size_t end = bracket;
    while (end < text.length && bracket_length(slice_from(text, end), ']') != bracket) end++;
    return end + bracket;
}

static size_t line_length(Slice text) {
    size_t length = 0;
    while (length < text.length && text.data[length] != '\n' && text.data[length] != '\r') length++;
    return length;
}

static size_t comment_length(Slice text) {
    size_t bracketed = long_string_length(slice_from(text, 2));
    return bracketed ? 2 + bracketed : line_length(text);
}

/* Other tokens. */

static bool is_in_word(int byte) {
    return isalnum(byte) || byte == '_' || byte >= 0x80;
}

static size_t token_length(Slice text) {
    size_t length = long_string_length(text);
    if (length) return length;
    while (is_in_word(byte_at(text, length))) length++;
    if (length) return length;
    while (length < 3 && byte_at(text, length) == '.') length++;
    return MAX(length, 1);
}

static void open_variadic(Translator *translator) {
    if (translator->open_count == DEEPEST_SYNTAX) return;
    translator->open[translator->open_count++] =
        (Variadic){translator->out->length, translator->depth};
    buffer_printf(translator->out, "%*s", (int)S(ARG_AS_TABLE).length, "");
}

static void close_variadic(Translator *translator) {
    const Variadic *function = &translator->open[--translator->open_count];
    if (!function->names_arg) return;
    slice_copy(translator->out->data + function->gap,
               function->uses_dots ? S(ARG_AS_NIL) : S(ARG_AS_TABLE));
}

static void note_token(Translator *translator, Slice token) {
    Variadic *inner = translator->open_count ? &translator->open[translator->open_count - 1] : NULL;
    if (translator->in_parameters && slice_equal(token, S(")"))) {
        translator->in_parameters = false;
        if (slice_equal(translator->previous, S("..."))) open_variadic(translator);
    } else if (slice_equal(token, S("function"))) {
        translator->in_parameters = true;
        translator->depth++;
    } else if (slice_equal(token, S("do")) || slice_equal(token, S("if"))) {
        translator->depth++;
    } else if (slice_equal(token, S("end"))) {
        if (inner && inner->depth == translator->depth) close_variadic(translator);
        translator->depth--;
    } else if (inner && slice_equal(token, S("..."))) {
        inner->uses_dots |= !translator->in_parameters;
    } else if (inner && slice_equal(token, S("arg"))) {
        inner->names_arg = true;
    }
    translator->previous = token;
}

void dialect_translate(Slice source, Buffer *out) {
    Translator translator = {source, out};
    if (byte_at(source, 0) == '#') pass_on(&translator, line_length(source));
    while (translator.rest.length) {
        Slice rest = translator.rest;
        int first = byte_at(rest, 0);
        if (isspace(first)) {
            pass_on(&translator, 1);
        } else if (slice_has_prefix(rest, S("--"))) {
            pass_on(&translator, comment_length(rest));
        } else if (first == '"' || first == '\'') {
            read_quoted(&translator);
        } else {
            note_token(&translator, pass_on(&translator, token_length(rest)));
        }
    }
}

static int pack_arguments(lua_State *lua) {
    int count = lua_gettop(lua);
    lua_createtable(lua, count, 1);
    lua_insert(lua, 1);
    for (int i = count; i > 0; i--) lua_rawseti(lua, 1, i);
    lua_pushinteger(lua, count);
    lua_setfield(lua, 1, "n");
    return 1;
}

void dialect_add_globals(lua_State *lua) {
    lua_pushcfunction(lua, pack_arguments);
    lua_setfield(lua, -2, PACK_ARGUMENTS);
}
