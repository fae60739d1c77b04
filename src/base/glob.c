#include "base/glob.h"

static char fold(char c, bool nocase) {
    return (char)(nocase ? ascii_lower(c) : c);
}

/* Matches against the class that starts after a '[', and moves past it. A class that is never
 * closed runs to the pattern's end. */
static bool match_class(const char **at, const char *end, char c, bool nocase) {
    const char *p = *at;
    bool negated = p < end && *p == '^';
    bool found = false;
    for (p += negated; p < end && *p != ']'; p++) {
        if (*p == '\\' && end - p >= 2) {
            found |= *++p == c;
        } else if (end - p >= 3 && p[1] == '-') {
            char low = fold((char)MIN(p[0], p[2]), nocase);
            char high = fold((char)MAX(p[0], p[2]), nocase);
            found |= fold(c, nocase) >= low && fold(c, nocase) <= high;
            p += 2;
        } else {
            found |= fold(*p, nocase) == fold(c, nocase);
        }
    }
    *at = p + (p < end);
    return found != negated;
}

/* Matches one character against the element at `*at`, which is no star, and moves past it. */
static bool match_one(const char **at, const char *end, char c, bool nocase) {
    char element = *(*at)++;
    if (element == '?') return true;
    if (element == '[') return match_class(at, end, c, nocase);
    if (element == '\\' && *at < end) element = *(*at)++;
    return fold(element, nocase) == fold(c, nocase);
}

/* Only the latest star is ever retried: whatever an earlier one could still take, it can too. */
static bool match(Slice pattern, Slice text, bool nocase) {
    const char *p = pattern.data;
    const char *end = p + pattern.length;
    const char *after_star = NULL;
    size_t star_reach = 0;
    for (size_t at = 0; at < text.length;) {
        if (p < end && *p == '*') {
            after_star = ++p;
            star_reach = at;
            if (p == end) return true;
        } else if (p < end && match_one(&p, end, text.data[at], nocase)) {
            at++;
        } else if (after_star) {
            p = after_star;
            at = ++star_reach;
        } else {
            return false;
        }
    }
    /* As in Valkey, an empty text matches only an empty pattern. */
    while (text.length && p < end && *p == '*') p++;
    return p == end;
}

bool glob_match(Slice pattern, Slice text) {
    return match(pattern, text, false);
}

bool glob_match_nocase(Slice pattern, Slice text) {
    return match(pattern, text, true);
}

bool glob_is_literal(Slice pattern) {
    for (const char *special = "*?[\\"; *special; special++) {
        if (slice_contains(pattern, *special)) return false;
    }
    return true;
}
