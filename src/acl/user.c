#include "acl/user.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <stdlib.h>

#include "base/check.h"
#include "base/memory.h"

enum { HASH_DIGITS = 2 * SHA256_DIGEST_LENGTH };

static const char hex_digits[] = "0123456789abcdef";

static Selector *add_selector(Profile *profile, Selector selector) {
    size_t count = ++profile->selector_count;
    profile->selectors = mem_resize(profile->selectors, count * sizeof selector);
    profile->selectors[count - 1] = selector;
    return &profile->selectors[count - 1];
}

static void keep_selectors(Profile *profile, size_t count) {
    while (profile->selector_count > count) {
        selector_free(&profile->selectors[--profile->selector_count]);
    }
}

Profile profile_new(void) {
    Profile profile = {0};
    add_selector(&profile, selector_new());
    return profile;
}

Profile profile_copy(const Profile *profile) {
    Profile copy = *profile;
    copy.passwords = terms_copy(&profile->passwords);
    copy.selectors = NULL;
    copy.selector_count = 0;
    for (size_t i = 0; i < profile->selector_count; i++) {
        add_selector(&copy, selector_copy(&profile->selectors[i]));
    }
    copy.shortcut = copy.selector_count ? shortcut_compile(copy.selectors) : (Shortcut){0};
    return copy;
}

void profile_free(Profile *profile) {
    shortcut_free(&profile->shortcut);
    keep_selectors(profile, 0);
    mem_free(profile->selectors);
    terms_clear(&profile->passwords);
    *profile = (Profile){0};
}

/* Passwords. */

static Slice hash_password(Slice password, char digits[HASH_DIGITS]) {
    unsigned char digest[SHA256_DIGEST_LENGTH];
    CHECK(SHA256((const unsigned char *)password.data, password.length, digest));
    for (size_t i = 0; i < sizeof digest; i++) {
        digits[2 * i] = hex_digits[digest[i] / 16];
        digits[2 * i + 1] = hex_digits[digest[i] % 16];
    }
    return (Slice){digits, HASH_DIGITS};
}

static bool is_hash(Slice text) {
    for (size_t i = 0; i < text.length; i++) {
        if (!slice_contains(slice_of(hex_digits), text.data[i])) return false;
    }
    return text.length == HASH_DIGITS;
}

bool profile_admits(const Profile *profile, Slice password) {
    char digits[HASH_DIGITS];
    hash_password(password, digits);
    bool matches = profile->needs_no_password;
    for (size_t i = 0; i < profile->passwords.count; i++) {
        matches |= CRYPTO_memcmp(profile->passwords.items[i].text.data, digits, HASH_DIGITS) == 0;
    }
    return matches && profile->enabled;
}

void profile_set_password(Profile *profile, Slice password) {
    char digits[HASH_DIGITS];
    terms_clear(&profile->passwords);
    profile->needs_no_password = !password.length;
    if (password.length) terms_obtain(&profile->passwords, hash_password(password, digits));
}

/* ">password" and "#hash" add one; "<password" and "!hash" remove one. */
static const char *apply_password(Profile *profile, char sign, Slice text) {
    char digits[HASH_DIGITS];
    Slice hash = sign == '>' || sign == '<' ? hash_password(text, digits) : text;
    if (!is_hash(hash)) {
        return "The password hash must be exactly 64 characters and contain only lowercase "
               "hexadecimal characters";
    }
    if (sign == '>' || sign == '#') {
        terms_obtain(&profile->passwords, hash);
        profile->needs_no_password = false;
        return NULL;
    }
    Term *known = terms_find(&profile->passwords, hash);
    if (!known) return "The password you are trying to remove from the user does not exist";
    terms_remove(&profile->passwords, known);
    return NULL;
}

/* Rules. */

static bool ends_selector(Slice word) {
    return word.length && word.data[word.length - 1] == ')';
}

static const char *apply_selector(Profile *profile, Slice rules) {
    Selector *selector = add_selector(profile, selector_new());
    for (size_t start = 0, end; start < rules.length; start = end + 1) {
        for (end = start; end < rules.length && rules.data[end] != ' ';) end++;
        Slice rule = {rules.data + start, end - start};
        if (!rule.length) continue;
        /* Read back from a file, such a rule would close the selector early. */
        const char *reason = ends_selector(rule) ? ACL_BAD_SYNTAX : selector_apply(selector, rule);
        if (reason) return reason;
    }
    return NULL;
}

/* Returns false if the rule is not one of these words. */
static bool apply_keyword(Profile *profile, Slice rule) {
    if (slice_is(rule, "on") || slice_is(rule, "off")) {
        profile->enabled = slice_is(rule, "on");
    } else if (slice_is(rule, "nopass") || slice_is(rule, "resetpass")) {
        profile->needs_no_password = slice_is(rule, "nopass");
        terms_clear(&profile->passwords);
    } else if (slice_is(rule, "sanitize-payload") || slice_is(rule, "skip-sanitize-payload")) {
        profile->skips_sanitizing = !slice_is(rule, "sanitize-payload");
    } else if (slice_is(rule, "clearselectors")) {
        keep_selectors(profile, 1);
    } else if (slice_is(rule, "reset")) {
        profile_free(profile);
        *profile = profile_new();
    } else {
        return false;
    }
    return true;
}

static const char *apply_rule(Profile *profile, Slice rule) {
    if (!rule.length || apply_keyword(profile, rule)) return NULL;
    char sign = rule.data[0];
    if (slice_contains(S("><#!"), sign)) return apply_password(profile, sign, slice_from(rule, 1));
    if (sign == '(') return apply_selector(profile, (Slice){rule.data + 1, rule.length - 2});
    return selector_apply(&profile->selectors[0], rule);
}

/* Copies the rule at `*at` to the error, with the words of a selector joined, and moves past it. */
static bool take_rule(const Slice *words, size_t count, size_t *at, RuleError *error) {
    Slice first = words[(*at)++];
    error->position = *at;
    buffer_reset(&error->rule);
    buffer_append(&error->rule, first);
    if (!slice_has_prefix(first, S("("))) return true;
    while (!ends_selector(words[*at - 1]) && *at < count) {
        buffer_append_byte(&error->rule, ' ');
        buffer_append(&error->rule, words[(*at)++]);
    }
    if (ends_selector(words[*at - 1])) return true;
    error->rule.length = first.length;
    error->reason = "Unmatched parenthesis in acl selector";
    error->unclosed = true;
    return false;
}

bool profile_apply(Profile *profile, const Slice *rules, size_t count, RuleError *error) {
    *error = (RuleError){0};
    for (size_t at = 0; at < count;) {
        if (!take_rule(rules, count, &at, error)) return false;
        error->reason = apply_rule(profile, buffer_slice(&error->rule));
        if (error->reason) return false;
    }
    buffer_free(&error->rule);
    shortcut_free(&profile->shortcut);
    profile->shortcut = shortcut_compile(profile->selectors);
    profile->unrestricted = false;
    for (size_t i = 0; i < profile->selector_count; i++) {
        profile->unrestricted |= selector_permits_everything(&profile->selectors[i]);
    }
    return true;
}

/* Descriptions. */

size_t profile_flags(const Profile *profile, const char *flags[MOST_PROFILE_FLAGS]) {
    size_t count = 0;
    flags[count++] = profile->enabled ? "on" : "off";
    if (profile->needs_no_password) flags[count++] = "nopass";
    flags[count++] = profile->skips_sanitizing ? "skip-sanitize-payload" : "sanitize-payload";
    return count;
}

void user_describe(const User *user, Buffer *out) {
    const Profile *profile = &user->profile;
    const char *flags[MOST_PROFILE_FLAGS];
    size_t flag_count = profile_flags(profile, flags);
    buffer_printf(out, "user %.*s", SLICE_PRINT(user->entry.name));
    for (size_t i = 0; i < flag_count; i++) buffer_printf(out, " %s", flags[i]);
    for (size_t i = 0; i < profile->passwords.count; i++) {
        buffer_printf(out, " #%s", profile->passwords.items[i].text.data);
    }
    for (size_t i = 0; i < profile->selector_count; i++) {
        buffer_append(out, i ? S(" (") : S(" "));
        selector_describe(&profile->selectors[i], out);
        if (i) buffer_append_byte(out, ')');
    }
}

/* Maps of users. */

const char *user_name_fault(Slice name) {
    if (!name.length) return "Usernames can't be empty";
    return acl_is_word(name) ? NULL : "Usernames can't contain spaces or null characters";
}

static int by_name(const void *a, const void *b) {
    return slice_compare((*(const User *const *)a)->entry.name,
                         (*(const User *const *)b)->entry.name);
}

const User **users_sorted(const Map *users) {
    const User **sorted = mem_alloc_zeroed((map_count(users) + 1) * sizeof(void *));
    TableWalk walk = map_walk(users);
    for (size_t i = 0; i < map_count(users); i++) sorted[i] = table_next(&walk);
    qsort(sorted, map_count(users), sizeof(void *), by_name);
    return sorted;
}

static void clean_up_user(void *user) {
    profile_free(&((User *)user)->profile);
}

void users_free(Map *users) {
    map_free(users, clean_up_user);
}
