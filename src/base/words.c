#include "base/words.h"

#include <ctype.h>

static const char escape_letters[] = "nrtba";
static const char escaped_bytes[] = "\n\r\t\b\a";

static bool is_blank(char c) {
    return isspace((unsigned char)c);
}

static int hex_value(char c) {
    if (!isxdigit((unsigned char)c)) return -1;
    return c <= '9' ? c - '0' : ascii_lower(c) - 'a' + 10;
}

/* Decodes the escape after a backslash, and moves past it. */
static char unescape(const char **at, const char *end) {
    const char *p = (*at)++;
    if (*p == 'x' && end - p >= 3 && hex_value(p[1]) >= 0 && hex_value(p[2]) >= 0) {
        *at += 2;
        return (char)(hex_value(p[1]) * 16 + hex_value(p[2]));
    }
    const char *letter = memchr(escape_letters, *p, sizeof escape_letters - 1);
    return (char)(letter ? escaped_bytes[letter - escape_letters] : *p);
}

/* Decodes one word to `out` and returns its end there, or NULL if a quote is left open. */
static char *read_word(const char **at, const char *end, char *out) {
    const char *p = *at;
    char quote = 0;
    while (p < end && (quote || !is_blank(*p))) {
        char c = *p++;
        if (quote ? c == quote : (c == '"' || c == '\'')) {
            quote = (char)(quote ? 0 : c);
        } else if (c == '\\' && p < end && (quote == '"' || (quote && *p == quote))) {
            *out++ = unescape(&p, end);
        } else {
            *out++ = c;
        }
    }
    *at = p;
    return quote ? NULL : out;
}

bool words_split(Slice line, char *storage, SliceList *words) {
    size_t count_before = words->count;
    const char *end = line.data + line.length;
    for (const char *p = line.data;;) {
        while (p < end && is_blank(*p)) p++;
        if (p == end) return true;
        char *word_end = read_word(&p, end, storage);
        if (!word_end) {
            words->count = count_before;
            return false;
        }
        slice_list_append(words, (Slice){storage, (size_t)(word_end - storage)});
        storage = word_end;
    }
}

void words_quote(Buffer *out, Slice bytes) {
    buffer_append_byte(out, '"');
    for (size_t i = 0; i < bytes.length; i++) {
        char c = bytes.data[i];
        const char *named = memchr(escaped_bytes, c, sizeof escaped_bytes - 1);
        if (named || c == '"' || c == '\\') {
            buffer_append_byte(out, '\\');
            buffer_append_byte(out, (char)(named ? escape_letters[named - escaped_bytes] : c));
        } else if (c >= ' ' && c <= '~') {
            buffer_append_byte(out, c);
        } else {
            buffer_printf(out, "\\x%02x", (unsigned char)c);
        }
    }
    buffer_append_byte(out, '"');
}
